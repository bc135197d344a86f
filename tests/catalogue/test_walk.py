"""Every command in `bdk --describe` keeps the machine contract."""

from contextlib import contextmanager

import pytest

from bdk.testing import run
from tests.catalogue.tours import TOURS
from tests.catalogue.walker import take

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def catalogue():
    return {entry["name"]: entry for entry in run("--describe", "--json").json["commands"]}


def test_every_command_loads_and_has_a_step(catalogue):
    assert [entry for entry in catalogue.values() if entry["error"]] == []
    walked = {step.command for tour in TOURS.values() for step in tour}
    assert walked == catalogue.keys(), "Give each command a step in tests/catalogue/tours.py."


@pytest.mark.parametrize("setting", TOURS, ids=lambda setting: setting.__name__)
def test_output_is_as_described_and_a_dry_run_changes_nothing(setting, catalogue, tmp_path):
    faults = []
    with contextmanager(setting)(tmp_path) as place:
        for step in TOURS[setting]:
            try:
                take(step, place, catalogue[step.command]["dryRun"])
            except (AssertionError, KeyError) as fault:
                faults.append(f"bdk {step.line}: {fault!r}")
    assert not faults, "\n".join(faults)
