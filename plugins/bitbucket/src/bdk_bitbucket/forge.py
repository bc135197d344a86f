"""What Cloud and Data Center share, and the operations that they have beside those of every forge."""

from abc import abstractmethod
from collections.abc import AsyncIterator
from typing import Any, ClassVar

from bdk.errors import InvalidError
from bdk.text import shorten
from bdk_bitbucket.model import Build, Commit, PullState, Ref, RefKind, Repository, Verdict
from bdk_bitbucket.sites import Site
from bdk_scm.api import Api, basic, segment
from bdk_scm.diffs import split_diff
from bdk_scm.forge import Forge
from bdk_scm.model import Changes, PullRequest, Thread

STATUS_STATES = {"pending": "INPROGRESS", "success": "SUCCESSFUL", "failure": "FAILED"}
_BUILD_STATES = {theirs: ours for ours, theirs in STATUS_STATES.items()}
_BUILD_STATES |= dict.fromkeys(["STOPPED", "CANCELLED"], "cancelled")


def split_repo(repo: str) -> tuple[str, str]:
    if repo.count("/") != 1 or "" in repo.split("/"):
        raise InvalidError(f"'{shorten(repo, 80)}' is not a repository such as PROJECT/slug or workspace/slug.")
    owner, slug = map(segment, repo.split("/"))
    return owner, slug


def pull_number(thread: Thread) -> int:
    if thread.kind != "pull":
        raise InvalidError("On Bitbucket, only pull requests take comments.")
    return thread.number


def build_of(data: Any) -> Build:
    state = _BUILD_STATES.get(data["state"], "unknown")
    return Build(data["key"], data.get("name") or "", state, data.get("description") or "", data.get("url") or "")


class BitbucketApi(Api):
    service = "Bitbucket"


class Bitbucket(Forge):
    max_chars = 32_768
    hidden = "[//]: # ({})"  # Bitbucket would show an HTML comment.
    api_type: ClassVar[type[BitbucketApi]]

    def __init__(self, site: Site, token: str | None, email: str | None = None) -> None:
        self.site, self._token, self._email = site, token, email if site.cloud else None
        authorization = token and (basic(self._email, token) if self._email else f"Bearer {token}")
        super().__init__(self.api_type(site.api, authorization))

    async def changes(self, pr: PullRequest) -> Changes:
        return Changes(split_diff((await self.diff(pr.repo, pr.number)).decode(errors="replace")))

    async def approve(self, pr: PullRequest) -> None:
        await self.judge(pr, "approved")

    async def withdraw_approval(self, pr: PullRequest) -> None:
        me, people = await self.me(), [*(pr.raw.get("reviewers") or ()), *(pr.raw.get("participants") or ())]
        approvers = (each["user"] for each in people if each.get("approved"))
        if any(me.id == str(user.get("uuid") or user.get("id")) for user in approvers):
            await self.judge(pr, "none")

    @abstractmethod
    async def diff(self, repo: str, number: int) -> bytes: ...

    @abstractmethod
    def pull_requests(self, repo: str, state: PullState) -> AsyncIterator[PullRequest]:
        """Cloud's hashes have 12 characters here."""

    @abstractmethod
    async def judge(self, pr: PullRequest, verdict: Verdict) -> None: ...

    @abstractmethod
    async def edit_pull_request(self, pr: PullRequest, title: str, body: str) -> None: ...

    @abstractmethod
    async def decline(self, pr: PullRequest) -> None: ...

    @abstractmethod
    def repositories(self, project: str | None) -> AsyncIterator[Repository]: ...

    @abstractmethod
    async def repository(self, repo: str) -> Repository: ...

    @abstractmethod
    def refs(self, repo: str, kind: RefKind) -> AsyncIterator[Ref]: ...

    @abstractmethod
    async def ref(self, repo: str, kind: RefKind, name: str) -> Ref: ...

    @abstractmethod
    async def create_ref(self, repo: str, kind: RefKind, name: str, commit: str, message: str = "") -> Ref: ...

    @abstractmethod
    async def delete_ref(self, repo: str, kind: RefKind, ref: Ref) -> None: ...

    @abstractmethod
    def commits(self, repo: str, ref: str) -> AsyncIterator[Commit]: ...

    @abstractmethod
    def builds(self, repo: str, sha: str) -> AsyncIterator[Build]: ...

    async def commit(self, repo: str, ref: str) -> Commit:
        """`ref` is a hash, a branch or a tag."""
        async for commit in self.commits(repo, ref):
            return commit
        raise InvalidError(f"{repo} has no commit at '{shorten(ref, 80)}'.")
