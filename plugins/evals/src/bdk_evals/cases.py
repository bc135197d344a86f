"""The `@case` decorator and the suite's settings."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Any

from attrs import field, frozen
from attrs.validators import and_, deep_iterable, ge, gt, instance_of, le, optional

from bdk.agent import as_names
from bdk.schema import plain
from bdk.times import read_instant
from bdk_evals.results import MAX_CONCURRENCY, MAX_TIMEOUT_MS

MAX_REPEATS = 100
DEFAULT_TIMEOUT_MS = 180_000

Body = Callable[..., Awaitable[object]]

_timeout: Any = optional(and_(instance_of(int), gt(0), le(MAX_TIMEOUT_MS)))
_text: Any = optional(instance_of(str))


def _instant(value: datetime | str | None) -> datetime | None:
    return None if value is None else read_instant(value, "as_of")


@frozen(kw_only=True)
class Config:
    """`config` in `evals/evals.config.py`."""

    max_concurrency: int = field(default=8, validator=and_(instance_of(int), ge(1), le(MAX_CONCURRENCY)))
    timeout_ms: int | None = field(default=None, validator=_timeout)
    judge: str | None = field(default=None, validator=_text)
    reporters: Sequence[object] = field(default=(), validator=instance_of((list, tuple)))
    max_playground_runs: int = field(default=20, validator=and_(instance_of(int), ge(1), le(1000)))


@frozen(kw_only=True, eq=False)
class Definition:
    """A function with what `@case` was given. docs/evals.md explains each option."""

    body: Body
    id: str | None = field(default=None, validator=_text)
    description: str | None = field(default=None, validator=_text)
    tags: tuple[str, ...] = field(default=(), converter=as_names, validator=deep_iterable(instance_of(str)))
    timeout_ms: int | None = field(default=None, validator=_timeout)
    repeats: int = field(default=1, validator=and_(instance_of(int), ge(1), le(MAX_REPEATS)))
    pass_rate: float = field(default=1.0, validator=and_(gt(0), le(1)))
    table: str | PathLike[str] | Iterable[Mapping[str, Any]] | None = None
    workspace_files: Mapping[str, str] = field(factory=dict, validator=instance_of(dict))
    as_of: datetime | None = field(default=None, converter=_instant)
    attributes: dict[str, Any] = field(factory=dict, converter=plain, validator=instance_of(dict))
    script: Any = None
    stubs: Mapping[str, Any] = field(factory=dict, validator=instance_of(dict))
    replay: bool = field(default=False, validator=instance_of(bool))
    judge: str | None = field(default=None, validator=_text)
    reporters: Sequence[object] = field(default=(), validator=instance_of((list, tuple)))
    metadata: dict[str, Any] = field(factory=dict, converter=plain, validator=instance_of(dict))
    skip: str | None = field(default=None, validator=_text)


def case(body: Body | None = None, /, **options: Any) -> Any:
    """Make a case of `async def name(t)`, or with `table` one for each row of `async def name(t, row)`."""

    def define(body: Body) -> Definition:
        if not inspect.iscoroutinefunction(body):
            raise TypeError("@case goes above an `async def`, and takes only keyword options")
        parameters = ("t",) if options.get("table") is None else ("t", "row")
        try:
            inspect.signature(body).bind(*parameters)
        except TypeError:
            raise TypeError(f"write this case as `async def {body.__name__}({', '.join(parameters)})`") from None
        return Definition(body=body, **options)

    return define if body is None else define(body)
