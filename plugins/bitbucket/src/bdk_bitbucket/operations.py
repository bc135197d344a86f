"""The operations behind the commands and the MCP tools, on the client that the agent's tools use.

A function's parameters are its options and its input schema. One that writes only reads, and returns the `Change`.
"""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from attrs import fields, frozen

from bdk.errors import ConflictError, InvalidError, NotFoundError
from bdk_bitbucket.forge import Bitbucket
from bdk_bitbucket.model import Build, Commit, PullState, Ref, RefKind, Repository, Verdict
from bdk_scm.model import MergeMethod, PullRequest, Status, StatusState, Thread, same_commit
from bdk_scm.text import untag


@frozen
class Change:
    summary: str
    apply: Callable[[], Awaitable[object]] | None
    """`None` if it is so already."""


@frozen
class Pull:
    number: int
    state: str
    author: str
    title: str
    body: str
    draft: bool
    head_ref: str
    head_sha: str
    base_ref: str
    url: str


@frozen
class Remark:
    id: str
    author: str
    body: str
    path: str | None
    line: int | None


def _pull(pr: PullRequest) -> Pull:
    return Pull(*(getattr(pr, field.name) for field in fields(Pull)))


async def _open(bb: Bitbucket, repo: str, number: int) -> PullRequest:
    if (pr := await bb.pull_request(repo, number)).state != "open":
        raise ConflictError(f"{repo}#{number} is {pr.state}.")
    return pr


async def pr_list(bb: Bitbucket, repo: str, state: PullState = "open") -> AsyncIterator[Pull]:
    return (_pull(each) async for each in bb.pull_requests(repo, state))


async def pr_get(bb: Bitbucket, repo: str, number: int) -> Pull:
    return _pull(await bb.pull_request(repo, number))


async def pr_diff(bb: Bitbucket, repo: str, number: int) -> bytes:
    return await bb.diff(repo, number)


async def pr_comments(bb: Bitbucket, repo: str, number: int) -> AsyncIterator[Remark]:
    for each in await bb.comments(Thread(repo, number)):
        yield Remark(each.id, each.author.login, untag(each.body, bb)[0], each.path, each.line)


async def pr_create(
    bb: Bitbucket, repo: str, branch: str, title: str, body: str = "", base: str = "", draft: bool = False
) -> Change:
    await bb.ref(repo, "branches", branch)
    base = base or await bb.default_branch(repo)
    return Change(
        f"Open a pull request from {branch} into {base}",
        lambda: bb.open_pull_request(repo, head=branch, base=base, title=title, body=body, draft=draft),
    )


async def pr_comment(bb: Bitbucket, repo: str, number: int, body: str, reply_to: int = 0) -> Change:
    if not body.strip() or len(body) > bb.max_chars:
        raise InvalidError(f"A comment needs from 1 to {bb.max_chars:,} characters.")
    await bb.pull_request(repo, number)
    parent = str(reply_to) if reply_to else None
    return Change(f"Comment on {repo}#{number}", lambda: bb.comment(Thread(repo, number), body, reply_to=parent))


async def pr_review(bb: Bitbucket, repo: str, number: int, verdict: Verdict) -> Change:
    pr = await _open(bb, repo, number)
    return Change(f"Set your verdict on {repo}#{number} to {verdict}", lambda: bb.judge(pr, verdict))


async def pr_update(
    bb: Bitbucket, repo: str, number: int, title: str = "", body: str | None = None, reviewer: str = ""
) -> Change:
    pr = await _open(bb, repo, number)

    async def apply() -> None:
        if title or body is not None:
            await bb.edit_pull_request(pr, title or pr.title, pr.body if body is None else body)
        if reviewer:
            await bb.request_reviewers(await bb.pull_request(repo, number), [reviewer])

    return Change(f"Update {repo}#{number}", apply if title or body is not None or reviewer else None)


