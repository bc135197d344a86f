"""The shared operations, over GitLab's REST API."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bdk.errors import ConflictError, InvalidError, NotFoundError, UnavailableError, UnsupportedError
from bdk.text import shorten
from bdk_gitlab.payloads import place_of, pull_fields, user_of
from bdk_gitlab.plugin import BASE_URL, TOKEN
from bdk_scm.api import RETRY_PAUSES, Api, basic, segment, segments
from bdk_scm.diffs import counts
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
from bdk_scm.text import ALL_MENTIONS

DEVELOPER = 30
"""The lowest access level that may push."""
_STATES = {"pending": "running", "success": "success", "failure": "failed"}
_STATUSES: dict[str, Any] = {"new_file": "added", "deleted_file": "removed", "renamed_file": "renamed"}


class GitLabApi(Api):
    service = "GitLab"
    credential_hint = f"Check {TOKEN.name}."

    def __init__(self, base_url: str, token: str | None = None) -> None:
        self.site = base_url.rstrip("/").removesuffix("/api/v4")
        super().__init__(f"{self.site}/api/v4", token and f"Bearer {token}")
        self.token = token

    @classmethod
    def from_environment(cls) -> "GitLabApi":
        return cls(BASE_URL.get() or "", TOKEN.get())


class GitLab(Forge):
    max_chars = 250_000  # Within 1 MiB, whatever the characters.
    mentions = ALL_MENTIONS
    quick_actions = True
    api: GitLabApi

    def path_of(self, repo: str) -> str:
        return f"projects/{segment(repo)}"

    async def _identify(self) -> User:
        return user_of(await self.api.json("GET", "user"))

    async def username(self, user_id: int) -> str:
        """Empty for an account that is gone."""
        with suppress(NotFoundError):
            return user_of(await self.api.json("GET", f"users/{segment(user_id)}")).login
        return ""

    async def _user_id(self, login: str) -> int:
        if not (found := await self.api.json("GET", "users", params={"username": login})):
            raise NotFoundError(f"GitLab has no user '{shorten(login)}'.")
        return int(found[0]["id"])

    async def _can_write(self, repo: str, user: User) -> bool:
        try:
            member = await self.call("GET", repo, f"/members/all/{segment(user.id or await self._user_id(user.login))}")
        except NotFoundError:
            return False
        # `state` is the account's. A member who awaits approval has a role but no access.
        active = all(member.get(key, "active") == "active" for key in ("state", "membership_state"))
        return active and member["access_level"] >= DEVELOPER

    async def default_branch(self, repo: str) -> str:
        return str((await self.call("GET", repo))["default_branch"])

    async def pull_request(self, repo: str, number: int) -> PullRequest:
        return await self._pull_request(repo, await self.call("GET", repo, f"/merge_requests/{number}"))

    async def _pull_request(self, repo: str, data: Any) -> PullRequest:
        author, source = user_of(data.get("author")), data.get("source_project_id")
        head_repo = repo if source == data["target_project_id"] else ""
        if source and not head_repo:
            with suppress(NotFoundError):
                head_repo = (await self.call("GET", str(source)))["path_with_namespace"]
        # `diff_refs` is empty for a moment after a merge request is opened.
        if not (base := (data.get("diff_refs") or {}).get("start_sha")):
            base = (await self.call("GET", repo, f"/repository/commits/{segment(data['target_branch'])}"))["id"]
        return PullRequest(
            **pull_fields(data),
            repo=repo,
            url=data["web_url"],
            author=author.login,
            author_id=author.id,
            head_sha=data.get("sha") or "",
            head_repo=head_repo,
            base_sha=base,
            labels=data.get("labels") or (),
            raw=data,
        )

    async def changes(self, pr: PullRequest) -> Changes:
        if not pr.raw.get("diff_refs"):
            raise UnavailableError("GitLab is still preparing this merge request's diff. Try again.")
        # Some versions answer 500 to larger pages of this list.
        listed = self.listing(pr.repo, f"/merge_requests/{pr.number}/diffs", per_page=30)
        files = [_changed_file(each) async for each in listed]
        capped = str(pr.raw.get("changes_count")).endswith("+")
        left_out = f"GitLab lists only {len(files):,} of the changed files. The rest are left out."
        return Changes(files, left_out if capped else None)

    async def read_file(self, repo: str, path: str, ref: str) -> bytes:
        url = f"{self.path_of(repo)}/repository/files/{segment(path)}/raw"
        return (await self.api.request("GET", url, params={"ref": ref}, headers={"Accept": "*/*"})).content

    async def comments(self, thread: Thread) -> list[Comment]:
        """Without internal notes, which a model could repeat in public."""
        # GitLab's docs promise the notes in threads only in this list, not in `/notes`.
        discussions = self.listing(thread.repo, f"{_path(thread)}/discussions")
        notes = sorted([note async for each in discussions for note in each["notes"]], key=lambda note: note["id"])
        return [_comment(note) for note in notes if not any(map(note.get, ("system", "internal", "confidential")))]

    async def comment(self, thread: Thread, body: str, *, reply_to: str | None = None) -> Comment:
        path = _path(thread) + (f"/discussions/{segment(reply_to)}" if reply_to else "")
        return _comment(await self.call("POST", thread.repo, f"{path}/notes", {"body": body}))

    async def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        await self.call("PUT", thread.repo, f"{_path(thread)}/notes/{segment(comment.id)}", {"body": body})

    async def delete_comment(self, thread: Thread, comment: Comment) -> None:
        await self.call("DELETE", thread.repo, f"{_path(thread)}/notes/{segment(comment.id)}")

    async def review(self, pr: PullRequest, comments: Sequence[InlineComment]) -> None:
        commits = {name: pr.raw["diff_refs"][name] for name in ("base_sha", "start_sha", "head_sha")}
        for each in comments:
            place = {"new_path": each.path, "old_path": each.old_path, "new_line": each.line, "old_line": each.old_line}
            position = {"position_type": "text", **commits, **{key: value for key, value in place.items() if value}}
            wanted = {"body": each.body, "position": position}
            await self.call("POST", pr.repo, f"/merge_requests/{pr.number}/discussions", wanted)

    async def set_status(self, repo: str, sha: str, status: Status) -> None:
        for pause in RETRY_PAUSES:
            with suppress(ConflictError):  # Another status of this commit is being written.
                return await self._post_status(repo, sha, status)
            await asyncio.sleep(pause)
        return await self._post_status(repo, sha, status)

    async def _post_status(self, repo: str, sha: str, status: Status) -> None:
        wanted = {"state": _STATES[status.state], "name": status.name, "description": shorten(status.description, 255)}
        wanted |= {"target_url": status.url} if status.url else {}
        try:
            await self.call("POST", repo, f"/statuses/{segment(sha)}", wanted)
        except InvalidError as error:
            if "from :running" not in str(error) or status.state != "pending":  # Running twice is an error to GitLab.
                raise

    async def approve(self, pr: PullRequest) -> None:
        me, found = await self.me(), await self.call("GET", pr.repo, f"/merge_requests/{pr.number}/approvals")
        # A second approval would get a 401.
        if not any(user_of(each["user"]).is_same(me) for each in found.get("approved_by") or ()):
            await self.call("POST", pr.repo, f"/merge_requests/{pr.number}/approve", {"sha": pr.head_sha})

    async def withdraw_approval(self, pr: PullRequest) -> None:
        with suppress(NotFoundError):  # There was none.
            await self.call("POST", pr.repo, f"/merge_requests/{pr.number}/unapprove")

    async def merge(self, pr: PullRequest, method: MergeMethod = "merge") -> None:
        if method == "rebase":
            raise UnsupportedError("On GitLab the project's settings decide about rebasing. Use merge or squash.")
        wanted = {"sha": pr.head_sha, "squash": method == "squash"}
        await self.call("PUT", pr.repo, f"/merge_requests/{pr.number}/merge", wanted)

    async def request_reviewers(self, pr: PullRequest, logins: Sequence[str]) -> None:
        ids = [each["id"] for each in pr.raw.get("reviewers") or ()] + [await self._user_id(each) for each in logins]
        await self.call("PUT", pr.repo, f"/merge_requests/{pr.number}", {"reviewer_ids": list(dict.fromkeys(ids))})

    async def open_pull_request(
        self, repo: str, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> PullRequest:
        title = f"Draft: {title}" if draft else title
        wanted = {"source_branch": head, "target_branch": base, "title": title, "description": body}
        return await self._pull_request(repo, await self.call("POST", repo, "/merge_requests", wanted))

    async def remote(self, repo: str) -> GitRemote:
        return GitRemote(f"{self.api.site}/{segments(repo)}.git", self.api.token and basic("oauth2", self.api.token))


def _path(thread: Thread) -> str:
    return f"/{'issues' if thread.kind == 'issue' else 'merge_requests'}/{thread.number}"


def _changed_file(data: Any) -> ChangedFile:
    patch = (data.get("diff") or "").removesuffix("\n")
    # Older versions send no flags, and an empty diff for a file that is too large.
    whole = not (data.get("too_large") or data.get("collapsed")) and (data.get("renamed_file") or "too_large" in data)
    patch = patch if patch.startswith("@@") or (whole and not patch) else None
    return ChangedFile(
        path=data["new_path"],
        status=next((status for flag, status in _STATUSES.items() if data.get(flag)), "modified"),
        old_path=data["old_path"] if data.get("renamed_file") else None,
        patch=patch,
        **counts(patch),
    )


def _comment(note: Any) -> Comment:
    author = user_of(note.get("author"))
    return Comment(id=str(note["id"]), body=note.get("body") or "", author=author, raw=note, **place_of(note))
