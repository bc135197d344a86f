"""The operations, over Bitbucket Cloud's REST API 2.0."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

import httpx
from attrs import evolve

from bdk.errors import (
    BdkError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from bdk.text import shorten
from bdk_bitbucket.cloud.payloads import comment_fields, page_of, pull_fields, user_of
from bdk_bitbucket.forge import STATUS_STATES, Bitbucket, BitbucketApi, build_of, pull_number, split_repo
from bdk_bitbucket.model import Build, Commit, PullState, Ref, RefKind, Repository, Verdict
from bdk_bitbucket.plugin import ACCOUNT, EMAIL, TOKEN
from bdk_bitbucket.sites import Site
from bdk_scm.api import basic, segment, segments
from bdk_scm.model import (
    ChangedFile,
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
from bdk_scm.text import digest

MAX_REMEMBERED_HASHES = 1000
MERGE_POLLS = 60
MERGE_POLL_SECONDS = 2
_STRATEGIES = {"merge": "merge_commit", "squash": "squash", "rebase": "rebase_fast_forward"}
_VERDICTS = {"approved": "approve", "changes_requested": "request-changes"}
_ANY = {"Accept": "*/*"}


class CloudApi(BitbucketApi):
    credential_hint = f"Check {TOKEN.name}. A personal API token also needs {EMAIL.name}."

    def page(self, response: httpx.Response) -> tuple[list[Any], str | None]:
        page = self.decode(response)
        return page["values"], page.get("next")

    def explain(self, body: Any) -> str:
        return super().explain(body.get("error", body) if isinstance(body, dict) else body)


class Cloud(Bitbucket):
    api_type = CloudApi
    page_size = {"pagelen": 50}

    def __init__(self, site: Site, token: str | None, email: str | None = None) -> None:
        super().__init__(site, token, email)
        self._hashes: dict[tuple[str, str], str] = {}

    def path_of(self, repo: str) -> str:
        return "repositories/{}/{}".format(*split_repo(repo))

    async def _identify(self) -> User:
        if uuid := ACCOUNT.get():
            return User("bdk", f"{{{uuid.strip('{}').lower()}}}")
        try:
            return user_of(await self.api.json("GET", "user"))
        except (ForbiddenError, UnauthenticatedError) as error:
            raise type(error)(f"{error} For an access token that may not read /user, set {ACCOUNT.name}.") from None

    async def _can_write(self, repo: str, user: User) -> bool:
        path = "workspaces/{}/permissions/repositories/{}".format(*split_repo(repo))
        try:
            found = await self.api.json("GET", path, params={"q": f"user.uuid={json.dumps(user.id)}"})
        except ForbiddenError as error:
            raise ForbiddenError(f"{error} Only a token with admin access to {repo} can tell who may write.") from None
        return any(each["user"]["uuid"] == user.id and each["permission"] != "read" for each in found["values"])

    async def default_branch(self, repo: str) -> str:
        if not (branch := (await self.call("GET", repo)).get("mainbranch")):
            raise NotFoundError(f"{repo} has no branch yet.")
        return str(branch["name"])

    async def pull_request(self, repo: str, number: int) -> PullRequest:
        return await self._whole(_pull_request(await self.call("GET", repo, f"/pullrequests/{number}")))

    async def _whole(self, pr: PullRequest) -> PullRequest:
        head = await self._whole_hash(self.holder_of_head(pr), pr.head_sha)
        base, merge = [await self._whole_hash(pr.repo, each) for each in (pr.base_sha, pr.merge_sha)]
        return evolve(pr, head_sha=head, base_sha=base, merge_sha=merge)

    async def _whole_hash(self, repo: str, short: str) -> str:
        """Remembered, as the rate limit is low. It stays short in a fork that the token cannot read."""
        if short and (repo, short) not in self._hashes:
            if len(self._hashes) >= MAX_REMEMBERED_HASHES:
                self._hashes.clear()
            with suppress(NotFoundError, ForbiddenError):
                self._hashes[repo, short] = (await self.call("GET", repo, f"/commit/{segment(short)}"))["hash"]
        return self._hashes.get((repo, short), short)

    def holder_of_head(self, pr: PullRequest) -> str:
        return pr.head_repo or pr.repo

    async def changes(self, pr: PullRequest) -> Changes:
        """The diff is one document, on which Cloud may give up. The list of files is paged, so it has them all."""
        listed = [each async for each in self.listing(pr.repo, f"/pullrequests/{pr.number}/diffstat", pagelen=500)]
        try:
            files = (await super().changes(pr)).files
        except BdkError as error:
            if not isinstance(error, TooLargeError) and " answered 555 " not in error.message:
                raise
            files = []
        shown = {path for file in files for path in (file.path, file.old_path)}
        return Changes(files + [file for file in map(_withheld_file, listed) if file.path not in shown])

    async def diff(self, repo: str, number: int) -> bytes:
        return (await self.api.request("GET", f"{self.path_of(repo)}/pullrequests/{number}/diff", headers=_ANY)).content

    async def read_file(self, repo: str, path: str, ref: str) -> bytes:
        # In this URL, a branch with a slash would run into the file's path.
        commit = ref if re.fullmatch("[0-9a-f]{12,64}", ref) else (await self.commit(repo, ref)).id
        url = f"{self.path_of(repo)}/src/{commit}/{segments(path)}"
        response = await self.api.request("GET", url, headers=_ANY)
        maybe_listing = "json" in response.headers.get("Content-Type", "")
        if maybe_listing and (await self.api.json("GET", url, params={"format": "meta"}))["type"] != "commit_file":
            raise InvalidError(f"{path} is a folder, not a file.")
        return response.content

    async def comments(self, thread: Thread) -> list[Comment]:
        found = [each async for each in self.listing(thread.repo, _comments(thread), pagelen=100)]
        shown = (each for each in found if not each.get("deleted") and not each.get("pending"))
        return [_comment(each) for each in sorted(shown, key=lambda each: each["id"])]

    async def comment(self, thread: Thread, body: str, *, reply_to: str | None = None) -> Comment:
        return await self._post(thread, body, {"parent": {"id": int(reply_to)}} if reply_to else {})

    async def _post(self, thread: Thread, body: str, place: dict[str, Any]) -> Comment:
        return _comment(await self.call("POST", thread.repo, _comments(thread), {"content": {"raw": body}, **place}))

    async def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        await self.call("PUT", thread.repo, f"{_comments(thread)}/{segment(comment.id)}", {"content": {"raw": body}})

    async def delete_comment(self, thread: Thread, comment: Comment) -> None:
        await self.call("DELETE", thread.repo, f"{_comments(thread)}/{segment(comment.id)}")

    async def review(self, pr: PullRequest, comments: Sequence[InlineComment]) -> None:
        for each in comments:
            line = {"to": each.line} if each.line else {"from": each.old_line}
            await self._post(Thread(pr.repo, pr.number), each.body, {"inline": {"path": each.path, **line}})

    async def set_status(self, repo: str, sha: str, status: Status) -> None:
        wanted = {
            "key": status.name if len(status.name) <= 40 else status.name[:24] + digest(status.name),
            "name": status.name,
            "state": STATUS_STATES[status.state],
            "description": shorten(status.description, 255),
            "url": status.url or f"{self.site.web}/{segments(repo)}/commits/{segment(sha)}",
            **({"refname": status.branch} if status.branch else {}),
        }
        await self.call("POST", repo, f"/commit/{segment(sha)}/statuses/build", wanted)

    async def judge(self, pr: PullRequest, verdict: Verdict) -> None:
        me, path = await self.me(), f"/pullrequests/{pr.number}"
        mine = (each.get("state") for each in pr.raw.get("participants") or () if user_of(each["user"]).is_same(me))
        if (current := next(mine, None) or "none") == verdict:
            return
        if verdict == "none":
            await self.call("DELETE", pr.repo, f"{path}/{_VERDICTS[current]}")
        else:
            await self.call("POST", pr.repo, f"{path}/{_VERDICTS[verdict]}")

    async def merge(self, pr: PullRequest, method: MergeMethod = "merge") -> None:
        path = f"{self.path_of(pr.repo)}/pullrequests/{pr.number}/merge"
        response = await self.api.request("POST", path, {"type": "pullrequest", "merge_strategy": _STRATEGIES[method]})
        if response.status_code != 202:
            return
        for _ in range(MERGE_POLLS):
            if (await self.api.json("GET", response.headers["Location"]))["task_status"] == "SUCCESS":
                return
            await asyncio.sleep(MERGE_POLL_SECONDS)
        raise UnavailableError("Bitbucket is still merging. Look at the pull request before you try again.")

    async def request_reviewers(self, pr: PullRequest, logins: Sequence[str]) -> None:
        members = self.api.pages(f"workspaces/{split_repo(pr.repo)[0]}/members", params={"pagelen": 100})
        known = [user_of(each["user"]) async for each in members] if any(n[:1] != "{" for n in logins) else []
        await self._update(pr, pr.title, pr.body, [_uuid(login, known) for login in logins])

    async def edit_pull_request(self, pr: PullRequest, title: str, body: str) -> None:
        await self._update(pr, title, body, [])

    async def _update(self, pr: PullRequest, title: str, body: str, added: list[str]) -> None:
        """Reviewers who are left out would be removed."""
        uuids = dict.fromkeys([*(each["uuid"] for each in pr.raw.get("reviewers") or ()), *added])
        wanted = {"title": title, "description": body, "reviewers": [{"uuid": uuid} for uuid in uuids]}
        await self.call("PUT", pr.repo, f"/pullrequests/{pr.number}", wanted)

    async def decline(self, pr: PullRequest) -> None:
        await self.call("POST", pr.repo, f"/pullrequests/{pr.number}/decline")

    async def open_pull_request(
        self, repo: str, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        ends = {"source": {"branch": {"name": head}}, "destination": {"branch": {"name": base}}}
        wanted = {"title": title, "description": body, "draft": draft, **ends}
        return await self._whole(_pull_request(await self.call("POST", repo, "/pullrequests", wanted)))

    async def remote(self, repo: str) -> GitRemote:
        name = "x-bitbucket-api-token-auth" if self._email else "x-token-auth"
        return GitRemote(f"{self.site.web}/{segments(repo)}.git", self._token and basic(name, self._token))

    def pull_requests(self, repo: str, state: PullState) -> AsyncIterator[PullRequest]:
        states = ["OPEN", "MERGED", "DECLINED", "SUPERSEDED"] if state == "all" else state.upper()
        return (_pull_request(each) async for each in self.listing(repo, "/pullrequests", state=states))

    def repositories(self, project: str | None) -> AsyncIterator[Repository]:
        if not project:
            raise InvalidError("On Bitbucket Cloud, name a workspace as the project.")
        found = self.api.pages(f"repositories/{segment(project)}", params={"pagelen": 100})
        return (_repository(each) async for each in found)

    async def repository(self, repo: str) -> Repository:
        return _repository(await self.call("GET", repo))

    def refs(self, repo: str, kind: RefKind) -> AsyncIterator[Ref]:
        return (_ref(each) async for each in self.listing(repo, f"/refs/{kind}", sort="-target.date"))

    async def ref(self, repo: str, kind: RefKind, name: str) -> Ref:
        return _ref(await self.call("GET", repo, f"/refs/{kind}/{segments(name)}"))

    async def create_ref(self, repo: str, kind: RefKind, name: str, commit: str, message: str = "") -> Ref:
        wanted = {"name": name, "target": {"hash": commit}, **({"message": message} if message else {})}
        return _ref(await self.call("POST", repo, f"/refs/{kind}", wanted))

    async def delete_ref(self, repo: str, kind: RefKind, ref: Ref) -> None:
        await self.call("DELETE", repo, f"/refs/{kind}/{segments(ref.name)}")

    def commits(self, repo: str, ref: str) -> AsyncIterator[Commit]:
        return (_commit(each) async for each in self.listing(repo, "/commits", include=ref))

    def builds(self, repo: str, sha: str) -> AsyncIterator[Build]:
        return (build_of(each) async for each in self.listing(repo, f"/commit/{segment(sha)}/statuses"))


def _comments(thread: Thread) -> str:
    return f"/pullrequests/{pull_number(thread)}/comments"


def _uuid(login: str, members: list[User]) -> str:
    if login.startswith("{"):
        return login
    found = [member.id for member in members if member.login.casefold() == login.casefold()]
    if len(found) != 1:
        raise InvalidError(f"{len(found)} of the workspace's members are called '{shorten(login)}'. Give a {{uuid}}.")
    return found[0]


def _pull_request(data: Any) -> PullRequest:
    return PullRequest(repo=data["destination"]["repository"]["full_name"], raw=data, **pull_fields(data))


def _withheld_file(stat: Any) -> ChangedFile:
    status: Any = stat["status"] if stat["status"] in ("added", "removed", "renamed") else "modified"
    return ChangedFile(
        path=(stat.get("new") or stat["old"])["path"],
        status=status,
        old_path=stat["old"]["path"] if status == "renamed" else None,
        additions=stat.get("lines_added", 0),
        deletions=stat.get("lines_removed", 0),
    )


def _comment(data: Any) -> Comment:
    return Comment(**comment_fields(data), author=user_of(data.get("user")), raw=data)


def _repository(data: Any) -> Repository:
    return Repository(data["full_name"], data.get("description") or "", not data.get("is_private"), page_of(data))


def _ref(data: Any) -> Ref:
    return Ref(data["name"], data["target"]["hash"])


def _commit(data: Any) -> Commit:
    author = (data.get("author") or {}).get("raw", "").partition(" <")[0]
    parents = [parent["hash"] for parent in data.get("parents") or ()]
    return Commit(data["hash"], (data.get("message") or "").rstrip(), author, data.get("date") or "", parents)
