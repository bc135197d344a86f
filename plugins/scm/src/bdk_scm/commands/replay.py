"""`replay`: makes webhooks from a pull request, or reads a saved one, and posts them to a running server."""

import json
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.inputs import absolute
from bdk.cli.options import flag_option, value_option
from bdk.errors import InvalidError, NotFoundError, TooLargeError, UsageError
from bdk_scm.answers import reading
from bdk_scm.commands.base import CHOICE, PLACE, Destination, ForgeCommand, Posted, deliver, local_client
from bdk_scm.signing import REPLAY_HEADER

MAX_FILE_BYTES = 25 * 2**20
DEFAULT_COMMENT = "Please take a look at this."

ACTION = value_option("action", "The event's action.")
CONCLUSION = value_option("conclusion", "How the check or pipeline ended.")


@frozen
class Webhook:
    event: str
    """As the channel's `event_names` has it."""
    payload: Any


@frozen(kw_only=True)
class Replayed:
    event: str
    urls: list[str]
    file: str | None
    posts: list[Posted]
    payload: Any = None
    """Only in a dry run."""


@frozen
class ReplayResult:
    ok: bool
    dry_run: bool
    deliveries: list[Replayed]


class Replay(ForgeCommand[ReplayResult]):
    """Post webhooks made from a pull request, or a saved payload, to a running server. It changes nothing upstream."""

    arguments = [argument("source", "A pull request's URL or short name, or a JSON file with a saved payload.")]
    options = [
        value_option("events", "The events to make, with commas between; '*' for all that the channels handle."),
        value_option("comment", "The text of a comment event."),
        *PLACE,
        *CHOICE,
        flag_option("dry-run", "Print the payloads, and post nothing."),
        value_option("out", "Also save the payloads in this folder."),
    ]

    supported: ClassVar[Sequence[str]]
    """The events that `synthesize` can make. The first is the default."""
    shaping: ClassVar[Mapping[str, Sequence[str]]]
    """For `comment` and each option that a forge adds, such as `ACTION`: the events that it applies to."""

    @abstractmethod
    async def synthesize(self, source: str, events: Sequence[str]) -> list[Webhook]:
        """Read the pull request. The project's `.env` is loaded. Raise `UsageError` if `source` names none."""

    @abstractmethod
    def recognize(self, payload: Any, file_name: str) -> str | None:
        """Which event a saved payload is, if that can be told."""

    @abstractmethod
    def headers(self, event: str, body: bytes, secret: str | None) -> dict[str, str]:
        """What the forge would send beside `Content-Type`, with a new delivery id."""

    async def perform(self) -> ReplayResult:
        dry_run, source = self.option("dry-run"), self.argument("source")
        destinations = await self._destinations()
        is_file = "://" not in source and (source.lower().endswith(".json") or absolute(source).is_file())
        webhooks = [self._read(absolute(source))] if is_file else await self._make(source, destinations)
        deliveries = []
        async with local_client() as client:
            for webhook in webhooks:
                # As compact as a forge sends it, or a payload within the server's limit could outgrow it.
                text = json.dumps(webhook.payload, separators=(",", ":"), ensure_ascii=False)
                body, file = text.encode(errors="backslashreplace"), self._save(webhook)
                takers = [each for each in destinations if each.events is None or webhook.event in each.events]
                if destinations and not takers:
                    self.console.warn(f"No channel has a handler for {webhook.event}.")
                posts = []
                for each in [] if dry_run else takers:
                    headers = self.headers(webhook.event, body, each.secret)
                    headers |= {"Content-Type": "application/json", REPLAY_HEADER: "1"}
                    posts.append(await deliver(client, each.url, headers, body))
                urls, shown = [each.url for each in takers], webhook.payload if dry_run else None
                deliveries.append(Replayed(event=webhook.event, urls=urls, file=file, posts=posts, payload=shown))
        outcomes = [post.ok for delivery in deliveries for post in delivery.posts]
        return ReplayResult(dry_run or (bool(outcomes) and all(outcomes)), dry_run, deliveries)

    def render(self, result: ReplayResult) -> str:
        lines = []
        for each in result.deliveries:
            if result.dry_run:
                lines.append(f"{each.event} would go to {', '.join(each.urls) or 'no channel'}")
                lines += [] if each.file else [json.dumps(each.payload, indent=2)]
            lines += [f"{each.event} saved as {each.file}"] if each.file else []
            lines += [f"{each.event} -> {post.url}: {post.status or 'failed'} {post.message}" for post in each.posts]
        return "\n".join(lines) or "Nothing was posted."

    def exit_code(self, result: ReplayResult) -> int:
        return 0 if result.ok else 1

    async def _destinations(self) -> list[Destination]:
        try:
            return await self.destinations()
        except NotFoundError:
            if self.option("dry-run") and not self.given & {"dir", "slug", "channel"}:
                return []
            raise

    async def _make(self, source: str, destinations: list[Destination]) -> list[Webhook]:
        from bdk_runtime.loading.discovery import choose_project
        from bdk_runtime.loading.dotenv import project_env

        events = self.listed_events() or [self.supported[0]]
        if "*" in events:
            wanted = {
                name for each in destinations for name in (self.supported if each.events is None else each.events)
            }
            events = [name for name in self.supported if name in wanted or not destinations]
        if unknown := [name for name in events if name not in self.supported]:
            raise UsageError(f"replay cannot make {unknown[0]}. It makes {', '.join(self.supported)}.")
        for option, applies in self.shaping.items():
            if option in self.given and not set(applies) & set(events):
                self.console.warn(f"--{option} has no effect without --events {' or '.join(applies)}.")
        folder, slug = self.project_dir(), self.option("slug")
        with project_env(choose_project(folder, slug).root if slug else folder), reading(self.title):
            return await self.synthesize(source, events)

    def _read(self, file: Path) -> Webhook:
        if given := sorted(self.given & {*self.shaping}):
            raise UsageError(f"--{given[0]} cannot change a saved payload. Edit the file.")
        try:
            if file.stat().st_size > MAX_FILE_BYTES:
                raise TooLargeError(f"{file} is over the limit of {MAX_FILE_BYTES // 2**20} MiB.")
            payload = json.loads(file.read_bytes())
        except OSError as error:
            raise NotFoundError(f"Cannot read {file}: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"{file} is not JSON: {error}.") from None
        if not isinstance(payload, dict):
            raise InvalidError(f"{file} must hold one payload, which is a JSON object.")
        events = self.listed_events() or [self.recognize(payload, file.name) or "*"]
        if len(events) > 1 or not re.fullmatch(r"[\w:. -]+", events[0], re.ASCII):
            raise UsageError(f"Say which one event {file.name} is, as in --events {self.supported[0]}.")
        return Webhook(events[0], payload)

    def _save(self, webhook: Webhook) -> str | None:
        if (folder := self.path_option("out")) is None:
            return None
        file = folder / f"{webhook.event.replace(':', '.')}.json"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(webhook.payload, indent=2) + "\n")
        except OSError as error:
            raise InvalidError(f"Cannot write {file}: {error.strerror}.") from None
        return str(file)
