"""What happened on a forge, the same for all of them."""

from typing import Any, ClassVar, Literal

from attrs import field, frozen

from bdk_scm.model import PullRequest, Thread, User

Topic = Literal["pull_request", "comment", "review", "push", "check", "issue", "other"]
PullAction = Literal["opened", "updated", "edited", "ready", "reopened", "closed", "merged"]
CheckState = Literal["pending", "success", "failure", "cancelled", "skipped"]


@frozen(kw_only=True, slots=False)
class Event:
    topic: ClassVar[Topic]

    name: str
    """The forge's name for it, such as `pull_request`, `merge_request` or `pr:opened`."""
    repo: str
    sender: User
    """Who caused it."""
    raw: Any = field(default=None, repr=False, eq=False)
    """The whole payload."""

    @property
    def thread(self) -> Thread | None:
        """The pull request or issue that it belongs to."""
        return None

    @property
    def conversation(self) -> str:
        return conversation_of(self.thread) if self.thread else f"{self.repo}:{self.name}"


def conversation_of(thread: Thread) -> str:
    # GitLab and Bitbucket number their issues apart from their pull requests.
    return f"{thread.repo}#{'issue-' if thread.kind == 'issue' else ''}{thread.number}"


@frozen(kw_only=True, slots=False)
class PullRequestEvent(Event, PullRequest):
    topic = "pull_request"

    action: PullAction
    """`updated` means new commits, and `edited` a new title, description or base."""
    previous_sha: str = ""
    """For `updated`, the head before, where the forge says."""
    maybe_edit: bool = field(default=False, repr=False)
    """The forge sends one event for commits and edits, so the channel tells them apart by the head that it saw last."""

    @property
    def thread(self) -> Thread:
        return Thread(self.repo, self.number)


@frozen(kw_only=True, slots=False)
class CommentEvent(Event):
    topic = "comment"

    action: Literal["created", "edited", "deleted"]
    number: int
    on_pull_request: bool = True
    """False for a comment on an issue."""
    id: str
    body: str
    url: str = ""
    path: str | None = None
    """For a comment on the diff."""
    line: int | None = None
    reply_to: str | None = None
    """What `Forge.comment` needs to answer in this comment's own thread, if it has one."""

    @property
    def author(self) -> str:
        return self.sender.login

    @property
    def thread(self) -> Thread:
        return Thread(self.repo, self.number, "pull" if self.on_pull_request else "issue")


@frozen(kw_only=True, slots=False)
class ReviewEvent(Event):
    topic = "review"

    state: Literal["approved", "changes_requested", "commented", "dismissed"]
    number: int
    body: str = ""
    url: str = ""

    @property
    def author(self) -> str:
        return self.sender.login

    @property
    def thread(self) -> Thread:
        return Thread(self.repo, self.number)


@frozen(kw_only=True, slots=False)
class PushEvent(Event):
    topic = "push"

    ref: str
    """In full, as `refs/heads/main` or `refs/tags/v1`."""
    before: str = ""
    """Empty for a new branch or tag."""
    after: str = ""
    """Empty for a deleted one."""
    url: str = ""

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None

    @property
    def tag(self) -> str | None:
        return self.ref.removeprefix("refs/tags/") if self.ref.startswith("refs/tags/") else None

    @property
    def deleted(self) -> bool:
        return not self.after

    @property
    def conversation(self) -> str:
        return f"{self.repo}@{self.ref}"


def commit_or_empty(sha: str | None) -> str:
    """Forges write a missing commit as zeros or null."""
    return sha if sha and sha.strip("0") else ""


@frozen(kw_only=True, slots=False)
class CheckEvent(Event):
    """A check, commit status, workflow, pipeline or job."""

    topic = "check"

    title: str
    state: CheckState
    head_sha: str
    branch: str | None = None
    number: int | None = None
    """Its pull request, where the forge says."""
    url: str = ""

    @property
    def thread(self) -> Thread | None:
        return Thread(self.repo, self.number) if self.number else None

    @property
    def conversation(self) -> str:
        return conversation_of(self.thread) if self.thread else f"{self.repo}@{self.head_sha}"


@frozen(kw_only=True, slots=False)
class IssueEvent(Event):
    topic = "issue"

    action: Literal["opened", "edited", "reopened", "closed"]
    number: int
    title: str = ""
    body: str = ""
    url: str = ""
    author: str = ""

    @property
    def thread(self) -> Thread:
        return Thread(self.repo, self.number, "issue")


@frozen(kw_only=True, slots=False)
class OtherEvent(Event):
    """Whatever the types above do not cover, such as a new label or a release."""

    topic = "other"

    action: str = ""
    about: Thread | None = None

    @property
    def thread(self) -> Thread | None:
        return self.about
