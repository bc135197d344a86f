"""The operations that each forge's pack implements over its REST API."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from bdk.errors import UnauthenticatedError
from bdk_scm.answers import explained
from bdk_scm.keeping import Keeper
from bdk_scm.model import (
    Changes,
    Comment,
    GitRemote,
    InlineComment,
    MergeMethod,
    PullRequest,
    Status,
    Thread,
    User,
)
from bdk_scm.text import TEAM_MENTIONS

if TYPE_CHECKING:
    from bdk_scm.api import Api


class Forge(ABC):
    """Bodies are sent as they are. `bdk_scm.Bound` is what defuses, splits and de-duplicates them.

    Failures are `BdkError`s, as `bdk_scm.api.Api` raises them; what a forge cannot do is an `UnsupportedError`.
    """

    max_chars: ClassVar[int]
    """The most that a comment may hold."""
    page_size: ClassVar[Mapping[str, int]] = {"per_page": 100}
    """The parameter that asks for the longest page that every list allows."""
    hidden: ClassVar[str] = "<!-- {} -->"
    """A line of Markdown that shows nothing."""
    mentions: ClassVar[re.Pattern[str]] = TEAM_MENTIONS
    """The mentions to defuse. Use `bdk_scm.text.ALL_MENTIONS` where a group's name looks like a person's."""
    quick_actions: ClassVar[bool] = False
    """Whether a line such as `/merge` in a comment is a command."""

    def __init_subclass__(cls) -> None:
        """So an operation may read its answers as if they always had the documented shape."""
        operations = {name for base in cls.__mro__[1:] for name in getattr(base, "__abstractmethods__", ())}
        for name in operations & vars(cls).keys():
            setattr(cls, name, explained(vars(cls)[name]))

    def __init__(self, api: "Api") -> None:
        self.api = api
        self.kept_diffs, self.kept_texts = Keeper(), Keeper()
        self._me: User | None = None

    @property
    def authenticated(self) -> bool:
        return self.api.authenticated

    async def aclose(self) -> None:
        await self.api.aclose()

    async def call(self, method: str, repo: str, path: str = "", body: Any = None, **options: Any) -> Any:
        """Any request below the repository's own path, such as `call("POST", repo, "/issues/7/labels", {...})`."""
        return await self.api.json(method, self.path_of(repo) + path, body, scope=repo, **options)

    def listing(self, repo: str, path: str, **params: Any) -> AsyncIterator[Any]:
        """The items of a list below the repository's own path. A page is fetched only when it is reached."""
        return self.api.pages(self.path_of(repo) + path, params={**self.page_size, **params}, scope=repo)

    async def me(self) -> User:
        """The account behind the credential."""
        self._require_credential()
        self._me = self._me or await self._identify()
        return self._me

    async def can_write(self, repo: str, user: User) -> bool:
        """False for an unknown user too."""
        self._require_credential()
        return await self._can_write(repo, user)

    def _require_credential(self) -> None:
        if not self.authenticated:
            raise UnauthenticatedError(f"There is no credential for {self.api.service}. {self.api.credential_hint}")

    @abstractmethod
    def path_of(self, repo: str) -> str:
        """The repository's own path in the API."""

    @abstractmethod
    async def _identify(self) -> User: ...

    @abstractmethod
    async def _can_write(self, repo: str, user: User) -> bool: ...

    @abstractmethod
    async def default_branch(self, repo: str) -> str: ...

    @abstractmethod
    async def pull_request(self, repo: str, number: int) -> PullRequest:
        """As it is now, with whole commit hashes."""

    @abstractmethod
    async def changes(self, pr: PullRequest) -> Changes:
        """Every page of the changed files. `bdk_scm.diffs.split_diff` reads one whole `git diff`."""

    @abstractmethod
    async def read_file(self, repo: str, path: str, ref: str) -> bytes:
        """`ref` is a commit or a branch."""

    @abstractmethod
    async def comments(self, thread: Thread) -> list[Comment]:
        """All of them, with replies and those on the diff, oldest first."""

    @abstractmethod
    async def comment(self, thread: Thread, body: str, *, reply_to: str | None = None) -> Comment:
        """`reply_to` is a `CommentEvent.reply_to`."""

    @abstractmethod
    async def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        """`comment` comes from `comments`, so its `raw` has any version that the forge wants back."""

    @abstractmethod
    async def delete_comment(self, thread: Thread, comment: Comment) -> None: ...

    @abstractmethod
    async def review(self, pr: PullRequest, comments: Sequence[InlineComment]) -> None:
        """Comment on lines of the diff at `pr.head_sha`, with no verdict."""

    @abstractmethod
    async def set_status(self, repo: str, sha: str, status: Status) -> None:
        """A second status with the same name replaces the first. Cut its description to the forge's limit."""

    @abstractmethod
    async def approve(self, pr: PullRequest) -> None:
        """Of `pr.head_sha`, where the forge can be told."""

    @abstractmethod
    async def withdraw_approval(self, pr: PullRequest) -> None:
        """Take back this account's approval, if it stands."""

    @abstractmethod
    async def merge(self, pr: PullRequest, method: MergeMethod = "merge") -> None:
        """Only if the head is still `pr.head_sha`, where the forge can be told."""

    @abstractmethod
    async def request_reviewers(self, pr: PullRequest, logins: Sequence[str]) -> None:
        """Add to the reviewers."""

    @abstractmethod
    async def open_pull_request(
        self, repo: str, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        """`head` and `base` are branches of `repo`."""

    @abstractmethod
    async def remote(self, repo: str) -> GitRemote:
        """Where git fetches and pushes over HTTP."""

    def holder_of_head(self, pr: PullRequest) -> str:
        """The repository from which the head can be read. Override it if a fork's commits stay in the fork."""
        return pr.repo
