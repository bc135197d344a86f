"""What every forge has, in one shape. A `repo` is a full path, such as `owner/name` or `group/sub/project`."""

from collections.abc import Sequence
from typing import Any, Literal

from attrs import field, frozen

StatusState = Literal["pending", "success", "failure"]
MergeMethod = Literal["merge", "squash", "rebase"]


@frozen
class User:
    login: str
    id: str = ""
    """The forge's lasting id, where it is known."""
    bot: bool = False
    writer: bool = False
    """Whether the payload itself proves write access. If not, the forge is asked."""
    unique: bool = True
    """False where anyone can take this login, as a nickname on Bitbucket Cloud. Then only the id grants anything."""

    @property
    def names(self) -> set[str]:
        """What a list of users may call this one."""
        return {self.id.casefold(), self.login.casefold() if self.unique else ""} - {""}

    def is_same(self, other: "User") -> bool:
        if self.id and other.id:
            return self.id == other.id
        return bool(self.login) and self.login.casefold() == other.login.casefold()


@frozen(kw_only=True, slots=False)
class PullRequest:
    repo: str
    number: int
    title: str = ""
    body: str = ""
    url: str = ""
    state: Literal["open", "closed", "merged"] = "open"
    draft: bool = False
    author: str = ""
    author_id: str = ""
    head_sha: str = ""
    head_ref: str = ""
    head_repo: str = ""
    """It differs from `repo` for a fork, and is empty if the fork is gone."""
    base_sha: str = ""
    """Empty where a webhook does not say. `Forge.pull_request` always does."""
    base_ref: str = ""
    merge_sha: str = ""
    labels: Sequence[str] = ()
    raw: Any = field(default=None, repr=False, eq=False)
    """What the forge sent: the whole payload for an event, otherwise the API's object."""


@frozen
class Thread:
    """Where comments go."""

    repo: str
    number: int
    kind: Literal["pull", "issue"] = "pull"


@frozen(kw_only=True)
class Comment:
    id: str
    body: str
    author: User
    url: str = ""
    path: str | None = None
    """For a comment on the diff."""
    line: int | None = None
    raw: Any = field(default=None, repr=False, eq=False)


@frozen(kw_only=True)
class ChangedFile:
    path: str
    status: Literal["added", "modified", "removed", "renamed"]
    old_path: str | None = None
    """For a renamed file."""
    additions: int = 0
    deletions: int = 0
    patch: str | None = None
    """Unified hunks, from the first `@@`. `None` if the forge withholds them, as for a binary or a very large file."""


@frozen
class Changes:
    files: list[ChangedFile]
    left_out: str | None = None
    """A sentence on the files that the forge does not list, if there are any."""


@frozen(kw_only=True)
class InlineComment:
    """An added line has only `line`, a removed one only `old_line`, and an unchanged one both."""

    path: str
    old_path: str
    line: int | None
    old_line: int | None
    body: str


@frozen
class Status:
    name: str
    state: StatusState
    description: str = ""
    url: str = ""
    branch: str = ""
    """For a forge that needs it to show the status on that branch's pull request."""


@frozen
class GitRemote:
    url: str
    authorization: str | None = field(default=None, repr=False)
    """The value of the `Authorization` header."""


BRANCH_PREFIX = "bdk/"
"""Of the branches that a model pushes."""


def same_commit(one: str, other: str) -> bool:
    """Bitbucket Cloud cuts hashes to 12 characters."""
    return bool(one and other) and (one.startswith(other) or other.startswith(one))
