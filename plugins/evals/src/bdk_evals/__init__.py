"""What eval files import. docs/evals.md is the guide."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk.testing.model import Reply as Reply
    from bdk.testing.model import call as call
    from bdk_evals.cases import Config as Config
    from bdk_evals.cases import case as case
    from bdk_evals.expectations import equals as equals
    from bdk_evals.expectations import includes as includes
    from bdk_evals.expectations import matches as matches
    from bdk_evals.expectations import satisfies as satisfies
    from bdk_evals.expectations import similarity as similarity
    from bdk_evals.trial import Trial as Trial

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(
        __name__,
        {
            "bdk.testing.model": "Reply call",
            ".cases": "Config case",
            ".expectations": "equals includes matches satisfies similarity",
            ".trial": "Trial",
        },
    )
