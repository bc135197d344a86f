"""Calls authors' own reporters."""

from collections.abc import Callable, Iterable

from bdk.errors import describe
from bdk.threads import call

METHODS = ("on_run_start", "on_eval_complete", "on_run_complete")


async def notify(reporters: Iterable[object], method: str, value: object, warn: Callable[[str], None]) -> None:
    for reporter in {id(each): each for each in reporters}.values():
        name = type(reporter).__name__
        if method == METHODS[0] and not any(hasattr(reporter, each) for each in METHODS):
            warn(f"The reporter {name} has none of the methods {', '.join(METHODS)}.")
        elif hasattr(reporter, method):
            try:
                await call(getattr(reporter, method), value)
            except Exception as error:
                warn(f"The reporter {name} failed in {method}: {describe(error)}")
