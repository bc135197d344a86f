"""Every hook, command, option and variable is in the manual. A failure says what to add, and where."""

import io
import re

import pytest

from bdk import hookspecs, registry
from bdk.cli.console import Console
from bdk.cli.options import GLOBAL
from bdk.cli.parsing import build
from bdk.plugin import CommandSpec, ModelSpec, Setting
from tests.manual import DOCS, ROOT

PAGES = {file.relative_to(DOCS).as_posix(): file.read_text("utf-8") for file in sorted(DOCS.rglob("*.md"))}
INSTALLED = registry.installed()


def mentions(text, name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None


def names_command(text, name):
    """In full, or by its last words in code on a page that has its first."""
    words = name.split()
    halves = [(" ".join(["bdk", *words[:cut]]), " ".join(words[cut:])) for cut in range(len(words))]
    return mentions(text, f"bdk {name}") or any(
        mentions(text, head) and mentions(text, f"`{tail}") for head, tail in halves
    )


def command_gaps(spec, pages):
    own = [page for page, text in pages.items() if names_command(text, spec.name)]
    if not own:
        return [f"Write `bdk {spec.name}` on a page in docs/: {spec.summary}"]
    command = build(spec, Console(io.BytesIO()))
    gaps = []
    for option in command.definition.options:
        # What a target or another pack adds to many commands is explained once, on that pack's page.
        places = own if option in command.options and option not in GLOBAL else list(pages)
        if not any(mentions(pages[page], f"--{option.name}") for page in places):
            where = f"a page that names `bdk {spec.name}` ({', '.join(own)})"
            gaps.append(f"Write `--{option.name}` on {where}: {option.description}")
    return gaps


def require_none(gaps):
    if gaps:
        pytest.fail("The manual lacks these:\n" + "\n".join(gaps), pytrace=False)


def test_commands_and_options():
    assert [pack.error for pack in INSTALLED.packs if pack.error] == []
    require_none([gap for spec in INSTALLED.declared(CommandSpec).values() for gap in command_gaps(spec, PAGES)])


def test_hooks_and_their_declarations():
    assert {name for name in vars(hookspecs) if name.startswith("bdk_")} == set(registry.HOOKS.values())
    rows = [f"| `{hook}` | `{kind.__name__}({', '.join(kind._fields)})` |" for kind, hook in registry.HOOKS.items()]
    require_none([f"docs/hooks.md needs a row that starts: {row}" for row in rows if row not in PAGES["hooks.md"]])


def test_variables():
    wanted = {spec.key: "A model's key." for spec in INSTALLED.declared(ModelSpec).values() if spec.key}
    for source in (ROOT / "core/src", *ROOT.glob("plugins/*/src")):
        for file in source.rglob("*.py"):
            # Also those that are read without being declared.
            read = re.findall(r'(?:environ\.get\(|environ\[|getenv\(|Setting\(\s*)"(BDK_\w+)"', file.read_text("utf-8"))
            wanted |= dict.fromkeys(read, f"It is read in {file.relative_to(ROOT)}.")
    for claims in INSTALLED.declared(Setting).claims.values():
        for pack, setting in claims:
            wanted |= dict.fromkeys((setting.name, *setting.aliases), f"{setting.description} (the pack {pack})")
    manual = "\n".join(PAGES.values())
    require_none(
        [f"Write `{name}` on a page in docs/: {why}" for name, why in wanted.items() if not mentions(manual, name)]
    )


def test_a_gap_is_found():
    spec = INSTALLED.declared(CommandSpec)["install-skills"]
    assert command_gaps(spec, {"a.md": "bdk install-skills-x"})[0].startswith("Write `bdk install-skills`")
    [gap] = command_gaps(spec, {page: text.replace("--force", "--forceful") for page, text in PAGES.items()})
    assert gap.startswith("Write `--force` on a page that names `bdk install-skills`")
