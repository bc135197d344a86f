"""What tools keep: values, files, memory and artifacts."""

import asyncio
import time

import pytest

from bdk.errors import InvalidError, NotFoundError, TooLargeError
from bdk.sessions import Caller
from bdk.testing import call

REHEARSALS = [{"dry_run": True}, {"purpose": "eval"}]


def texts(notes):
    return [note.text for note in notes]


@pytest.mark.parametrize("fields", [{}, *REHEARSALS])
async def test_values(bench, fields, monkeypatch):
    kv = (await bench.context(**fields)).kv
    assert [await kv.set("a/1", None, expect=0), await kv.set("a/1", 2, expect=0)] == [True, False]
    assert [await kv.get("a/1", "default"), await kv.get("none", "default")] == [None, "default"]
    version = (await kv.entry("a/1")).version
    assert [await kv.set("a/1", {"b": (1,)}, expect=version), await kv.delete("a/1", expect=version)] == [True, False]
    await kv.set("a/2", 2, ttl=1000)
    await asyncio.gather(*(kv.update("b", lambda count: count + 1, default=0) for _ in range(20)))
    assert [(entry.key, entry.value) for entry in await kv.list()] == [("a/1", {"b": [1]}), ("a/2", 2), ("b", 20)]
    assert [entry.key for entry in await kv.list("a/", after="a/1")] == ["a/2"]
    later = time.time() + 1001
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        assert await kv.get("a/2") is None
        assert await kv.set("a/2", 3, expect=0)


async def test_files(bench):
    await (await bench.context()).files.write("reports/a.txt", "é")
    files = bench.host.context().files
    await files.write("empty", b"")
    assert [await files.read_text("reports/a.txt"), await files.read("empty")] == ["é", b""]
    assert [(file.path, file.size) for file in await files.list("reports/")] == [("reports/a.txt", 2)]
    await files.delete("empty")
    assert await files.read("empty") is None


async def test_bad_input_is_refused(bench):
    ctx = await bench.context()
    for error, attempt in [
        (InvalidError, ctx.kv.set("", 1)),
        (InvalidError, ctx.kv.set(5, 1)),
        (InvalidError, ctx.kv.set("k", object())),
        (InvalidError, ctx.kv.set("k", 1, ttl=0)),
        (InvalidError, ctx.kv.list(limit=-1)),
        (TooLargeError, ctx.kv.set("k", "x" * 2**20)),
        (TooLargeError, ctx.files.write("f", bytes(2**25 + 1))),
        (InvalidError, ctx.files.write("f", 5)),
        (InvalidError, ctx.memory.save(" ")),
        (TooLargeError, ctx.memory.save("x" * 8001)),
        (NotFoundError, ctx.memory.save("x", replaces="note_1")),
        (InvalidError, ctx.artifacts.tag("k", "t", content="", media_type="text/html\r\nx: y")),
    ]:
        with pytest.raises(error):
            await attempt
    assert await ctx.kv.list() == await ctx.files.list() == await ctx.memory.list() == await ctx.artifacts.list() == []


@pytest.mark.parametrize("fields", REHEARSALS)
async def test_a_rehearsal_reads_live_data_and_changes_none(bench, fields):
    live, trial = await bench.context(), await bench.context(**fields)
    for key in "abc":
        await live.kv.set(key, "live")
    await live.files.write("f", "live")
    kept, dropped = await live.memory.save("likes tea"), await live.memory.save("likes jam")

    await trial.kv.update("b", str.upper)
    await trial.kv.delete("a")
    await trial.files.delete("f")
    await trial.memory.save("likes honey", replaces=dropped.id)
    await trial.artifacts.tag("report", "Trial")
    assert [entry.value for entry in await trial.kv.list(limit=2)] == ["LIVE", "live"]
    assert await trial.files.read("f") is None
    assert texts(await trial.memory.search("likes")) == texts(await trial.memory.list()) == ["likes honey", "likes tea"]
    assert len(await trial.artifacts.list()) == 1

    assert [entry.value for entry in await live.kv.list()] == ["live"] * 3
    assert await live.files.read("f") == b"live"
    assert await live.memory.list() == [dropped, kept]
    assert await bench.host.target().artifacts() == []
    await bench.host.target().delete(trial.session.session_id)
    assert await trial.kv.get("b") == "live"


