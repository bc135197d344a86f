"""What an author sets in `bot/sandbox/sandbox.py`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import field, frozen
from attrs.validators import deep_iterable, deep_mapping, gt, instance_of


@frozen(kw_only=True)
class Sandbox:
    network: bool = field(default=False, validator=instance_of(bool))
    """Whether commands may use the machine's network, all of it."""
    timeout: float = field(default=120, validator=[instance_of((int, float)), gt(0)])
    """Seconds that one command may run."""
    env: Mapping[str, str] = field(
        factory=dict, validator=deep_mapping(instance_of(str), instance_of(str), instance_of(dict))
    )
    """The model can read these."""
    read_only: Sequence[str | Path] = field(
        default=(), validator=deep_iterable(instance_of((str, Path)), instance_of((list, tuple)))
    )
    """More paths to show, such as a toolchain's. Relative ones start at the project."""
