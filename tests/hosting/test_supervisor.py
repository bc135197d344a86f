"""Rollouts, with builds and agents that take no time."""

import asyncio
from contextlib import closing, contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from bdk.errors import BdkError
from bdk.sessions import SessionPage
from bdk.target import Target
from bdk_hosting.plane.cancelling import busy_sessions
from bdk_hosting.plane.config import Config
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.plane import Plane
from bdk_hosting.plane.records import Release
from bdk_hosting.running.probe import Needs


@pytest.fixture
def world(tmp_path, monkeypatch):
    """`started` has the version of each release that was started. `on_start` runs as one becomes healthy."""
    world = SimpleNamespace(started=[], on_start=lambda: None)

    class Instance:
        def __init__(self, config, release, socket_path):
            self.release, self.needs = release, Needs()
            self.process = SimpleNamespace(ended=asyncio.Future())

        async def start(self, *_):
            world.started.append(self.release.version)
            world.on_start()

        async def stop(self, gently):
            pass

    async def build(release, *_):
        await asyncio.sleep(0.01)
        if release.ref == "broken":
            raise BdkError("It does not build.")
        return "commit"

    monkeypatch.setattr("bdk_hosting.plane.supervisor.Instance", Instance)
    monkeypatch.setattr("bdk_hosting.plane.plane.Builder", lambda _: SimpleNamespace(build=build))
    with closing(Database(tmp_path)) as database:
        world.plane = Plane(Config(state_root=tmp_path, url="", local_url="", local_only=True), database, tmp_path)
        yield world


async def settled(supervisor):
    async with asyncio.timeout(60):
        while supervisor.status in ("deploying", "stopping", "restarting"):
            await asyncio.sleep(0.005)
    return supervisor.status


def deploy(plane, version, ref="main"):
    supervisor = plane.fleet.changeable("acme", "app", create=True)
    source = {"repo": "https://git.example/app", "ref": ref, "path": "."}
    plane.records.save_release(
        Release(id=f"rel{version}", deployment_id=supervisor.record.id, version=version, **source)
    )
    supervisor.roll_out(f"rel{version}")
    return supervisor


def test_a_stopped_release_does_not_run_while_its_successor_builds_or_when_that_fails(world):
    async def scenario():
        async with world.plane.fleet.running():
            await settled(app := deploy(world.plane, 1))
            app.halt("stopped")
            assert await settled(app) == "stopped"
            deploy(world.plane, 2, "broken").roll_out(None)
            assert await settled(app) == "stopped"
            assert await settled(deploy(world.plane, 3)) == "running"

    asyncio.run(scenario())
    assert world.started == [1, 3]


@pytest.mark.parametrize("desired", ["stopped", "deleted"])
def test_a_halt_holds_against_a_release_that_becomes_healthy_in_that_instant(world, desired):
    async def scenario():
        async with world.plane.fleet.running():
            await settled(app := deploy(world.plane, 1))
            world.on_start = lambda: app.halt(desired)
            await settled(deploy(world.plane, 2))
            assert (app.record.desired, app.record.release_id) == (desired, "rel1")

    asyncio.run(scenario())


def test_the_alias_moves_only_to_a_release_that_is_stored_as_current(world, monkeypatch):
    database = world.plane.database
    working = database.transaction

    @contextmanager
    def failing_once():
        monkeypatch.setattr(database, "transaction", working)
        with working() as undo:
            yield undo
            raise BdkError("The disk is full.")

    async def scenario():
        async with world.plane.fleet.running():
            await settled(app := deploy(world.plane, 1))
            world.on_start = lambda: monkeypatch.setattr(database, "transaction", failing_once)
            await settled(deploy(world.plane, 2))
            assert (app.current.release.id, app.record.release_id) == ("rel1", "rel1")
            assert world.plane.records.deployments() == [app.record]
            assert "disk is full" in app.record.error

    asyncio.run(scenario())


def test_a_session_that_changes_during_the_listing_is_found():
    sessions = [SimpleNamespace(session_id=f"s{n}", status="waiting", updated_at=f"2020-{n:04}") for n in range(1200)]
    sessions[0].status = "queued"

    async def page(limit, cursor, search):
        found = [each for each in sessions if each.updated_at < (cursor or "~")]
        found.sort(key=lambda each: each.updated_at, reverse=True)
        sessions[0].status, sessions[0].updated_at = "running", "9999"
        return SessionPage(found[:limit], found[limit - 1].updated_at if found[limit:] else None)

    agent = SimpleNamespace(each_session=partial(Target.each_session, SimpleNamespace(sessions=page)))
    assert asyncio.run(busy_sessions(agent)) == ["s0"]