async def test_memory_follows_its_owner_or_its_conversation(bench):
    async def recalled(**fields):
        outputs = await bench.outputs(await bench.start(call("search_memory", query="allergies, allergy?"), **fields))
        return [note["text"] for note in outputs[-1]]

    first = await bench.start(call("save_memory", text="Ann has a nut allergy"))
    await bench.start(call("save_memory", text="Nobody here has allergies"), conversation="thread")
    await bench.host.target().delete(first)
    assert await recalled() == ["Ann has a nut allergy"]
    assert await recalled(conversation="thread") == ["Nobody here has allergies"]
    assert await recalled(principal="bob") == await recalled(conversation="other") == []

    (note,) = await bench.ok("search_memory")
    bob = bench.host.target(Caller("bob"))
    assert (await bob.call_tool("search_memory", {})).result == []
    assert (await bob.call_tool("forget_memory", {"note_id": note["id"]})).result == "There is no such note."
    assert await bench.ok("forget_memory", note_id=note["id"]) == "Forgotten."
    assert await recalled() == []


SUBAGENT = {
    "bot/subagents/aide/instructions.md": "Assist.",
    "bot/subagents/aide/agent.py": "from bdk import Agent\nagent = Agent(tools=['memory', 'artifacts', 'write'])",
}


@pytest.mark.parametrize("files", [SUBAGENT])
@pytest.mark.parametrize("fields", [{"conversation": "thread"}, {"purpose": "eval"}])
async def test_a_subagent_keeps_things_for_the_top_session(bench, fields):
    session_id = await bench.start(
        call("delegate", subagent="aide", task="Go."),
        call("save_memory", text="found it"),
        call("write", path="f", content="x"),
        call("tag_artifact", kind="k", title="t", path="f"),
        **fields,
    )
    top = bench.host.context(await bench.host.target().session(session_id))
    assert texts(await top.memory.list()) == ["found it"]
    assert [artifact.session_id for artifact in await top.artifacts.list()] == [session_id]
    assert await bench.ok("search_memory") == []


async def test_artifacts_are_logged_replaced_by_key_and_private(bench):
    session_id = await bench.start(
        call("tag_artifact", kind="report", title="Draft", content="one", key="weekly"),
        call("tag_artifact", kind="table", title="Table", path="t.csv"),
        call("tag_artifact", kind="report", title="Final", content="two", key="weekly"),
        workspace_files={"t.csv": "a,b"},
    )
    operator, ann, bob = bench.host.target(), bench.host.target(Caller("ann")), bench.host.target(Caller("bob"))
    final, table = found = await ann.artifacts()
    assert found == await operator.artifacts() == await ann.artifacts(session_id=session_id)
    assert await ann.artifacts(kind="table") == [table]
    assert await ann.artifacts(limit=1) == [final]
    assert await ann.artifact_content(final.id) == ("text/plain; charset=utf-8", b"two")
    assert await operator.artifact_content(table.id) == ("text/csv", b"a,b")
    tagged = [event.data for event in await ann.events(session_id) if event.type == "artifact.tagged"]
    assert [(data["id"], data["title"]) for data in tagged] == [
        (final.id, "Draft"),
        (table.id, "Table"),
        (final.id, "Final"),
    ]
    assert await bench.ok("read_artifact", artifact_id=final.id) == "two"
    assert await bench.ok("list_artifacts") == []

    assert await bob.artifacts() == await bob.artifacts(session_id=session_id) == []
    strangers = [await bench.context(principal="bob"), await bench.context(conversation="thread")]
    for read in (bob.artifact_content, *(ctx.artifacts.read for ctx in strangers)):
        with pytest.raises(NotFoundError):
            await read(final.id)

    await ann.delete(session_id)
    assert await operator.artifacts() == []
    with pytest.raises(NotFoundError):
        await operator.artifact_content(final.id)


async def test_an_artifact_without_content_serves_its_data(bench):
    ctx = bench.host.context()
    tagged = await asyncio.gather(*(ctx.artifacts.tag("k", "t", data={"a": 1}, key="same") for _ in range(5)))
    assert [artifact.id for artifact in await ctx.artifacts.list()] == [tagged[0].id]
    assert await ctx.artifacts.read(tagged[0].id) == ("application/json", b'{"a":1}')


@pytest.mark.parametrize("crowd", ["anonymous", "agent:desk"])
async def test_a_principal_that_many_people_share_keeps_nothing_across_conversations(bench, crowd):
    first, second = await bench.context(principal=crowd), await bench.context(principal=crowd)
    await first.memory.save("Ann has a nut allergy")
    report = await first.artifacts.tag("report", "Ann's")
    assert [len(await first.memory.list()), len(await second.memory.list())] == [1, 0]
    assert await first.artifacts.read(report.id)
    with pytest.raises(NotFoundError):
        await second.artifacts.read(report.id)
    for tool, given in {"search_memory": {}, "list_artifacts": {}, "read_artifact": {"artifact_id": report.id}}.items():
        assert "only within a session" in (await bench.host.target(Caller(crowd)).call_tool(tool, given)).result
