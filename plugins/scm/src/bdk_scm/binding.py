"""A forge's operations, tied to the pull request, issue or branch of one session."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve, frozen

from bdk.context import Context
from bdk.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from bdk.store import Delete, Put
from bdk_scm.coverage import note_read
from bdk_scm.diffs import Diff
from bdk_scm.findings import MAX_FINDINGS, Finding, Reviewed, place
from bdk_scm.forge import Forge
from bdk_scm.model import Changes, Comment, MergeMethod, PullRequest, Status, StatusState, Thread, same_commit
from bdk_scm.text import comment_parts, defuse, digest, tagged, untag

if TYPE_CHECKING:
    from bdk_scm.channel import ForgeChannel

CHECKOUTS = "scm-checkouts"
FOLDER = "repo"


@frozen(kw_only=True)
class Subject:
    """What a turn is about. It is kept in the session's attributes."""

    repo: str
    number: int | None = None
    kind: Literal["pull", "issue", "ref"] = "ref"
    head_sha: str = ""
    branch: str = ""
    summary: bool = False
    """Whether the answer is a review, which belongs in the one summary comment."""
    reply_to: str | None = None

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> "Subject | None":
        return cls(**attributes["scm"]) if "scm" in attributes else None

    @property
    def thread(self) -> Thread | None:
        return Thread(self.repo, self.number, self.kind) if self.number and self.kind != "ref" else None


def bound(ctx: Context) -> "Bound":
    """The pull request, issue or branch that started this turn, for a tool or a hook."""
    subject = Subject.of(ctx.session.attributes) if ctx.session else None
    channel: ForgeChannel | None = ctx.host.project.values("channels").get(ctx.session.channel) if ctx.session else None
    if subject is None or channel is None:
        raise NotFoundError("No pull request started this session. In an eval, stub this tool.", code="not_bound")
    return Bound(channel.forge, subject, ctx)


async def own_comments(forge: Forge, thread: Thread) -> list[Comment]:
    """Anyone can copy a marker into a comment, so only the bot's own count."""
    me = await forge.me()
    return [comment for comment in await forge.comments(thread) if comment.author.is_same(me)]


