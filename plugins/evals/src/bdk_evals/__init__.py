"""What eval files import. docs/evals.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk.testing.model import Reply, call
    from bdk_evals.cases import Config, case
    from bdk_evals.expectations import equals, includes, matches, satisfies, similarity
    from bdk_evals.trial import Trial

__all__ = ["Config", "Reply", "Trial", "call", "case", "equals", "includes", "matches", "satisfies", "similarity"]

_HOMES = {
    **dict.fromkeys(["Reply", "call"], "bdk.testing.model"),
    **dict.fromkeys(["Config", "case"], "bdk_evals.cases"),
    **dict.fromkeys(["equals", "includes", "matches", "satisfies", "similarity"], "bdk_evals.expectations"),
    "Trial": "bdk_evals.trial",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
