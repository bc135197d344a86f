"""Turns what the agent says into comments: one summary that each review edits, and a new comment for the rest."""

import re
from contextlib import suppress

from bdk.channels import Outgoing, Part
from bdk.errors import InvalidError, NotFoundError
from bdk.store import Store
from bdk_scm.binding import Subject, own_comments
from bdk_scm.coverage import gap_of
from bdk_scm.forge import Forge
from bdk_scm.model import Thread, same_commit
from bdk_scm.text import comment_parts, digest, tagged, untag


def thread_at(address: str) -> Thread:
    if not (match := re.fullmatch(r"([^\s#]+/[^\s#]+)#(issue-)?([0-9]{1,12})", address)):
        raise InvalidError(f"'{address}' is not an address such as owner/repo#7 or owner/repo#issue-7.")
    return Thread(match[1], int(match[3]), "issue" if match[2] else "pull")


def _subject(item: Outgoing) -> Subject:
    if item.to is None:
        return Subject.of(item.attributes) or Subject(repo="")
    thread = thread_at(item.to)
    return Subject(repo=thread.repo, number=thread.number, kind=thread.kind)


def _is_summary(item: Outgoing) -> bool:
    return item.kind == "reply" and _subject(item).summary


async def render(forge: Forge, item: Outgoing, store: Store) -> list[str]:
    subject, text = _subject(item), item.text
    if subject.thread is None or not text.strip():
        return []
    if item.kind == "approval" and item.event:
        text += (
            "\n\nAnyone with write access can answer with a comment of `approve`, or of `deny` and a reason. "
            f"If several requests wait, `approve {item.event.data['callId']}` answers only this one."
        )
    elif _is_summary(item):
        head = (await forge.pull_request(subject.repo, subject.thread.number)).head_sha
        if not same_commit(head, subject.head_sha):
            text = f"I reviewed {subject.head_sha[:12]}, but the head is now {head[:12]}, so I left that review out."
        elif item.event and (gap := await gap_of(store, item.event.session_id, subject.head_sha)):
            text = f"> {gap}\n\n{text}"
    return comment_parts(text, forge)


async def post(forge: Forge, part: Part, *, owner: str) -> str:
    """`owner` keeps apart the summaries of agents that share an account."""
    subject = _subject(part.item)
    if (thread := subject.thread) is None:
        raise InvalidError("There is no pull request or issue to post to.")
    if not _is_summary(part.item):
        body = tagged(part.text, [part.marker], forge)
        if subject.reply_to:
            with suppress(NotFoundError):  # The thread was deleted meanwhile.
                return (await forge.comment(thread, body, reply_to=subject.reply_to)).id
        return (await forge.comment(thread, body)).id

    prefix = f"summary-{digest(owner)}-"
    summary = {
        int(tag.removeprefix(prefix)): comment
        for comment in await own_comments(forge, thread)
        for tag in untag(comment.body, forge)[1]
        if re.fullmatch(prefix + "[0-9]{1,4}", tag)
    }
    # Before the last part, since `find` takes that part as proof that all is done.
    for index, comment in summary.items():
        if index >= part.count:
            with suppress(NotFoundError):
                await forge.delete_comment(thread, comment)
    body = tagged(part.text, [part.marker, f"{prefix}{part.index}"], forge)
    if earlier := summary.get(part.index):
        with suppress(NotFoundError):
            await forge.edit_comment(thread, earlier, body)
            return earlier.id
    return (await forge.comment(thread, body)).id


async def find(forge: Forge, part: Part) -> str | None:
    thread = _subject(part.item).thread
    own = await own_comments(forge, thread) if thread else []
    return next((comment.id for comment in own if part.marker in untag(comment.body, forge)[1]), None)