class Bound:
    """Text is defused. Whatever judges the code fails with `ConflictError` once the head has moved."""

    def __init__(self, forge: Forge, subject: Subject, ctx: Context) -> None:
        self.forge = forge
        self.repo, self.number, self.head_sha = subject.repo, subject.number, subject.head_sha
        self._subject = subject
        self._ctx = ctx

    async def details(self) -> PullRequest:
        """The pull request as it is now."""
        if self._subject.kind != "pull" or self.number is None:
            raise InvalidError("This session is not about a pull request.")
        return await self.forge.pull_request(self.repo, self.number)

    async def changes(self) -> Changes:
        return (await self.diff()).changes

    async def diff(self) -> Diff:
        """The changes, with the pages that a model reads."""
        return await self._diff(await self._unmoved())

    async def note_read(self, diff: Diff, path: str | None, page: int) -> None:
        await note_read(self._ctx.host.store, self._owner(), self.head_sha, diff, path, page)

    async def read_file(self, path: str, at: Literal["head", "base"] = "head") -> str:
        """Read rules such as CODEOWNERS at `base`, where the pull request's author cannot have changed them."""
        if at == "base" and self._subject.kind == "pull":
            repo, ref = self.repo, (await self.details()).base_sha
        else:
            repo, ref = await self._head()
        content = await self.forge.read_file(repo, path.removeprefix("./").lstrip("/"), ref)
        if b"\0" in content:
            raise InvalidError(f"{path} is a binary file of {len(content):,} bytes.")
        return content.decode("utf-8-sig", errors="replace")

    async def comments(self) -> list[Comment]:
        found = await self.forge.comments(self._thread())
        return [evolve(comment, body=untag(comment.body, self.forge)[0]) for comment in found]

    async def comment(self, text: str) -> None:
        """A tool call that is repeated after a crash posts nothing twice."""
        if not (parts := comment_parts(text, self.forge)):
            raise InvalidError("A comment needs some text.")
        session, thread = self._ctx.session, self._thread()
        call = digest(session and (session.session_id, session.turn_count), self._ctx.call_id, text)
        sent = {tag for each in await own_comments(self.forge, thread) for tag in untag(each.body, self.forge)[1]}
        for index, part in enumerate(parts):
            if (tag := f"call-{call}-{index}") not in sent:
                await self.forge.comment(thread, tagged(part, [tag], self.forge))

    async def review(self, findings: Sequence[Finding]) -> Reviewed:
        """Comment on lines of the diff, leaving out what an earlier review said."""
        if len(findings) > MAX_FINDINGS:
            raise TooLargeError(f"A review takes {MAX_FINDINGS} findings at most. Keep those that matter most.")
        pr = await self._unmoved()
        files, own = (await self._diff(pr)).changes.files, await own_comments(self.forge, self._thread())
        comments, report = place(findings, files, own, pr.head_sha, self.forge)
        if comments:
            await self.forge.review(pr, comments)
        return report

    async def set_status(self, state: StatusState, description: str = "", *, name: str | None = None) -> None:
        """On the commit that this turn is about. `name` is `bdk/AGENT` by default."""
        if not self.head_sha:
            raise InvalidError("This session is not about a commit.")
        repo, url, branch = self.repo, "", self._subject.branch
        if self._subject.kind == "pull":
            pr = await self.details()
            repo, url, branch = self.forge.holder_of_head(pr), pr.url, pr.head_ref
        name = name or f"bdk/{self._ctx.host.project.name}"
        await self.forge.set_status(repo, self.head_sha, Status(name, state, description, url, branch))

    async def approve(self) -> None:
        await self.forge.approve(await self._unmoved())

    async def merge(self, method: MergeMethod = "merge") -> None:
        await self.forge.merge(await self._unmoved(), method)

    async def request_reviewers(self, logins: Sequence[str]) -> None:
        await self.forge.request_reviewers(await self.details(), [login.removeprefix("@") for login in logins])

    async def checkout(self) -> str:
        """Put the files into `repo/` in the workspace, and return the commit. At the same commit, edits stay."""
        from bdk_scm.git import fetched

        repo, ref = await self._head()
        store, owner, folder = self._ctx.host.store, self._owner(), self._ctx.workspace / FOLDER
        record = await store.get(CHECKOUTS, owner)
        kept = record.value["commit"] if record and folder.is_dir() else None
        if kept == ref:
            return ref
        async with fetched(await self.forge.remote(repo), ref, folder) as git:
            if (commit := await git.commit()) != kept:
                # Half a checkout must never be pushed as if the rest had been deleted.
                await store.write(Delete(CHECKOUTS, owner))
                await git.check_out()
                made = {"commit": commit, "repo": repo, "parent": commit}
                await store.write(Put(CHECKOUTS, owner, made, session_id=owner))
        return commit

    async def push_branch(self, branch: str, message: str) -> str:
        """Push the changes in `repo/` as one commit, and return it. Nothing is ever forced."""
        from bdk_scm.git import push_changes

        store, owner = self._ctx.host.store, self._owner()
        if (record := await store.get(CHECKOUTS, owner)) is None:
            raise InvalidError("Nothing is checked out. Check the repository out, and change its files first.")
        source, target = await self.forge.remote(record.value["repo"]), await self.forge.remote(self.repo)
        folder, author = self._ctx.workspace / FOLDER, (await self.forge.me()).login
        message = defuse(message, self.forge)
        commit = await push_changes(
            source, record.value["parent"], folder, target, branch=branch, message=message, author=author
        )
        pushed = {**record.value, "repo": self.repo, "parent": commit}
        await store.write(Put(CHECKOUTS, owner, pushed, session_id=owner))
        return commit

    async def open_pull_request(
        self, branch: str, title: str, body: str = "", *, base: str | None = None, draft: bool = False
    ) -> PullRequest:
        """By default it targets the branch that the checkout came from."""
        if len(parts := comment_parts(body, self.forge)) > 1:
            raise TooLargeError(f"A description may have about {self.forge.max_chars:,} characters.")
        if base is None and self._subject.kind == "pull":
            pr = await self.details()
            base = pr.head_ref if pr.state == "open" and pr.head_repo == pr.repo else pr.base_ref
        base = base or self._subject.branch or await self.forge.default_branch(self.repo)
        return await self.forge.open_pull_request(
            self.repo, head=branch, base=base, title=defuse(title, self.forge), body="".join(parts), draft=draft
        )

    async def _diff(self, pr: PullRequest) -> Diff:
        async def read() -> Diff:
            changes = await self.forge.changes(pr)
            # The forge lists whatever the head is at each request.
            if not same_commit((await self.details()).head_sha, pr.head_sha):
                raise ConflictError("The head moved while the changes were read. End the turn.", code="head_moved")
            return await asyncio.to_thread(Diff, changes)

        return await self.forge.kept_diffs.get((pr.repo, pr.number, pr.head_sha, pr.base_ref, pr.base_sha), read)

    async def _unmoved(self) -> PullRequest:
        pr = await self.details()
        if self.head_sha and not same_commit(pr.head_sha, self.head_sha):
            moved = f"The head moved from {self.head_sha[:12]} to {pr.head_sha[:12]} since this turn began"
            raise ConflictError(f"{moved}, so nothing was done. End the turn.", code="head_moved")
        return pr

    async def _head(self) -> tuple[str, str]:
        """The repository and the commit or branch whose files this turn is about."""
        if self._subject.kind != "pull":
            return self.repo, self.head_sha or await self.forge.default_branch(self.repo)
        pr = await self.details()
        if pr.state == "merged" and pr.merge_sha:
            return self.repo, pr.merge_sha
        return self.forge.holder_of_head(pr), self.head_sha or pr.head_sha

    def _thread(self) -> Thread:
        if self._subject.thread is None:
            raise InvalidError("This session is not about a pull request or an issue.")
        return self._subject.thread

    def _owner(self) -> str:
        if self._ctx.session is None:
            raise InvalidError("This needs a session.")
        return self._ctx.session.root_id or self._ctx.session.session_id
