"""Reads the registry, and picks the server that a command means."""

import asyncio
import hashlib
import os
from pathlib import Path
from typing import Literal

import msgspec
from attrs import Factory, evolve, frozen

from bdk.cli.inputs import absolute
from bdk.errors import BdkError, ConflictError, NotFoundError, UsageError
from bdk.private_files import write_private
from bdk.text import shorten
from bdk_diagnostics import ipc
from bdk_diagnostics.descriptors import (
    PROTOCOL_VERSION,
    SCHEMA_VERSION,
    Descriptor,
    folder,
    process_start,
    repository_of,
)

PING_SECONDS = 5
MAX_DESCRIPTOR_BYTES = 2**20

Status = Literal["Ready", "Stale", "Invalid", "VersionMismatch", "FeatureUnavailable", "Unreachable"]


class HostNotFoundError(NotFoundError):
    default_code = "no_runtime_found"
    exit_code = 3


class SelectionRequiredError(ConflictError):
    default_code = "runtime_selection_required"
    exit_code = 4


@frozen(kw_only=True)
class HostInfo:
    """What is shown of a server. It has no nonce."""

    runtime_id: str
    status: Status
    reason: str | None = None
    selected: bool = False
    application_name: str | None = None
    environment_name: str | None = None
    url: str | None = None
    agents: list[str] = Factory(list)
    workspace_path: str | None = None
    content_root_path: str | None = None
    process_id: int | None = None
    started_at: str | None = None
    assembly: dict[str, str] = Factory(dict)
    features: list[str] = Factory(list)
    descriptor_path: str


@frozen
class Found:
    info: HostInfo
    descriptor: Descriptor | None = None

    @property
    def is_dead(self) -> bool:
        return self.info.status in ("Stale", "Invalid")

    def having(self, status: Status, reason: str) -> "Found":
        return evolve(self, info=evolve(self.info, status=status, reason=reason))


class _AnyVersion(msgspec.Struct, rename="camel"):
    """The fields that every version of the descriptor keeps."""

    schema_version: int
    runtime_id: str | None = None
    workspace_path: str | None = None
    process_id: int | None = None
    process_start: str | None = None


@frozen
class Workspace:
    path: Path

    @classmethod
    def resolve(cls, explicit: str | None, start: str = ".") -> "Workspace":
        if explicit is None:
            return cls(repository_of(absolute(start)) or absolute(start))
        if not explicit or not absolute(explicit).is_dir():
            raise UsageError(f"--workspace takes a folder, and '{shorten(explicit)}' is not one.")
        return cls(absolute(explicit))

    @property
    def selection(self) -> str | None:
        try:
            return msgspec.json.decode(self._selection_file().read_bytes(), type=dict[str, str]).get("runtimeId")
        except (FileNotFoundError, ValueError):
            return None

    def select(self, runtime_id: str | None) -> None:
        if runtime_id is None:
            self._selection_file().unlink(missing_ok=True)
        else:
            write_private(self._selection_file(create=True), msgspec.json.encode({"runtimeId": runtime_id}))

    def _selection_file(self, *, create: bool = False) -> Path:
        digest = hashlib.sha256(os.fsencode(os.path.normcase(self.path))).hexdigest()[:24]
        return folder("selections", create=create) / f"{digest}.json"

    def holds(self, info: HostInfo) -> bool:
        served = info.content_root_path
        return info.workspace_path == str(self.path) or bool(served and self.path.is_relative_to(served))

    async def hosts(self, *, everywhere: bool = False, feature: str | None = None) -> list[Found]:
        return await self._checked([each for each in read_all() if everywhere or self.holds(each.info)], feature)

    async def named(self, runtime_id: str, feature: str | None = None) -> Found | None:
        """In any workspace. A restarted server has the id of the one that died, so the best one counts."""
        found = await self._checked([each for each in read_all() if each.info.runtime_id == runtime_id], feature)
        return min(found, key=lambda each: (each.is_dead, not self.holds(each.info)), default=None)

    async def choose(self, explicit: str | None = None, feature: str | None = None) -> Found:
        """The named server, else the selected one, else the only one. It is ready."""
        if explicit is not None:
            if found := await self.named(explicit, feature):
                return _ready(found)
            raise unknown_host(explicit)
        if selected := self.selection:
            remedy = " Select another, or run bdk hosts select --clear."
            if found := await self.named(selected, feature):
                return _ready(found, remedy)
            raise ipc.HostUnavailableError(f"The selected server {selected} is not running.{remedy}")
        live = [each for each in await self.hosts(feature=feature) if not each.is_dead]
        ready = [each for each in live if each.info.status == "Ready"]
        if len(ready) > 1:
            names = ", ".join(each.info.runtime_id for each in ready)
            raise SelectionRequiredError(f"Several servers are running: {names}. Pick one with bdk hosts select ID.")
        if not live:
            raise HostNotFoundError(f"No server is running in {self.path}. Start bdk dev or bdk serve --diagnostics.")
        return _ready((ready or live)[0])

    async def _checked(self, found: list[Found], feature: str | None) -> list[Found]:
        selected = self.selection
        return [
            evolve(each, info=evolve(each.info, selected=each.info.runtime_id == selected))
            for each in await asyncio.gather(*(_probe(each, feature) for each in found))
        ]


