import pytest

from bdk_runtime.skills import skill_content
from tests.loading.projects import call, load, load_clean, tool_file, write

DEFINITION = '''
    """Looks at builds."""
    from dataclasses import dataclass
    from bdk import Hosting
    from bdk.extensions import configured

    @dataclass
    class Settings:
        org: str
        lines: int = 200

    settings = configured(Settings)
    hosting = Hosting(egress_domains=[f"{settings.org}.example.com"])
'''


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    lazy = 'from bdk import tool\n@tool\ndef org():\n    "Org."\n    from lib.api import ORG\n    return ORG'
    files = {
        "bot/instructions.md": None,
        "acme_ci/__init__.py": "",
        "acme_ci/extension.py": DEFINITION,
        "acme_ci/instructions.md": "Call org first.",
        "acme_ci/lib/api.py": "from acme_ci.extension import settings\nORG = settings.org",
        "acme_ci/tools/org.py": lazy,
        "acme_ci/tools/lines.py": tool_file("lines", "settings.lines", "from ..extension import settings"),
        "acme_ci/skills/triage.md": "Triage a build.",
    }
    monkeypatch.syspath_prepend(write(tmp_path / "site", files))


def mount(arguments):
    return f"from bdk.extensions import Extension\nextension = Extension({arguments})"


async def test_a_folder(tmp_path):
    files = {
        "bot/lib/n.py": "N = 4",
        "bot/tools/count.py": tool_file("count", "0"),
        "bot/extensions/ci/tools/count.py": tool_file("count", "N", "from lib.n import N"),
        "bot/extensions/ci/skills/triage.md": "Triage a build.",
    }
    project = load_clean(tmp_path / "p", files)
    assert (await call(project, "count"), await call(project, "ci__count")) == (0, 4)
    assert await call(project, "load_skill", name="ci__triage") == "Triage a build."


async def test_a_package_mounted_twice(tmp_path):
    files = {
        "bot/lib/api.py": "ORG = 'the project'",
        "bot/extensions/a.py": mount("'acme_ci', config={'org': 'one'}"),
        "bot/extensions/b.py": mount("path='../site/acme_ci', config={'org': 'two', 'lines': 5}, disable=['org']"),
    }
    project = load_clean(tmp_path / "p", files)
    assert [await call(project, name) for name in ("a__org", "a__lines", "b__lines")] == ["one", 200, 5]
    assert skill_content(project, "b__triage").description == "Triage a build."
    assert "`a__`.\n\nCall org first." in project.instructions
    assert project.agent.hosting.egress_domains == ("one.example.com", "two.example.com")
    a, b = project.info().extensions
    assert (a.description, a.details["source"]) == ("Looks at builds.", "acme_ci")
    assert (b.details["tools"], b.details["skills"]) == (["b__lines"], ["b__triage"])


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("'acme_ci'", "missing required field `org`"),
        ("'acme_ci', config={'org': 1}", "Expected `str`"),
        ("'acme_ci', config={'org': 'a', 'line': 1}", "no setting 'line'"),
        ("'acme_ci', config={'org': 'a'}, disable=['line']", "Did you mean lines?"),
        ("'not_installed_here'", "uv add"),
        ("path='absent'", "no folder"),
        ("path='plain', config={'a': 1}", "takes no settings"),
        ("path='plain'", "has nothing to mount"),
        ("", "either"),
    ],
)
def test_a_wrong_mount(tmp_path, arguments, phrase):
    (error,) = load(tmp_path / "p", {"bot/extensions/ci.py": mount(arguments), "plain/README.md": ""}).errors
    assert error.file == "bot/extensions/ci.py"
    assert phrase in str(error)


def test_what_an_extension_cannot_hold(tmp_path):
    files = {"bot/extensions/ci/channels/c.py": "", "bot/extensions/ci/tools/t.py": tool_file("t" * 62)}
    warning, error = load(tmp_path / "p", files).diagnostics
    assert "channels/ is not loaded here" in warning.message
    assert "over 64 characters" in error.message
