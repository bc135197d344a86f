import re

import pytest

from tests.core.packs import install


def test_no_command_prints_help_and_fails(bdk):
    bare, asked = bdk(), bdk("help")
    assert (bare.returncode, asked.returncode) == (1, 0)
    assert bare.stdout == asked.stdout == bdk("-h").stdout
    assert re.search(r"chirp +Make noise\. Subcommands: auth, post\.", bare.stdout)
    assert bdk("chirp").stdout.startswith("Make noise.\n\nUsage: bdk chirp")


@pytest.mark.parametrize("words", [["--help"], ["chirp"], ["chirp", "help"], ["chirp", "--help"], ["help", "chirp"]])
def test_help_imports_nothing_heavy(bdk, words):
    done = bdk(*words, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "chirp" in done.stdout
    assert "pluggy" in imported
    assert not imported & {"cleo", "asyncio", "attr", "cattrs", "fastapi", "httpx", "aiohttp", "sample_commands"}
    assert not imported & {"email", "zipfile", "pathlib"}, "as importlib.metadata brings"


def test_a_commands_help(bdk):
    assert "Usage: bdk echo status <id>" in bdk("help", "echo", "status").stdout
    text = bdk("echo", "--bad", "--help").stdout
    for expected in ("The echo {command}.", "Braces {stay} as they <b>are</b>.", "--extra", "echo status"):
        assert expected in text
    assert "--dry-run" not in text
    assert bdk("echo", "help").stdout == text


def test_version(bdk):
    number = bdk("-V").stdout
    assert re.fullmatch(r"\d\S+\n", number)
    assert bdk("--version", "--json").json == {"name": "bdk", "version": number.strip()}


def test_the_longest_name_wins(bdk):
    status = bdk("echo", "status", "e1")
    assert (status.returncode, status.stdout) == (3, "status of e1\n")
    assert bdk("echo", "--", "status").stdout == "status\n"
    assert bdk("chirp", "auth", "login", "x", env={"SHELL_VERBOSITY": "x"}).stdout == "x\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ech"], "Unknown command 'ech'. Did you mean echo?"),
        (["ECHO"], "Unknown command 'ECHO'. Did you mean echo?"),
        (["chirp", "nope"], "Unknown command 'chirp nope'. See bdk chirp help."),
        (["echo", "--token", "t", "status", "e1"], "Write bdk echo status first"),
        (["chirp", "--json", "post"], "Options go after"),
        (["echo", "x", "-V"], "Unknown option -V"),
        (["echo", "--dry-run"], "no changes to preview"),
    ],
)
def test_usage_errors_exit_2_with_one_line(bdk, words, message):
    done = bdk(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_a_missing_pack_is_named(monkeypatch):
    from bdk import registry
    from bdk.cli.routing import unknown_command

    monkeypatch.setattr(registry, "installed", lambda: registry.Registry([]))
    assert "bdk-slack" in unknown_command("", "slack").message


def test_broken_and_clashing_packs_break_nothing_else(bdk, tmp_path):
    install(tmp_path / "site", "sample")
    install(tmp_path / "site", "broken", "raise SystemExit('no luck')")
    declare = "from bdk.plugin import *\n@hookimpl\ndef bdk_commands():\n    return "
    install(tmp_path / "site", "sloppy", declare + "[CommandSpec(None, 'x', 'y')]")
    env = install(
        tmp_path / "site", "rival", declare + "[CommandSpec('own', '', 'x:y'), CommandSpec('gone', '', 'x:y')]"
    )

    done = bdk("echo", "hi", env=env)
    assert (done.returncode, done.stdout, done.stderr.count("no luck")) == (0, "hi\n", 1)
    assert "'own' is claimed by the packs rival and sample" in bdk("own", env=env).stderr
    assert "Cannot load x:y" in bdk("gone", env=env).stderr

    listing = bdk("plugins", "--json", env=env)
    packs = {pack["name"]: pack for pack in listing.json["packs"]}
    assert listing.returncode == 1
    assert packs["broken"]["error"] == "SystemExit: no luck"
    assert "None" in packs["sloppy"]["error"]
    assert (packs["sample"]["version"], packs["sample"]["provides"]["options"]) == ("1.2", ["extra"])
    assert len(listing.json["clashes"]) == 1
