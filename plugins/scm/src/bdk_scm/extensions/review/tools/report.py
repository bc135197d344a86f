from dataclasses import dataclass
from typing import Literal, get_args

from bdk import Context, tool
from bdk_scm import findings as inline
from bdk_scm.extensions import bound_if_any

from ..extension import Severity, settings

rank = get_args(Severity).index


@dataclass
class Finding:
    path: str
    line: int
    severity: Severity
    problem: str
    fix: str
    side: Literal["new", "old"] = "new"

    def __str__(self) -> str:
        return f"{self.path}:{self.line} ({self.severity}) {self.problem}"

    def comment(self) -> inline.Finding:
        body = f"**{self.severity.capitalize()}.** {self.problem}\n\n**Fix:** {self.fix}"
        return inline.Finding(self.path, self.line, body, self.side)


@tool(effect="idempotent")
async def report(findings: list[Finding], ctx: Context) -> dict[str, list[str]]:
    """Post the review's findings on their lines, all in one call.

    Args:
        findings: Each with what goes wrong and why, and the smallest fix. Use side "old" for a removed line.
    """
    ordered = sorted(findings, key=lambda each: -rank(each.severity))
    worthy = [each for each in ordered if rank(each.severity) >= rank(settings.min_severity)]
    kept = worthy[: settings.max_findings]
    rest = {
        "too_minor_to_mention": [str(each) for each in ordered[len(worthy) :]],
        "for_the_summary": [str(each) for each in worthy[len(kept) :]],
    }
    if (pr := bound_if_any(ctx)) is None:
        return rest | {"for_the_summary": [str(each) for each in worthy]}
    reviewed = await pr.review([each.comment() for each in kept])
    if settings.fail_at:
        grave = sum(rank(each.severity) >= rank(settings.fail_at) for each in findings)
        await pr.set_status(
            "failure" if grave else "success", f"Findings that are {settings.fail_at} or worse: {grave}"
        )
    rest["for_the_summary"] += reviewed.refused
    return {"posted": reviewed.posted, "posted_before": reviewed.repeated, **rest}
