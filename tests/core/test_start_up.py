"""What each kind of command may import, with every pack installed. Imports are nearly all of its starting time."""

import os
import subprocess
import sys

import pytest

from bdk.testing import ScriptedModel, run, serve, write_project

SHELL = {"bdk", "pluggy"}
COMMAND = SHELL | {"attr", "attrs", "cattrs", "cleo", "msgspec", "typing_extensions"}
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
TOOL = """
import os, time
from bdk import tool

if not os.path.exists(mark := __file__ + ".loaded"):
    time.sleep(0.5)
    open(mark, "w").close()

@tool
def today() -> str: ...
"""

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
        ("--help", SHELL, 130),
        ("sessions --url {url}", COMMAND | HTTPX, 510),
        ("run --message Hi --url {url}", COMMAND | HTTPX | {"platformdirs"}, 520),
        ("run --message Hi", COMMAND | AIOHTTP | {"platformdirs"}, 600),
    ],
)
def test_the_budget_of_imports(agent, tmp_path, line, libraries, most_modules):
    folder, env, url, _ = agent
    env = env | {"PYTHONPATH": str(write_project(tmp_path, {"sitecustomize.py": REPORT}))}
    done = run(*line.format(url=url).split(), cwd=folder, env=env)
    assert done.returncode == 0, done
    modules = set(done.stderr.partition("IMPORTED")[2].split()) - {"httpx._main", "cleo._utils"}  # Both are skipped.
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    assert {name for name in packages if not name.startswith(("bdk_", "_", "cython_"))} - libraries == set()
    assert {"importlib.metadata", "html.parser"}.isdisjoint(modules)
    assert 0 < len(modules) <= most_modules


def test_what_cleo_is_spared_still_works_for_a_pack_that_uses_it():
    code = (
        "from bdk.cli.imports import skip_unused; skip_unused()\n"
        "from cleo.exceptions import CleoCommandNotFoundError\n"
        "print(CleoCommandNotFoundError('gret', ['greet', 'other']))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "greet"


def test_what_httpx_is_spared_still_works_for_a_tool_that_uses_it():
    code = (
        "from bdk.cli.imports import skip_unused; skip_unused()\n"
        "import httpx, sys\n"
        "assert 'click' not in [module.__name__ for module in sys.modules.values()]\n"
        "httpx.main(['--help'])"
    )
    assert "--follow-redirects" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_turn_without_tls_reads_no_certificates(agent, tmp_path):
    folder, env, *_ = agent
    os.mkfifo(tmp_path / "roots.pem")  # Whoever opens it waits for good.
    done = run(
        "run", "--message", "Hi", cwd=folder, env=env | {"SSL_CERT_FILE": str(tmp_path / "roots.pem")}, timeout=40
    )
    assert "Hello." in done.stdout
