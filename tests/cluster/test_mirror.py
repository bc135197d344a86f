"""Random changes to a workspace on one machine after another."""

import os
import random
import shutil

import pytest

from bdk_runtime.sqlite.store import open_store
from bdk_runtime.workspace.mirror import Mirror

NAMES = ["a", "a b", "é", os.fsdecode(b"\xff"), "%41"]


def contents(folder):
    def of(path):
        if path.is_symlink():
            return path.readlink()
        return None if path.is_dir() else (path.read_bytes(), path.stat().st_mode)

    paths = (folder / root / name for root, folders, files in os.walk(folder) for name in folders + files)
    return {path.relative_to(folder): of(path) for path in paths}


def change(dice, folder, outside):
    path = dice.choice([folder, *sorted(folder / path for path, held in contents(folder).items() if held is None)])
    path /= dice.choice(NAMES)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    match dice.choice(["file", "file", "folder", "folder", "link", "nothing"]):
        case "file":
            path.write_bytes(dice.randbytes(dice.randint(0, 9)))
            path.chmod(dice.choice([0o600, 0o755]))
        case "folder":
            path.mkdir()
        case "link":
            path.symlink_to(outside)


@pytest.mark.parametrize("seed", range(3))
async def test_every_machine_finds_what_the_last_one_left(tmp_path, seed):
    dice, outside, expected = random.Random(seed), tmp_path / "outside", {}
    outside.mkdir()
    (outside / "a").write_text("kept")
    before = contents(outside)
    async with open_store(f"sqlite://{tmp_path / 'state'}") as store:
        for _ in range(40):
            machine = tmp_path / dice.choice("xyz")
            folder = machine / "workspaces" / "ses"
            async with Mirror(store, machine).synced(folder):
                folder.mkdir(parents=True, exist_ok=True)
                assert contents(folder) == expected
                for _ in range(dice.randint(1, 4)):
                    change(dice, folder, outside)
                expected = contents(folder)
    assert contents(outside) == before
