"""Deployments, their releases, and the rollouts that are asked of them."""

import json
from typing import Any, Literal

from attrs import Factory, evolve, frozen

from bdk.clock import timestamp
from bdk.errors import NotFoundError
from bdk.wire import from_json, to_json
from bdk_hosting.plane.database import Database


@frozen(kw_only=True)
class Deployment:
    id: str
    team: str
    slug: str
    application: str
    component: str
    desired: Literal["running", "stopped", "deleted"] = "running"
    release_id: str | None = None
    generation: int = 0
    """How often the alias has moved."""
    token_digest: str | None = None
    event_repos: dict[str, int] = Factory(dict)
    """For each, the last event from before it was followed."""
    state_format: int = 0
    error: str | None = None
    created_at: str = Factory(timestamp)
    updated_at: str = Factory(timestamp)


@frozen(kw_only=True)
class Release:
    id: str
    deployment_id: str
    version: int
    status: Literal["building", "ready", "failed", "pruned"] = "building"
    repo: str
    ref: str
    path: str
    commit: str | None = None
    allow_domains: list[str] = Factory(list)
    egress_domains: list[str] = Factory(list)
    model: str | None = None
    webhooks: list[str] = Factory(list)
    state_format: int = 0
    error: str | None = None
    created_at: str = Factory(timestamp)


@frozen
class Rollout:
    id: int
    release_id: str | None
    """`None` restarts the current release, as after a change of secrets."""
    status: str
    """`pending`, `succeeded` or `failed`."""
    error: str | None


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def deployments(self) -> list[Deployment]:
        rows = self._database.rows("SELECT record FROM deployments ORDER BY slug")
        return [from_json(json.loads(row[0]), Deployment) for row in rows]

    def save(self, deployment: Deployment) -> None:
        query = "INSERT INTO deployments VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        self._database.rows(query, deployment.id, deployment.team, deployment.slug, json.dumps(to_json(deployment)))

    def delete(self, deployment_id: str) -> None:
        self._database.rows("DELETE FROM deployments WHERE id = ?", deployment_id)

    def releases(self, deployment_id: str, limit: int = -1) -> list[Release]:
        """Newest first."""
        query = "SELECT record FROM releases WHERE deployment_id = ? ORDER BY version DESC LIMIT ?"
        return [from_json(json.loads(row[0]), Release) for row in self._database.rows(query, deployment_id, limit)]

    def release(self, release_id: str) -> Release:
        (row,) = self._database.rows("SELECT record FROM releases WHERE id = ?", release_id)
        return from_json(json.loads(row[0]), Release)

    def save_release(self, release: Release, **changes: Any) -> Release:
        release = evolve(release, **changes)
        query = "INSERT INTO releases VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        self._database.rows(query, release.id, release.deployment_id, release.version, json.dumps(to_json(release)))
        return release

    def add_rollout(self, deployment_id: str, release_id: str | None) -> int:
        query = "INSERT INTO rollouts (deployment_id, release_id) VALUES (?, ?) RETURNING id"
        return int(self._database.rows(query, deployment_id, release_id)[0][0])

    def pending(self, deployment_id: str) -> list[Rollout]:
        query = "SELECT id, release_id, status, error FROM rollouts WHERE deployment_id = ? AND status = 'pending'"
        return [Rollout(*row) for row in self._database.rows(f"{query} ORDER BY id", deployment_id)]

    def rollout(self, deployment_id: str, rollout_id: int) -> Rollout:
        query = "SELECT id, release_id, status, error FROM rollouts WHERE deployment_id = ? AND id = ?"
        if row := self._database.row(query, deployment_id, rollout_id):
            return Rollout(*row)
        raise NotFoundError(f"The deployment has no rollout {rollout_id}.", code="unknown_rollout")

    def finish(self, rollout: Rollout, error: str | None) -> None:
        status = "failed" if error else "succeeded"
        self._database.rows("UPDATE rollouts SET status = ?, error = ? WHERE id = ?", status, error, rollout.id)
