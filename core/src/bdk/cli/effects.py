"""What a command would change, for `--dry-run`."""

from typing import Literal

from attrs import field, frozen

from bdk.redaction import without_secrets
from bdk.text import table

Verdict = Literal["would-apply", "no-op", "would-fail"]
Tier = Literal["preconditions-checked", "predicted"]


def _redacted(reason: str | None) -> str | None:
    return reason and without_secrets(reason)


@frozen
class Effect:
    """One change, such as `Effect("Write bot/agent.py", "no-op", "It exists.")`."""

    description: str
    verdict: Verdict = "would-apply"
    reason: str | None = field(default=None, converter=_redacted)


@frozen
class Preview:
    tier: Tier
    verdict: Verdict
    effects: list[Effect]

    @classmethod
    def of(cls, effects: list[Effect], tier: Tier) -> "Preview":
        verdicts = {effect.verdict for effect in effects}
        by_weight: tuple[Verdict, ...] = ("would-fail", "would-apply")
        return cls(tier, next((verdict for verdict in by_weight if verdict in verdicts), "no-op"), effects)

    def __str__(self) -> str:
        rows = [
            (each.verdict, each.description + (f" ({each.reason})" if each.reason else "")) for each in self.effects
        ]
        return table(rows) or "Nothing would change."
