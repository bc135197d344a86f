import asyncio
import os
import random
import re
import threading
from contextlib import suppress

import pytest

from bdk.testing import call, write_project
from bdk_runtime.workspace import search
from bdk_runtime.workspace.confined import Confined
from bdk_runtime.workspace.editing import replace_text


@pytest.mark.parametrize("files", [{"bot/sandbox/workspace/notes/a.md": "one\ntwo\n"}])
async def test_a_turn_works_on_seeded_and_attached_files(bench):
    session_id = await bench.start(
        call("edit", path="notes/a.md", old_text="two", new_text="2"),
        call("write", path="out/c.txt", content="three"),
        call("read", path="/workspace/notes/a.md"),
        call("grep", pattern="^T", ignore_case=True),
        call("delete", path="b.txt"),
        call("ls"),
        workspace_files={"b.txt": "ten"},
    )
    assert await bench.outputs(session_id) == [
        "Replaced 1 occurrence in notes/a.md.",
        "Wrote 5 bytes to out/c.txt.",
        "1\tone\n2\t2",
        "b.txt:1:ten\nout/c.txt:1:three",
        "Deleted b.txt.",
        "notes/\nout/",
    ]
    assert await bench.ok("read", path="notes/a.md") == "1\tone\n2\ttwo"
    folder = bench.host.workspaces.path(session_id)
    await bench.host.target().delete(session_id)
    assert not folder.exists()


async def test_no_tool_leaves_the_workspace(bench, tmp_path):
    outside = write_project(tmp_path / "outside", {"secret": "hush"})
    (bench.folder / "absolute").symlink_to(outside)
    (bench.folder / "relative").symlink_to(os.path.relpath(outside, bench.folder))
    for folder in ("absolute", "relative", str(outside), os.path.relpath(outside, bench.folder), "/workspace/.."):
        path = f"{folder}/secret"
        for tool, arguments in {
            "read": {"path": path},
            "write": {"path": path, "content": "x"},
            "edit": {"path": path, "old_text": "hush", "new_text": "x"},
            "delete": {"path": path},
            "tag_artifact": {"path": path, "kind": "k", "title": "t"},
            "ls": {"path": folder},
            "glob": {"path": folder, "pattern": "*"},
            "grep": {"path": folder, "pattern": "h"},
        }.items():
            assert "Outside the workspace" in await bench.error(tool, **arguments)
    (bench.folder / "file").symlink_to(outside / "secret")
    assert "Outside" in await bench.error("write", path="file", content="x")
    assert await bench.ok("grep", pattern="hush") == "[No line matches.]"
    assert await bench.ok("glob", pattern="**") == "absolute\nfile\nrelative"
    await bench.ok("delete", path="absolute", recursive=True)
    assert [file.read_text() for file in outside.iterdir()] == ["hush"]


async def test_links_within_the_workspace_work(bench):
    write_project(bench.folder, {"a/real": "x"})
    (bench.folder / "a/near").symlink_to("../a/real")
    (bench.folder / "a/far").symlink_to("/workspace/a/near")
    (bench.folder / "loop").symlink_to("loop")
    await bench.ok("write", path="a/far", content="y")
    assert (bench.folder / "a/real").read_text() == "y"
    assert "symbolic links" in await bench.error("read", path="loop")


def test_swapping_a_folder_for_a_link_wins_no_race(tmp_path):
    write_project(tmp_path, {"in/real/file": "inside", "out/file": "outside"})
    root, seen, done = tmp_path / "in", set(), threading.Event()
    (root / "link").symlink_to(tmp_path / "out")

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                (root / name).rename(root / "door")
                (root / "door").rename(root / name)

    (swapper := threading.Thread(target=swap)).start()
    try:
        for _ in range(3000):
            with suppress(OSError), Confined(root).open("door/file") as file:
                seen.add(file.read())
    finally:
        done.set()
        swapper.join()
    assert seen <= {b"inside"}


async def test_odd_files_get_a_plain_answer(bench):
    os.mkfifo(bench.folder / "pipe")
    (bench.folder / "wide").write_text("text", "utf-16")
    (bench.folder / os.fsdecode(b"caf\xe9")).write_bytes(b"")
    with (bench.folder / "huge").open("wb") as file:
        file.truncate(2**36)
    assert await bench.error("read", path="pipe") == "pipe: Not a regular file."
    assert await bench.error("write", path="pipe", content="") == "pipe: Not a regular file."
    assert await bench.error("read", path=".") == ".: Is a folder."
    assert await bench.error("read", path="gone") == "gone: No such file or directory."
    assert "null" in await bench.error("read", path="a\0")
    assert "UTF-16" in await bench.error("read", path="wide")
    assert "binary" in await bench.error("read", path="huge")
    assert "16 MiB" in await bench.error("edit", path="huge", old_text="a", new_text="b")
    assert await bench.ok("grep", pattern=".") == "[No line matches.]"
    assert (await bench.ok("ls")).startswith("caf? (0 bytes)\n")


