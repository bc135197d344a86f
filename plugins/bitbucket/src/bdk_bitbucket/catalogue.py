"""Describes and runs an operation, for the commands and the MCP server alike."""

import inspect
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, get_args, get_origin

from attrs import frozen

from bdk.channels import RetryLaterError
from bdk.errors import BdkError, InvalidError, UnavailableError
from bdk.signatures import Signature
from bdk_bitbucket import operations
from bdk_bitbucket.forge import Bitbucket
from bdk_bitbucket.operations import Change
from bdk_bitbucket.plugin import OPERATIONS

HELP = {
    "repo": "The repository, as PROJECT/slug or workspace/slug.",
    "project": "A project's key, or on Cloud a workspace.",
    "number": "The pull request's number.",
    "branch": "The branch with the changes.",
    "base": "The target branch, if not the default one.",
    "ref": "A commit, branch or tag, if not the default branch.",
    "commit": "A commit, branch or tag.",
    "head": "Merge only if this commit is still the head.",
    "body": "The text, in Markdown.",
    "reply_to": "The id of the comment to answer.",
    "draft": "Open it as a draft.",
}


@frozen
class Done:
    summary: str
    changed: bool
    url: str


@frozen
class Text:
    text: str


class UnknownOutcomeError(BdkError):
    kind = "unknown_outcome"
    default_code = "unknown_outcome"


class Operation:
    def __init__(self, name: str) -> None:
        self.name, self.summary = name, OPERATIONS[name.replace("_", " ")]
        self._function = getattr(operations, name)
        self.signature = Signature(partial(self._function, None))
        returned = inspect.signature(self._function).return_annotation
        self.writes, self.lists = returned is Change, get_origin(returned) is AsyncIterator
        self.result: Any = Done if self.writes else get_args(returned)[0] if self.lists else returned
        self.result = Text if returned is bytes else self.result
        self.required: list[str] = self.signature.schema.get("required", [])
        self.properties = {
            key: {**schema, "description": HELP.get(key, f"The {key}.")}
            for key, schema in self.signature.schema["properties"].items()
        }

    async def start(self, bb: Bitbucket, given: dict[str, Any]) -> Any:
        """This changes nothing."""
        started = self._function(bb, **self.signature.parse(given))
        return await started if inspect.isawaitable(started) else started


def shown(result: Any) -> Any:
    """A file or a diff as `Text`, and anything else as it is."""
    if not isinstance(result, bytes):
        return result
    if b"\0" in result:
        raise InvalidError(f"This is a binary file of {len(result):,} bytes.")
    return Text(result.decode(errors="replace"))


async def take(items: AsyncIterator[Any], limit: int | None) -> tuple[list[Any], bool]:
    """The first items, and whether there are more."""
    taken: list[Any] = []
    async for item in items:
        if len(taken) == limit:
            return taken, True
        taken.append(item)
    return taken, False


async def apply(change: Change) -> Done:
    try:
        made = await change.apply() if change.apply else None
    except RetryLaterError:
        raise
    except UnavailableError as error:
        raise UnknownOutcomeError(f"{error} It may have been done, so check before you try again.") from None
    return Done(change.summary, change.apply is not None, getattr(made, "url", ""))