async def pr_merge(bb: Bitbucket, repo: str, number: int, method: MergeMethod = "merge", head: str = "") -> Change:
    if head and not re.fullmatch("[0-9a-fA-F]{7,64}", head):
        raise InvalidError("The head must be a commit's hash, of at least 7 characters.")
    pr = await _open(bb, repo, number)
    if head and not same_commit(head.lower(), pr.head_sha):
        raise ConflictError(f"The head of {repo}#{number} is now {pr.head_sha[:12]}.")
    how = "" if method == "merge" else f", by {method}"
    return Change(f"Merge {repo}#{number} at {pr.head_sha[:12]} into {pr.base_ref}{how}", lambda: bb.merge(pr, method))


async def pr_decline(bb: Bitbucket, repo: str, number: int) -> Change:
    pr = await _open(bb, repo, number)
    return Change(f"Decline {repo}#{number}", lambda: bb.decline(pr))


async def repo_list(bb: Bitbucket, project: str = "") -> AsyncIterator[Repository]:
    return bb.repositories(project)


async def repo_get(bb: Bitbucket, repo: str) -> Repository:
    return await bb.repository(repo)


async def repo_cat(bb: Bitbucket, repo: str, path: str, ref: str = "") -> bytes:
    return await bb.read_file(repo, path, ref or await bb.default_branch(repo))


async def _create(bb: Bitbucket, repo: str, kind: RefKind, name: str, ref: str, message: str = "") -> Change:
    commit = (await bb.commit(repo, ref or await bb.default_branch(repo))).id
    summary = f"Create {name} at {commit[:12]} among the {kind} of {repo}"
    with suppress(NotFoundError):
        if (await bb.ref(repo, kind, name)).commit != commit:
            raise ConflictError(f"{name} exists, at another commit.")
        return Change(summary, None)
    return Change(summary, lambda: bb.create_ref(repo, kind, name, commit, message))


async def _delete(bb: Bitbucket, repo: str, kind: RefKind, name: str) -> Change:
    ref = await bb.ref(repo, kind, name)
    summary = f"Delete {name} at {ref.commit[:12]} from the {kind} of {repo}"
    return Change(summary, lambda: bb.delete_ref(repo, kind, ref))


async def branch_list(bb: Bitbucket, repo: str) -> AsyncIterator[Ref]:
    return bb.refs(repo, "branches")


async def branch_create(bb: Bitbucket, repo: str, name: str, ref: str = "") -> Change:
    return await _create(bb, repo, "branches", name, ref)


async def branch_delete(bb: Bitbucket, repo: str, name: str) -> Change:
    return await _delete(bb, repo, "branches", name)


async def tag_list(bb: Bitbucket, repo: str) -> AsyncIterator[Ref]:
    return bb.refs(repo, "tags")


async def tag_create(bb: Bitbucket, repo: str, name: str, ref: str = "", message: str = "") -> Change:
    return await _create(bb, repo, "tags", name, ref, message)


async def tag_delete(bb: Bitbucket, repo: str, name: str) -> Change:
    return await _delete(bb, repo, "tags", name)


async def commit_list(bb: Bitbucket, repo: str, ref: str = "") -> AsyncIterator[Commit]:
    return bb.commits(repo, ref or await bb.default_branch(repo))


async def commit_get(bb: Bitbucket, repo: str, commit: str) -> Commit:
    return await bb.commit(repo, commit)


async def build_list(bb: Bitbucket, repo: str, commit: str) -> AsyncIterator[Build]:
    return bb.builds(repo, (await bb.commit(repo, commit)).id)


async def build_set(
    bb: Bitbucket,
    repo: str,
    commit: str,
    name: str,
    state: StatusState,
    description: str = "",
    url: str = "",
    branch: str = "",
) -> Change:
    sha = (await bb.commit(repo, commit)).id
    status = Status(name, state, description, url, branch)
    return Change(f"Set {name} to {state} on {sha[:12]} in {repo}", lambda: bb.set_status(repo, sha, status))
