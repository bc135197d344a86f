import gc
import os
import pickle
import sys

import pytest

from bdk_runtime.loading.loader import builder_for, load_project
from tests.loading.projects import call, load_clean, tool_file, write


@pytest.mark.parametrize(
    ("statement", "expression"),
    [
        ("from lib.util import NAME", "NAME"),
        ("from lib import util", "util.NAME"),
        ("import lib.util", "lib.util.NAME"),
        ("import lib.util as u", "u.NAME"),
        ("from bot.lib.util import NAME", "NAME"),
        ("import bot.lib.util", "bot.lib.util.NAME"),
        ("from ..lib.util import NAME", "NAME"),
        ("from ._near import NAME", "NAME"),
    ],
)
async def test_two_projects_keep_their_own_modules(tmp_path, statement, expression):
    lazy = f'from bdk import tool\n@tool\ndef lazy():\n    "Lazy."\n    {statement}\n    return {expression}'
    files = {
        "bot/tools/eager.py": tool_file("eager", expression, statement),
        "bot/tools/lazy.py": lazy,
        "bot/tools/_near.py": "from lib.util import *",
    }
    projects = {
        name: load_clean(tmp_path / name / "same", {**files, "bot/lib/util.py": f"NAME = {name!r}"}) for name in "ab"
    }
    for name, project in projects.items():
        assert [await call(project, "eager"), await call(project, "lazy")] == [name, name]
    assert not {"lib", "bot"} & sys.modules.keys()


async def test_every_spelling_gives_one_module(tmp_path):
    imports = "from lib import state as a\nfrom bot.lib import state as b\nfrom ..lib import state as c"
    project = load_clean(tmp_path, {"bot/lib/state.py": "", "bot/tools/t.py": tool_file("t", "a is b is c", imports)})
    assert await call(project, "t") is True


async def test_agent_is_accepted_for_bot(tmp_path):
    files = {
        "bot/instructions.md": None,
        "agent/instructions.md": "Hi.",
        "agent/agent.py": "from bdk import Agent\nfrom agent.lib import N\nagent = Agent(max_steps=N)",
        "agent/lib/__init__.py": "N = 7",
    }
    assert load_clean(tmp_path, files).agent.max_steps == 7


async def test_classes_are_found_by_their_module(tmp_path):
    shapes = """
        from __future__ import annotations
        from dataclasses import dataclass
        from pydantic import BaseModel

        @dataclass
        class Point:
            x: int

        class Line(BaseModel):
            end: Point
    """
    source = tool_file("t", "Line(end={'x': 1})", "from lib.shapes import Line")
    line = await call(load_clean(tmp_path, {"bot/lib/shapes.py": shapes, "bot/tools/t.py": source}), "t")
    assert pickle.loads(pickle.dumps(line)) == line


async def test_a_reload_sees_an_edit_of_the_same_size_and_time(tmp_path):
    old = load_clean(tmp_path, {"bot/lib/n.py": "N = 1", "bot/tools/t.py": tool_file("t", "N", "from lib.n import N")})
    file = tmp_path / "bot/lib/n.py"
    stamp = file.stat().st_mtime_ns
    write(tmp_path, {"bot/lib/n.py": "N = 2", "bot/tools/new.py": tool_file("new")})
    os.utime(file, ns=(stamp, stamp))
    new = load_project(tmp_path)
    assert (await call(old, "t"), await call(new, "t"), await call(new, "new")) == (1, 2, 1)
    assert not list(tmp_path.rglob("__pycache__"))


async def test_a_dropped_load_frees_its_modules(tmp_path):
    project = load_clean(tmp_path, {"bot/tools/t.py": tool_file("t", "__name__")})
    name = await call(project, "t")
    load_project(tmp_path)
    assert name in sys.modules
    del project
    gc.collect()
    load_project(tmp_path)
    assert name not in sys.modules


async def test_a_pack_imports_further_files_beside_the_tools(tmp_path):
    files = {
        "bot/lib/state.py": "SEEN = []",
        "bot/tools/t.py": tool_file("t", "SEEN", "from lib.state import SEEN"),
        "evals/shared.py": "WORD = 'eval'",
        "evals/v1.0/my-case.eval.py": "from lib.state import SEEN\nfrom evals.shared import WORD\nSEEN.append(WORD)",
        "evals/broken.eval.py": "x = 1\n1 / 0",
    }
    project = load_clean(tmp_path, files)
    builder = builder_for(project)
    assert builder.import_file(tmp_path / "evals/v1.0/my-case.eval.py")
    assert await call(project, "t") == ["eval"]
    assert builder.import_file(tmp_path / "evals/broken.eval.py") is None
    assert [(error.file, error.line) for error in project.errors] == [("evals/broken.eval.py", 2)]
