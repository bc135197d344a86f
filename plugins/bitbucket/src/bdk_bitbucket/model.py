"""What Bitbucket has beside the shared model, in one shape for Cloud and Data Center."""

from typing import Literal

from attrs import frozen

PullState = Literal["open", "merged", "declined", "all"]
Verdict = Literal["approved", "changes_requested", "none"]
RefKind = Literal["branches", "tags"]


@frozen
class Repository:
    repo: str
    """`PROJECT/slug` on Data Center, `workspace/slug` on Cloud."""
    description: str
    public: bool
    url: str


@frozen
class Ref:
    name: str
    commit: str


@frozen
class Commit:
    id: str
    message: str
    author: str
    date: str
    parents: list[str]


@frozen
class Build:
    key: str
    name: str
    state: str
    """pending, success, failure, cancelled or unknown."""
    description: str
    url: str
