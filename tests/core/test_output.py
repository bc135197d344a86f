import json

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bdk.cli.output import encode
from bdk.text import printable

MARKUP = ["<b>x</b>", "<info>", "</>", "<div>x</div>", "\\<", "<fg=nope>", "{x}", "é😀"]


def test_text_is_never_markup(bdk):
    assert bdk("echo", *MARKUP, env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}).stdout.splitlines() == MARKUP
    assert bdk("echo", "\x1b[2J").stdout == "\\u001b[2J\n"
    assert bdk("echo", *MARKUP, "--extra", "\x1b\udcff", "--json").json == {
        "allWords": MARKUP,
        "message": [],
        "extra": "\x1b\udcff",
    }


@given(st.text() | st.text("\0\r\n\x1b\x85\u202e\u2028 a\\:"))
def test_documents_keep_any_text(text):
    assert json.loads(printable(encode([text], "json"))) == [text]
    assert yaml.safe_load(printable(encode([text], "yaml"))) == [text]


def test_only_the_result_reaches_stdout(bdk):
    done = bdk("echo", "--noisy", "--json")
    assert done.json["message"] == []
    assert done.stderr.splitlines() == ["stray print", "stray child", "a note", "warning: a warning"]


def test_quiet_verbose_and_jsonl(bdk):
    quiet = bdk("echo", "x", "--noisy", "--quiet")
    assert quiet.stdout == "x\n"
    assert "a note" not in quiet.stderr
    assert "a warning" in quiet.stderr
    lines = bdk("echo", "--noisy", "--verbose", "--log-format", "jsonl").stderr.splitlines()[2:]
    logged = [(entry["level"], entry["message"]) for entry in map(json.loads, lines)]
    assert logged == [("info", "a note"), ("warning", "a warning"), ("debug", "a detail")]


def test_a_commands_own_options_win(bdk):
    done = bdk("own", "--verbose", "--dry-run", "--output", "file.txt")
    assert done.json == {"verbose": True, "dry-run": True, "output": "file.txt"}


def test_listings(bdk):
    envelope = yaml.safe_load(bdk("numbers", "--output", "yaml").stdout)
    assert (envelope["data"], envelope["meta"]["limitReached"]) == ([0, 1, 2], True)
    assert bdk("numbers", "--limit", "5", "--output", "json").json["meta"]["limitReached"] is False
    assert bdk("numbers", "--all", "--text").stdout == "0 1 2 3 4\n"
    assert bdk("numbers", "--all", "--limit", "1").returncode == 2


@pytest.mark.parametrize(
    ("words", "kind", "status"),
    [
        (["raise", "group"], "not_found", 1),
        (["raise", "bug"], "internal", 1),
        (["raise", "pipe"], "permanent", 1),
        (["raise", "--bad"], "validation", 2),
        (["nope"], "validation", 2),
        (["flood"], "validation", 2),
    ],
)
def test_a_failure_has_an_envelope(bdk, words, kind, status):
    done = bdk(*words, "--output", "json")
    assert set(done.json) == {"error", "meta"}
    assert (done.json["error"]["kind"], done.json["error"]["exitCode"], done.returncode) == (kind, status, status)
    assert done.stderr.count("\n") == 1


def test_errors_are_raw_and_tracebacks_are_asked_for(bdk):
    assert bdk("raise", "expected").stderr == "error: No <b>thing</b>\\u001b[2J.\n"
    assert "Traceback" in bdk("raise", "bug", "--verbose").stderr


def test_dry_run_changes_nothing(bdk, tmp_path):
    (tmp_path / "old").touch()
    assert bdk("touch", "old", "new", "--dry-run").stdout == "no-op        Create old\nwould-apply  Create new\n"
    failing = bdk("touch", "new", "no/such", "--dry-run", "--output", "json")
    assert (failing.returncode, failing.json["preview"]["verdict"]) == (1, "would-fail")
    assert (failing.json["preview"]["tier"], failing.json["error"]["message"]) == ("predicted", "No such folder.")
    refused = bdk("touch", "locked", "--dry-run", "--output", "json").json
    assert (refused["preview"]["verdict"], refused["error"]["kind"]) == ("would-fail", "conflict")
    schema = bdk("touch", "--describe", "--output", "json").json["description"]["dryRun"]["outputSchema"]
    jsonschema.validate(refused, schema)
    assert [file.name for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("words", [["shape"], ["plugins"], ["doctor"], ["completions", "fish"]])
def test_output_fits_its_description(bdk, words):
    schema = bdk(words[0], "--describe", "--output", "json").json["description"]["run"]["outputSchema"]
    envelope = bdk(*words, "--output", "json").json
    assert "data" in envelope
    jsonschema.validate(envelope, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(envelope | {"data": {}}, schema)


def test_describe(bdk):
    assert "allWords  array of string" in bdk("echo", "--describe").stdout
    assert bdk("numbers", "--describe", "--json").json["run"]["outputSchema"]["type"] == "array"
    run = bdk("flood", "--describe", "--json").json["run"]
    line = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    assert run == {"outputSchema": None, "reason": "It prints a line for each number.", "lineSchema": line}
    assert "each line is object:\n  n  integer" in bdk("flood", "--describe").stdout


def test_the_catalogue_builds_every_installed_command(bdk):
    entries = {entry["name"]: entry for entry in bdk("--describe", "--json").json["commands"]}
    assert [entries[name]["dryRun"] for name in ("touch", "own", "echo")] == ["preview", "own", "none"]
    assert [entry for entry in entries.values() if entry["error"]] == []
    group = bdk("chirp", "--describe", "--json").json["commands"]
    assert [entry["name"] for entry in group] == ["chirp auth login", "chirp post"]