def unknown_host(runtime_id: str) -> HostNotFoundError:
    return HostNotFoundError(f"No server has the id '{shorten(runtime_id)}'. See bdk hosts list --all.")


def read_all(kind: str = "runtimes") -> list[Found]:
    """As the files and the process table have it. No server is asked."""
    return [found for file in sorted(folder(kind).glob("*.json")) if (found := read(file))]


def read(file: Path) -> Found | None:
    invalid = Found(HostInfo(runtime_id=file.stem, status="Invalid", descriptor_path=str(file)))
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_DESCRIPTOR_BYTES)
        head = msgspec.json.decode(content, type=_AnyVersion)
        descriptor = msgspec.json.decode(content, type=Descriptor) if head.schema_version == SCHEMA_VERSION else None
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        return invalid.having("Invalid", f"Its descriptor cannot be read: {error}.")
    if descriptor is None:
        known = {"runtime_id": head.runtime_id or file.stem, "workspace_path": head.workspace_path}
        found = Found(evolve(invalid.info, process_id=head.process_id, **known))  # type: ignore[arg-type]
        found = found.having("VersionMismatch", f"Its descriptor has version {head.schema_version}.")
    else:
        shown = {name: value for name, value in msgspec.structs.asdict(descriptor).items() if hasattr(HostInfo, name)}
        shown |= {"status": "Ready", "features": sorted(descriptor.features)}
        found = Found(evolve(invalid.info, **shown), descriptor)
    if head.process_id is not None and head.process_start and process_start(head.process_id) != head.process_start:
        return found.having("Stale", "Its process has ended.")
    return found


async def _probe(found: Found, wanted: str | None) -> Found:
    if found.descriptor is None or found.is_dead:
        return found
    features = found.descriptor.features
    if wanted is not None and wanted not in features:
        return found.having("FeatureUnavailable", f"It does not offer {wanted}.")
    if (feature := features[wanted] if wanted else next(iter(features.values()), None)) is None:
        return found
    if feature.protocol_version != PROTOCOL_VERSION:
        return found.having("VersionMismatch", f"It speaks version {feature.protocol_version} of the protocol.")
    try:
        await ipc.exchange(feature, ipc.Call(ipc.PING), PING_SECONDS)
    except BdkError as error:
        return found.having("Unreachable", error.message)
    return found


def _ready(found: Found, remedy: str = "") -> Found:
    problem = f"The server {found.info.runtime_id} cannot be used. {found.info.reason}"
    if found.info.status == "VersionMismatch":
        raise ipc.VersionMismatchError(f"{problem} Use the version of bdk that started it, or start it again.")
    if found.info.status != "Ready":
        raise ipc.HostUnavailableError(problem + remedy)
    return found


async def ask(found: Found, feature: str, call: ipc.Call) -> ipc.Answer:
    """`found` was chosen with this `feature`."""
    assert found.descriptor
    return await ipc.exchange(found.descriptor.features[feature], call)
