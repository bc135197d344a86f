"""The shared operations, over GitHub's REST API."""

import base64
from collections.abc import Sequence
from typing import Any

from bdk.errors import ForbiddenError, InvalidError, NotFoundError
from bdk.text import shorten
from bdk_github.api import AS_APP, GitHubApi
from bdk_github.payloads import pull_fields, user_of
from bdk_github.sites import web_origin
from bdk_scm.api import basic, segment, segments
from bdk_scm.forge import Forge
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
from bdk_scm.text import tagged

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_STATUSES: dict[str, Any] = {"added": "added", "copied": "added", "removed": "removed", "renamed": "renamed"}


class GitHub(Forge):
    max_chars = 65_536
    api: GitHubApi

    def path_of(self, repo: str) -> str:
        return f"repos/{segments(repo)}"

    async def _identify(self) -> User:
        return user_of({"login": await self._login()})

    async def _login(self) -> Any:
        if self.api.app:
            return (await self.api.json("GET", "app", scope=AS_APP))["slug"] + "[bot]"
        try:
            return (await self.api.json("GET", "user"))["login"]
        except ForbiddenError:
            # An installation's token, as in GitHub Actions, may not read /user.
            url = str(self.api.base).removesuffix("v3/") + "graphql"
            answer = await self.api.json("POST", url, {"query": "{ viewer { login } }"})
            if not (viewer := (answer.get("data") or {}).get("viewer")):
                raise
            return viewer["login"].removesuffix("[bot]") + "[bot]"

    async def _can_write(self, repo: str, user: User) -> bool:
        try:
            answer = await self.call("GET", repo, f"/collaborators/{segment(user.login)}/permission")
        except NotFoundError:
            return False
        return answer["permission"] in ("admin", "maintain", "write", "push")

    async def default_branch(self, repo: str) -> str:
        return str((await self.call("GET", repo))["default_branch"])

    async def pull_request(self, repo: str, number: int) -> PullRequest:
        return _pull_request(repo, await self.call("GET", repo, f"/pulls/{number}"))

    async def changes(self, pr: PullRequest) -> Changes:
        files = [_changed_file(each) async for each in self.listing(pr.repo, f"/pulls/{pr.number}/files")]
        total = (pr.raw or {}).get("changed_files", 0)
        left_out = f"GitHub lists only {len(files):,} of the {total:,} changed files. The rest are left out."
        return Changes(files, left_out if total > len(files) else None)

    async def read_file(self, repo: str, path: str, ref: str) -> bytes:
        found = await self.call("GET", repo, f"/contents/{segments(path)}", params={"ref": ref})
        if isinstance(found, list):
            raise InvalidError(f"{path} is a folder. It holds: {shorten(' '.join(e['name'] for e in found), 2000)}")
        if found["type"] != "file":
            raise InvalidError(f"{path} is a {found['type']}, not a file.")
        if found.get("encoding") != "base64":  # Over 1 MB, only the blob has the content.
            found = await self.call("GET", repo, f"/git/blobs/{segment(found['sha'])}")
        return base64.b64decode(found["content"])

    async def comments(self, thread: Thread) -> list[Comment]:
        kinds = ("issues", "pulls") if thread.kind == "pull" else ("issues",)
        found = [
            each for kind in kinds async for each in self.listing(thread.repo, f"/{kind}/{thread.number}/comments")
        ]
        return [_comment(each) for each in sorted(found, key=lambda each: each.get("created_at", ""))]

    async def comment(self, thread: Thread, body: str, *, reply_to: str | None = None) -> Comment:
        path = f"/issues/{thread.number}/comments"
        if reply_to:
            path = f"/pulls/{thread.number}/comments/{segment(reply_to)}/replies"
        return _comment(await self.call("POST", thread.repo, path, {"body": body}))

    async def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        await self.call("PATCH", thread.repo, _comment_path(comment), {"body": body})

    async def delete_comment(self, thread: Thread, comment: Comment) -> None:
        await self.call("DELETE", thread.repo, _comment_path(comment))

    async def review(self, pr: PullRequest, comments: Sequence[InlineComment]) -> None:
        placed = [
            {"path": c.path, "line": c.line or c.old_line, "side": "RIGHT" if c.line else "LEFT", "body": c.body}
            for c in comments
        ]
        await self._submit(pr, "COMMENT", f"New findings in {pr.head_sha[:12]}.", comments=placed)

    async def approve(self, pr: PullRequest) -> None:
        await self._submit(pr, "APPROVE", f"Approved at {pr.head_sha[:12]}.")

    async def withdraw_approval(self, pr: PullRequest) -> None:
        me, path = await self.me(), f"/pulls/{pr.number}/reviews"
        for review in [each async for each in self.listing(pr.repo, path)]:
            if review["state"] == "APPROVED" and review["user"] and user_of(review["user"]).is_same(me):
                reason = {"message": "This approval no longer applies."}
                await self.call("PUT", pr.repo, f"{path}/{review['id']}/dismissals", reason)

    async def _submit(self, pr: PullRequest, event: str, text: str, **more: Any) -> None:
        review = {"commit_id": pr.head_sha, "event": event, "body": tagged(text, ["review"], self), **more}
        await self.call("POST", pr.repo, f"/pulls/{pr.number}/reviews", review)

    async def set_status(self, repo: str, sha: str, status: Status) -> None:
        # GitHub refuses a description with over 140 characters, or with one of four bytes.
        line = shorten("".join(char for char in status.description if ord(char) <= 0xFFFF), 140)
        wanted = {"state": status.state, "context": status.name, "description": line, "target_url": status.url or None}
        await self.call("POST", repo, f"/statuses/{segment(sha)}", wanted)

    async def merge(self, pr: PullRequest, method: MergeMethod = "merge") -> None:
        await self.call("PUT", pr.repo, f"/pulls/{pr.number}/merge", {"sha": pr.head_sha, "merge_method": method})

    async def request_reviewers(self, pr: PullRequest, logins: Sequence[str]) -> None:
        """`org/name` is a team. The author is left out, since GitHub would refuse the whole request."""
        people = [login for login in logins if "/" not in login and login.casefold() != pr.author.casefold()]
        teams = [login.partition("/")[2] for login in logins if "/" in login]
        if not people and not teams:
            raise InvalidError("Name a reviewer other than the pull request's author.")
        wanted = {"reviewers": people, "team_reviewers": teams}
        await self.call("POST", pr.repo, f"/pulls/{pr.number}/requested_reviewers", wanted)

    async def open_pull_request(
        self, repo: str, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        wanted = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        return _pull_request(repo, await self.call("POST", repo, "/pulls", wanted))

    async def remote(self, repo: str) -> GitRemote:
        token = await self.api.token_for(repo)
        return GitRemote(
            f"{web_origin(str(self.api.base))}/{segments(repo)}.git", token and basic("x-access-token", token)
        )


def _pull_request(repo: str, data: Any) -> PullRequest:
    fields = pull_fields(data)
    # The caller's spelling may differ in case, and `head_repo` is compared with it.
    canonical = (data.get("base", {}).get("repo") or {}).get("full_name", repo)
    return PullRequest(repo=canonical, raw=data, **fields)


def _changed_file(data: Any) -> ChangedFile:
    no_lines = not data.get("changes") and (data["status"] == "renamed" or data.get("sha") == _EMPTY_BLOB)
    return ChangedFile(
        path=data["filename"],
        status=_STATUSES.get(data["status"], "modified"),
        old_path=data.get("previous_filename"),
        additions=data.get("additions", 0),
        deletions=data.get("deletions", 0),
        patch=data.get("patch", "" if no_lines else None),
    )


def _comment(data: Any) -> Comment:
    return Comment(
        id=str(data["id"]),
        body=data.get("body") or "",
        author=user_of(data.get("user")),
        url=data.get("html_url") or "",
        path=data.get("path"),
        line=data.get("line") or data.get("original_line"),
        raw=data,
    )


def _comment_path(comment: Comment) -> str:
    return f"/{'pulls' if comment.path else 'issues'}/comments/{segment(comment.id)}"