async def test_following_reads_notes_gives_the_whole_file(bench):
    lines = ["short", "é" * 70_000, "", *(f"line {number}" for number in range(5000)), "x" * (2**20 + 5), "last"]
    (bench.folder / "f").write_text("\ufeff" + "\r\n".join(lines))
    rebuilt, where = {}, {}
    while True:
        page = await bench.ok("read", path="f", **where)
        assert len(page) < 31_000
        for number, text in re.findall(r"^(\d+)\t(.*)", page, re.MULTILINE):
            rebuilt[number] = rebuilt.get(number, "") + text
        if not (where := {name: int(value) for name, value in re.findall(r"(offset|column)=(\d+)", page[-60:])}):
            break
    assert list(rebuilt.values()) == lines
    assert await bench.ok("read", path="f", offset=9999) == f"[The file ends at line {len(lines)}.]"


async def test_edit_keeps_every_other_byte_and_the_mode(bench):
    file = bench.folder / "f"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\nend\r\n")
    file.chmod(0o755)
    await bench.ok("edit", path="f", old_text="one\ntwo", new_text="1\n2\n3")
    assert file.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\r\ncaf\xe9\nend\r\n"
    assert file.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(("old", "message"), [("aa", "more than once"), ("z", "not in the file"), ("", "empty")])
async def test_edit_does_not_guess(bench, old, message):
    (bench.folder / "f").write_text("aaa")
    assert message in await bench.error("edit", path="f", old_text=old, new_text="b")
    assert (bench.folder / "f").read_text() == "aaa"


def test_edit_agrees_with_replace_for_both_line_endings():
    rng = random.Random(1)
    for _ in range(500):
        text = "\n" + "".join(rng.choices("aé\n", k=12))
        old = text[(start := rng.randrange(10)) : start + rng.randint(1, 3)]
        new = rng.choice(["", "x\n", "\ny\n"]) + "z"
        for ending in ("\n", "\r\n"):
            edited, count = replace_text(text.replace("\n", ending).encode(), old, new, True)
            assert (edited.decode(), count) == (text.replace(old, new).replace("\n", ending), text.count(old))


async def test_edits_at_once_all_land(bench):
    (bench.folder / "f").write_text("abcdefgh")
    await asyncio.gather(*(bench.ok("edit", path="f", old_text=old, new_text=old.upper()) for old in "abcdefgh"))
    assert (bench.folder / "f").read_text() == "ABCDEFGH"


async def test_delete_takes_a_full_folder_only_when_told(bench):
    write_project(bench.folder, {"a/b/c": ""})
    assert "not empty" in await bench.error("delete", path="a")
    await bench.error("delete", path="a/..", recursive=True)
    await bench.ok("delete", path="a/", recursive=True)
    assert await bench.ok("ls") == "[The folder is empty.]"


async def test_glob_and_grep(bench):
    write_project(bench.folder, {"a.py": "x\r\n", "src/b.py": "no\nx", "src/.c.md": "x", ".git/d.py": "x"})
    assert await bench.ok("glob", pattern="*.py") == "a.py"
    assert await bench.ok("glob", pattern="./**/*.{py,md}") == "a.py\nsrc/.c.md\nsrc/b.py"
    assert await bench.ok("glob", pattern="*.py", path="src") == "src/b.py"
    assert await bench.ok("grep", pattern="^x$", include="*.py") == "a.py:1:x\nsrc/b.py:2:x"
    assert await bench.ok("grep", pattern="x", path="src/b.py") == "src/b.py:2:x"
    assert "not a valid regular expression" in await bench.error("grep", pattern="(")
    (bench.folder / "big").write_text("y" * 5000 + "needle\n" + "yes\n" * 50_000)
    assert await bench.ok("grep", pattern="needle") == f"big:1:[from column 4901] {'y' * 100}needle…"
    many = await bench.ok("grep", pattern="yes")
    assert len(many) < 31_000
    assert many.endswith("[There is more. Narrow the path or the pattern.]")


async def test_a_catastrophic_pattern_ends(bench, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0.2)
    write_project(bench.folder, {"a" * 200: "a" * 100 + "!"})
    assert "took too long" in await bench.error("grep", pattern=r"^(a|aa)+\1$")
    assert "a" * 200 not in (await bench.call("glob", pattern="*a" * 30 + "*[b-c]*")).result
    assert "repeats too much" in await bench.error("grep", pattern="((a{999}){999}){999}")
    assert "cannot be used" in await bench.error("glob", pattern="{1..99999999}")
