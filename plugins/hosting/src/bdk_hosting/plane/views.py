"""A deployment as its team sees it."""

from bdk_hosting.plane.plane import Plane
from bdk_hosting.plane.records import Release
from bdk_hosting.plane.supervisor import Supervisor
from bdk_hosting.shapes import DeploymentView, ReleaseView, Source

SHOWN_RELEASES = 50


def view_of(plane: Plane, supervisor: Supervisor, history: int = SHOWN_RELEASES) -> DeploymentView:
    record = supervisor.record
    current = plane.records.release(record.release_id) if record.release_id else None
    releases = plane.records.releases(record.id, history)
    return DeploymentView(
        slug=record.slug,
        team=record.team,
        status=supervisor.status,
        generation=record.generation,
        application=record.application,
        component=record.component,
        alias_url=plane.config.alias_url(record),
        release_id=record.release_id,
        version=current.version if current else None,
        source=_source(current) if current else None,
        model=current.model if current else None,
        routes=[f"/v1/channels/{name}" for name in current.webhooks] if current else [],
        secret_names=list(plane.vault.created(record.id)),
        egress_domains=current.egress_domains if current else [],
        event_repos=list(record.event_repos),
        last_error=record.error,
        releases=[_release(each) for each in releases],
        created_at=record.created_at,
        updated_at=record.updated_at,
    )


def _source(release: Release) -> Source:
    return Source(repo=release.repo, ref=release.ref, path=release.path, commit=release.commit)


def _release(release: Release) -> ReleaseView:
    return ReleaseView(
        id=release.id,
        version=release.version,
        status=release.status,
        source=_source(release),
        error=release.error,
        created_at=release.created_at,
    )
