import io

import pytest

from bdk import registry
from bdk.cli.console import Console
from bdk.cli.parsing import CommandLine, build
from bdk.cli.targets import TargetCommand
from bdk.errors import UnsupportedError, UsageError
from bdk.plugin import CommandSpec


def test_a_flag_picks_the_target(bdk):
    assert bdk("reach").json == ["near", None]
    done = bdk("reach", "--moon", "--fuel", "lots", "--shoes", "red")
    assert done.json == ["moon", "lots"]
    assert done.stderr == "warning: --shoes has no effect on the moon target.\n"


def test_two_targets_or_a_refused_one(bdk):
    both, refused = bdk("reach", "--moon", "--mars", "x"), bdk("reach-far")
    assert (both.returncode, refused.returncode) == (2, 2)
    assert "--moon and --mars cannot be used together" in both.stderr
    assert "--moon" in refused.stderr


class Plain(TargetCommand):
    async def perform(self): ...


def test_a_missing_target_names_its_pack(monkeypatch):
    monkeypatch.setattr(registry, "installed", lambda: registry.Registry([]))
    command = build(CommandSpec("plain", "", "tests.core.test_targets:Plain"), Console(io.BytesIO()))
    with pytest.raises(UsageError, match="bdk-client"):
        CommandLine(command.definition, ["--url", "http://127.0.0.1:1"]).bind(command)
    CommandLine(command.definition, []).bind(command)
    with pytest.raises(UnsupportedError, match="bdk-runtime"):
        command.target()
