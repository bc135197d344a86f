import asyncio

import pytest

from bdk.errors import InvalidError, TooLargeError
from bdk.project import Project
from bdk_runtime.workspace.folders import Workspaces


@pytest.fixture
def workspaces(tmp_path):
    seed = tmp_path / "bot/sandbox/workspace/docs"
    seed.mkdir(parents=True)
    (seed / "guide.md").write_text("seed")
    (seed / "guide.md").chmod(0o555)
    return Workspaces(tmp_path / ".bdk", Project(name="a", root=tmp_path, folder=tmp_path / "bot"))


async def test_each_session_gets_its_own_writable_copy_of_the_seed(workspaces):
    await workspaces.add("one", {"docs/guide.md": "mine\r\n", "./a/b.txt": "é"})
    assert (workspaces.path("one") / "docs/guide.md").read_bytes() == b"mine\r\n"
    assert (workspaces.path("one") / "a/b.txt").read_text() == "é"
    assert (workspaces.path("two") / "docs/guide.md").read_text() == "seed"
    assert (workspaces.path("two") / "docs/guide.md").stat().st_mode & 0o777 == 0o755


async def test_first_uses_at_once_make_one_folder(workspaces):
    paths = await asyncio.gather(*(asyncio.to_thread(workspaces.path, "s") for _ in range(8)))
    assert list(paths[0].parent.iterdir()) == [paths[0]]


@pytest.mark.parametrize(
    "name", ["../x", "/x", "", ".", "a/", "a\0", "ok/x", "./ok", "x" * 256, "a/" * 70 + "b", "\ud800"]
)
async def test_a_bad_name_is_refused_before_anything_is_written(workspaces, tmp_path, name):
    with pytest.raises(InvalidError):
        await workspaces.add("s", {"ok": "", name: ""})
    assert not (tmp_path / ".bdk").exists()


@pytest.mark.parametrize(
    "files", [{str(n): "" for n in range(10_001)}, {"a": "é" * (2**24 + 1)}], ids=["count", "size"]
)
async def test_limits(workspaces, files):
    with pytest.raises(TooLargeError):
        await workspaces.add("s", files)


async def test_adding_does_not_follow_a_link_out(workspaces, tmp_path):
    (workspaces.path("s") / "out").symlink_to(tmp_path)
    with pytest.raises(InvalidError, match="Outside the workspace"):
        await workspaces.add("s", {"out/x": ""})
    assert not (tmp_path / "x").exists()


async def test_spilled_outputs_stay_apart(workspaces):
    paths = [await workspaces.spill("s", text) for text in ("one", "two")]
    assert [(workspaces.path("s") / path).read_text() for path in paths] == ["one", "two"]


async def test_removing_takes_deep_folders_and_spares_what_links_point_to(workspaces, tmp_path):
    folder = deep = workspaces.path("s")
    (folder / "out").symlink_to(tmp_path / "bot")
    for _ in range(1100):
        (deep := deep / "d").mkdir()
    await workspaces.remove("s")
    await workspaces.remove("never-used")
    assert not folder.exists()
    assert (tmp_path / "bot/sandbox/workspace/docs/guide.md").exists()


def test_a_session_id_is_not_a_path(workspaces):
    with pytest.raises(InvalidError):
        workspaces.path("../x")
