"""What each kind of command may import, with every pack installed. Imports are nearly all of its starting time."""

import sys

import pytest

from bdk.testing import ScriptedModel, run, serve, write_project

SHELL = {"bdk", "pluggy"}
COMMAND = SHELL | {"attr", "attrs", "cattrs", "cleo", "msgspec", "rapidfuzz", "typing_extensions"}
HTTPX = {"httpx", "httpcore", "h11", "anyio", "sniffio", "idna", "certifi"}
AIOHTTP = {
    "backports",
    "aiohttp",
    "aiohappyeyeballs",
    "aiosignal",
    "frozenlist",
    "idna",
    "multidict",
    "propcache",
    "yarl",
}
TOOL = "from bdk import tool\nopen(__file__ + '.loaded', 'w').close()\n@tool\ndef today() -> str: ..."

REPORT = """
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print("IMPORTED", *set(sys.modules) - before, file=sys.stderr))
"""


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("agent"), {"bot/instructions.md": "Hi.", "bot/tools/t.py": TOOL})
    with ScriptedModel(lambda request: "Hello.").serve() as model, serve(folder, env=model.env) as server:
        yield folder, model.env, server.url, (folder / "bot/tools/t.py.loaded").exists()


def test_a_server_has_loaded_its_agent_when_it_says_that_it_listens(agent):
    assert agent[-1]


@pytest.mark.parametrize(
    ("line", "libraries", "most_modules"),
    [
        ("--help", SHELL, 140),
        ("sessions --url {url}", COMMAND | HTTPX, 560),
        ("run --message Hi --url {url}", COMMAND | HTTPX | {"platformdirs"}, 580),
        ("run --message Hi", COMMAND | AIOHTTP | {"platformdirs"}, 650),
    ],
)
def test_the_budget_of_imports(agent, tmp_path, line, libraries, most_modules):
    folder, env, url, _ = agent
    env = env | {"PYTHONPATH": str(write_project(tmp_path, {"sitecustomize.py": REPORT}))}
    done = run(*line.format(url=url).split(), cwd=folder, env=env)
    assert done.returncode == 0, done
    modules = done.stderr.partition("IMPORTED")[2].split()
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    assert {name for name in packages if not name.startswith(("bdk_", "_", "cython_"))} - libraries == set()
    assert "importlib.metadata" not in modules
    assert 0 < len(modules) <= most_modules
