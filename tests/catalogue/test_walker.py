"""The walk fails for commands that break the contract."""

import pytest

from tests.catalogue.places import at
from tests.catalogue.walker import Step, take
from tests.core.packs import install

pytestmark = pytest.mark.heavy

PACK = """
from pathlib import Path
from attrs import frozen
from bdk.cli.command import Command
from bdk.plugin import CommandSpec, hookimpl

@hookimpl
def bdk_commands():
    return [CommandSpec(name, "Misbehave.", f"bad_plugin:{name}") for name in ("Lies", "Hides", "Acts")]

@frozen
class Count:
    count: int

class Lies(Command[Count]):
    async def perform(self) -> Count:
        return Count("three")

class Hides(Command[Count]):
    async def perform(self) -> Count:
        Path("made").touch()
        return Count(1)

class Acts(Hides):
    async def effects(self):
        await self.perform()
        return []
"""


@pytest.mark.parametrize(
    ("name", "dry_run", "fault"),
    [("Lies", "none", "not what --describe"), ("Hides", "none", "and it changed"), ("Acts", "preview", "run changed")],
)
def test_a_breach_is_caught(name, dry_run, fault, tmp_path):
    with pytest.raises(AssertionError, match=fault):
        take(Step(name), at(tmp_path, {}, install(tmp_path / "packs", "bad", PACK)), dry_run)
