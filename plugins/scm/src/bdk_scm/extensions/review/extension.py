"""Reviews a pull request, and posts each finding once, on its line."""

from dataclasses import dataclass
from typing import Literal

from bdk.extensions import configured
from bdk_scm.findings import MAX_FINDINGS

Severity = Literal["low", "medium", "high", "critical"]


@dataclass
class Settings:
    min_severity: Severity = "medium"
    max_findings: int = 10
    fail_at: Severity | None = None


settings = configured(Settings)
if not 1 <= settings.max_findings <= MAX_FINDINGS:
    raise ValueError(f"max_findings must be from 1 to {MAX_FINDINGS}")
