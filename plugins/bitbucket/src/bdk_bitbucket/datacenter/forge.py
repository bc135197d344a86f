"""The operations, over Bitbucket Data Center's REST API."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

import httpx

from bdk.errors import ConflictError, NotFoundError, UnauthenticatedError
from bdk.text import shorten
from bdk_bitbucket.datacenter.payloads import comment_fields, page_of, pull_fields, repo_of, user_of
from bdk_bitbucket.forge import STATUS_STATES, Bitbucket, BitbucketApi, build_of, pull_number, split_repo
from bdk_bitbucket.model import Build, Commit, PullState, Ref, RefKind, Repository, Verdict
from bdk_bitbucket.plugin import TOKEN
from bdk_scm.api import segment, segments
from bdk_scm.model import Comment, GitRemote, InlineComment, MergeMethod, PullRequest, Status, Thread, User

_STRATEGIES = {"merge": "no-ff", "squash": "squash", "rebase": "rebase-ff-only"}
_VERDICTS = {"approved": "APPROVED", "changes_requested": "NEEDS_WORK", "none": "UNAPPROVED"}


class DataCenterApi(BitbucketApi):
    credential_hint = f"Check {TOKEN.name}, and its permissions."
    headers = {"Accept": "application/json", "X-Atlassian-Token": "no-check"}

    def page(self, response: httpx.Response) -> tuple[list[Any], str | None]:
        page = self.decode(response)
        start = None if page.get("isLastPage", True) else page["nextPageStart"]
        return page["values"], None if start is None else str(response.url.copy_set_param("start", start))

    def explain(self, body: Any) -> str:
        errors = body.get("errors") if isinstance(body, dict) else None
        if not isinstance(errors, list):
            return super().explain(body)
        vetoes = [veto.get("detailedMessage") for error in errors for veto in error.get("vetoes") or ()]
        return " ".join(filter(None, [*(error.get("message") for error in errors), *vetoes]))


class DataCenter(Bitbucket):
    api_type = DataCenterApi
    page_size = {"limit": 100}

    def path_of(self, repo: str, api: str = "api") -> str:
        return "{}/latest/projects/{}/repos/{}".format(api, *split_repo(repo))

    def _list(self, path: str, **params: Any) -> AsyncIterator[Any]:
        return self.api.pages(path, params={**self.page_size, **params})

    async def _identify(self) -> User:
        """No resource is the caller, but every answer names them."""
        headers = (await self.api.request("GET", "api/latest/application-properties")).headers
        if "X-AUSERNAME" not in headers:
            raise UnauthenticatedError(f"Bitbucket does not know this token. {self.api.credential_hint}")
        return User(unquote(headers["X-AUSERNAME"]), headers.get("X-AUSERID", ""))

    async def _find(self, user: User, **filters: str) -> Any:
        """The filter also matches parts of names."""
        async for each in self._list("api/latest/users", filter=user.login, **filters):
            if user_of(each).is_same(user):
                return each
        return None

    async def _can_write(self, repo: str, user: User) -> bool:
        project, _, slug = repo.partition("/")
        filters = {"permission": "REPO_WRITE", "permission.projectKey": project, "permission.repositorySlug": slug}
        return await self._find(user, **filters) is not None

    async def default_branch(self, repo: str) -> str:
        return str((await self.call("GET", repo, "/default-branch"))["displayId"])

    async def pull_request(self, repo: str, number: int) -> PullRequest:
        return _pull_request(await self.call("GET", repo, f"/pull-requests/{number}"))

    async def diff(self, repo: str, number: int) -> bytes:
        path = f"{self.path_of(repo)}/pull-requests/{number}.diff"
        return (
            await self.api.request("GET", path, params={"contextLines": 3}, headers={"Accept": "text/plain"})
        ).content

    async def read_file(self, repo: str, path: str, ref: str) -> bytes:
        url = f"{self.path_of(repo)}/raw/{segments(path)}"
        return (await self.api.request("GET", url, params={"at": ref}, headers={"Accept": "*/*"})).content

    async def comments(self, thread: Thread) -> list[Comment]:
        """`/comments` lists only those of one file. In the activities, each holds its replies."""
        found: dict[int, Comment] = {}
        async for activity in self.listing(thread.repo, f"/pull-requests/{pull_number(thread)}/activities"):
            waiting = [activity["comment"]] if activity.get("commentAction") == "ADDED" else []
            while waiting:
                each = waiting.pop()
                found[each["id"]] = _comment(each, activity.get("commentAnchor"))
                waiting += each.get("comments") or ()
        return [found[key] for key in sorted(found)]

    async def comment(self, thread: Thread, body: str, *, reply_to: str | None = None) -> Comment:
        wanted = {"text": body, **({"parent": {"id": int(reply_to)}} if reply_to else {})}
        return _comment(await self.call("POST", thread.repo, _comments(thread), wanted))

    async def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        wanted = {"text": body, "version": comment.raw["version"]}
        await self.call("PUT", thread.repo, f"{_comments(thread)}/{segment(comment.id)}", wanted)

    async def delete_comment(self, thread: Thread, comment: Comment) -> None:
        path = f"{_comments(thread)}/{segment(comment.id)}"
        try:
            await self.call("DELETE", thread.repo, path, params={"version": comment.raw["version"]})
        except ConflictError:  # A comment with replies cannot be deleted.
            await self.edit_comment(thread, comment, "This is outdated.")

    async def review(self, pr: PullRequest, comments: Sequence[InlineComment]) -> None:
        for each in comments:
            anchor = {
                "diffType": "EFFECTIVE",
                "path": each.path,
                "line": each.line or each.old_line,
                "lineType": "CONTEXT" if each.line and each.old_line else "ADDED" if each.line else "REMOVED",
                "fileType": "TO" if each.line else "FROM",
                **({"srcPath": each.old_path} if each.old_path != each.path else {}),
            }
            wanted = {"text": each.body, "anchor": anchor}
            await self.call("POST", pr.repo, f"/pull-requests/{pr.number}/comments", wanted)

    async def set_status(self, repo: str, sha: str, status: Status) -> None:
        url = status.url or "{}/projects/{}/repos/{}/commits/{}".format(self.site.web, *split_repo(repo), segment(sha))
        wanted = {"key": status.name, "name": status.name, "state": STATUS_STATES[status.state], "url": url}
        wanted |= {"ref": f"refs/heads/{status.branch}"} if status.branch else {}
        await self.call(
            "POST", repo, f"/commits/{segment(sha)}/builds", wanted | {"description": shorten(status.description, 255)}
        )

    async def judge(self, pr: PullRequest, verdict: Verdict) -> None:
        me = await self.me()
        slug = (await self._find(me) or {"slug": me.login})["slug"]
        wanted = {"status": _VERDICTS[verdict], "lastReviewedCommit": pr.head_sha}
        await self.call("PUT", pr.repo, f"/pull-requests/{pr.number}/participants/{segment(slug)}", wanted)

    async def merge(self, pr: PullRequest, method: MergeMethod = "merge") -> None:
        await self._end(pr, "merge", strategyId=_STRATEGIES[method])

    async def decline(self, pr: PullRequest) -> None:
        await self._end(pr, "decline")

    async def _end(self, pr: PullRequest, verb: str, **more: str) -> None:
        """A push raises the version, so this fails if the head has moved."""
        version = {"version": pr.raw["version"]}
        await self.call("POST", pr.repo, f"/pull-requests/{pr.number}/{verb}", version | more, params=version)

    async def request_reviewers(self, pr: PullRequest, logins: Sequence[str]) -> None:
        for login in logins:
            wanted = {"user": {"name": login}, "role": "REVIEWER"}
            await self.call("POST", pr.repo, f"/pull-requests/{pr.number}/participants", wanted)

    async def edit_pull_request(self, pr: PullRequest, title: str, body: str) -> None:
        """Reviewers who are left out would be removed."""
        reviewers = [{"user": {"name": each["user"]["name"]}} for each in pr.raw.get("reviewers") or ()]
        wanted = {"version": pr.raw["version"], "title": title, "description": body, "reviewers": reviewers}
        await self.call("PUT", pr.repo, f"/pull-requests/{pr.number}", wanted | {"draft": pr.draft})

    async def open_pull_request(
        self, repo: str, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        ends = {"fromRef": {"id": f"refs/heads/{head}"}, "toRef": {"id": f"refs/heads/{base}"}}
        wanted = {"title": title, "description": body, "draft": draft, **ends}
        return _pull_request(await self.call("POST", repo, "/pull-requests", wanted))

    async def remote(self, repo: str) -> GitRemote:
        return GitRemote(f"{self.site.web}/scm/{segments(repo.lower())}.git", self._token and f"Bearer {self._token}")

    def pull_requests(self, repo: str, state: PullState) -> AsyncIterator[PullRequest]:
        found = self.listing(repo, "/pull-requests", state=state.upper())
        return (_pull_request(each) async for each in found)

    def repositories(self, project: str | None) -> AsyncIterator[Repository]:
        found = self._list(f"api/latest/projects/{segment(project)}/repos" if project else "api/latest/repos")
        return (_repository(each) async for each in found)

    async def repository(self, repo: str) -> Repository:
        return _repository(await self.call("GET", repo))

    def refs(self, repo: str, kind: RefKind) -> AsyncIterator[Ref]:
        return (_ref(each) async for each in self.listing(repo, f"/{kind}", orderBy="MODIFICATION"))

    async def ref(self, repo: str, kind: RefKind, name: str) -> Ref:
        async for each in self.listing(repo, f"/{kind}", filterText=name):
            if each["displayId"] == name:
                return _ref(each)
        raise NotFoundError(f"'{shorten(name, 80)}' is not among the {kind} of {repo}.")

    async def create_ref(self, repo: str, kind: RefKind, name: str, commit: str, message: str = "") -> Ref:
        wanted = {"name": name, "startPoint": commit, **({"message": message} if message else {})}
        return _ref(await self.call("POST", repo, f"/{kind}", wanted))

    async def delete_ref(self, repo: str, kind: RefKind, ref: Ref) -> None:
        if kind == "tags":
            await self.api.json("DELETE", f"{self.path_of(repo, 'git')}/tags/{segments(ref.name)}")
        else:
            wanted = {"name": f"refs/heads/{ref.name}", "endPoint": ref.commit}
            await self.api.json("DELETE", f"{self.path_of(repo, 'branch-utils')}/branches", wanted)

    def commits(self, repo: str, ref: str) -> AsyncIterator[Commit]:
        return (_commit(each) async for each in self.listing(repo, "/commits", until=ref))

    def builds(self, repo: str, sha: str) -> AsyncIterator[Build]:
        """Only this resource lists a commit's builds, and it does so for all repositories that have the commit."""
        return (build_of(each) async for each in self._list(f"build-status/latest/commits/{segment(sha)}"))


def _comments(thread: Thread) -> str:
    return f"/pull-requests/{pull_number(thread)}/comments"


def _pull_request(data: Any) -> PullRequest:
    return PullRequest(repo=repo_of(data["toRef"]["repository"]), raw=data, **pull_fields(data))


def _comment(data: Any, anchor: Any = None) -> Comment:
    return Comment(**comment_fields(data, anchor), author=user_of(data.get("author")), raw=data)


def _repository(data: Any) -> Repository:
    return Repository(repo_of(data), data.get("description") or "", bool(data.get("public")), page_of(data))


def _ref(data: Any) -> Ref:
    return Ref(data["displayId"], data["latestCommit"])


def _commit(data: Any) -> Commit:
    date = datetime.fromtimestamp(data["authorTimestamp"] // 1000, UTC).isoformat()
    parents = [parent["id"] for parent in data.get("parents") or ()]
    return Commit(data["id"], data.get("message") or "", data["author"]["name"], date, parents)
