"""An agent's settings, as written in `bot/agent.py`."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import field, frozen
from attrs.validators import and_, deep_iterable, ge, gt, instance_of, optional

_positive = and_(instance_of(int), gt(0))
_strings = deep_iterable(instance_of(str))


def as_names(value: Iterable[str]) -> tuple[str, ...]:
    if isinstance(value, str):
        raise TypeError(f"expected a list of names: write [{value!r}]")
    return tuple(value)


@frozen(kw_only=True)
class Hosting:
    """What a deployment of the agent needs."""

    egress_domains: tuple[str, ...] = field(default=(), converter=as_names, validator=_strings)
    secret_names: tuple[str, ...] = field(default=(), converter=as_names, validator=_strings)


@frozen(kw_only=True)
class Agent:
    model: str | None = field(default=None, validator=optional(instance_of(str)))
    """`provider/name`."""
    model_options: Mapping[str, Any] = field(factory=dict, validator=instance_of(dict))
    """Passed to the provider as they are, such as `temperature`."""
    description: str = field(default="", validator=instance_of(str))
    """What the agent is for. A parent agent reads this to choose a subagent."""
    tools: tuple[str, ...] = field(default=(), converter=as_names, validator=_strings)
    """Built-in tools to offer beside those in `bot/tools/`."""
    output: Any = None
    """A type that each turn's answer must fit."""
    max_steps: int = field(default=50, validator=_positive)
    max_repeated_calls: int = field(default=10, validator=_positive)
    """How often in one turn the same call may give the same result."""
    max_cost_usd: float | None = field(default=None, validator=optional(gt(0)))
    max_tool_output_chars: int = field(default=40_000, validator=_positive)
    compact_at_tokens: int = field(default=100_000, validator=_positive)
    max_running_turns: int = field(default=1000, validator=_positive)
    max_queued_turns: int = field(default=1000, validator=and_(instance_of(int), ge(0)))
    hosting: Hosting = field(factory=Hosting, validator=instance_of(Hosting))
