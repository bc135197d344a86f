"""Places a review's findings on the diff, and leaves out those that were made before."""

from collections.abc import Sequence
from typing import Literal

from attrs import Factory, frozen

from bdk_scm.diffs import diff_lines
from bdk_scm.forge import Forge
from bdk_scm.model import ChangedFile, Comment, InlineComment
from bdk_scm.text import comment_parts, digest, tagged, untag

MAX_FINDINGS = 50


@frozen
class Finding:
    path: str
    line: int
    body: str
    side: Literal["new", "old"] = "new"


@frozen
class Reviewed:
    """Each entry starts with a finding's `path:line`."""

    posted: list[str] = Factory(list)
    repeated: list[str] = Factory(list)
    refused: list[str] = Factory(list)


def place(
    findings: Sequence[Finding], files: Sequence[ChangedFile], own: Sequence[Comment], head: str, forge: Forge
) -> tuple[list[InlineComment], Reviewed]:
    """A model rewords itself, and lines move. So across commits, the same code or the same words are a repeat."""
    by_path = {file.path: file for file in files}
    earlier = [untag(comment.body, forge) for comment in own if comment.path]
    commit = f"commit-{head[:12]}"
    comments, report = [], Reviewed()
    for finding in findings:
        where = f"{finding.path}:{finding.line}"
        file = by_path.get(finding.path)
        lines = list(diff_lines(file.patch or "")) if file else []
        side = [line for line in lines if getattr(line, finding.side)]
        at = next((i for i, line in enumerate(side) if getattr(line, finding.side) == finding.line), None)
        parts = comment_parts(finding.body, forge)
        if file is None or at is None or len(parts) != 1:
            reason = "is not a line of the diff" if at is None else "needs a body that fits one comment"
            report.refused.append(f"{where} {reason}")
            continue
        # A line such as `return None` stands in many places, so its rank among its twins counts too.
        twins = sum(line.text[1:].strip() == side[at].text[1:].strip() for line in side[:at])
        code = "code-" + digest(file.path, finding.side, side[at].text[1:].strip(), twins)
        words = "words-" + digest(file.path, finding.body.casefold().split())
        repeats = (text for text, tags in earlier if (code in tags) + (words in tags) > (commit in tags))
        if (said := next(repeats, None)) is not None:
            report.repeated.append(f"{where} already has your comment: {said[:300]}")
            continue
        earlier.append((parts[0], [code, words, commit]))
        body = tagged(parts[0], [code, words, commit], forge)
        old_path = file.old_path or file.path
        comments.append(
            InlineComment(path=file.path, old_path=old_path, line=side[at].new, old_line=side[at].old, body=body)
        )
        report.posted.append(where)
    return comments, report
