"""Holds one command line to the machine contract."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from jsonschema import Draft202012Validator

from bdk.cli.routing import route
from tests.catalogue.shell import bdk
from tests.catalogue.snapshots import changes, contents


@dataclass
class Step:
    line: str
    """What follows `bdk`. `{name}` is one of the place's values."""
    stdin: str = ""
    status: int = 0
    keep: dict = field(default_factory=dict)
    """Values for later steps, each a function of this one's data."""
    then: object = None
    """Given the place, waits for the work that the command left running."""
    rehearses: bool = False
    """Its own --dry-run runs a turn with the write tools stubbed, and so still stores a session."""

    @property
    def command(self):
        words = self.line.split()
        return route(words)[0] or words[0]


@dataclass
class Place:
    """Where steps run. `root` holds every file that they can reach, and `outside` reads the stand-ins' state."""

    root: Path
    cwd: Path
    env: dict
    values: dict = field(default_factory=dict)
    outside: object = dict

    def snapshot(self):
        return contents(self.root) | self.outside()

    def bdk(self, *args, stdin=""):
        return bdk(*args, cwd=self.cwd, env=self.env, stdin=stdin)


def closed(schema):
    """So that a field which is printed but not described fails too."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    rule = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return rule | {key: closed(value) for key, value in schema.items()}


def conform(document, schema):
    Draft202012Validator.check_schema(schema)
    strict = closed(schema)
    strict["properties"]["meta"] = schema["properties"]["meta"]  # A command may add to it.
    faults = [f"{fault.json_path}: {fault.message}" for fault in Draft202012Validator(strict).iter_errors(document)]
    assert not faults, f"The output is not what --describe says: {faults}"


def take(step, place, dry_run):
    """`dry_run` is what the catalogue says of the command."""
    words = [word.format(**place.values) for word in shlex.split(step.line)]
    described = place.bdk(*step.command.split(), "--describe", "--output", "json").json["description"]

    def attempt(*more):
        before = place.snapshot()
        done = place.bdk(*words, *(each for each in more if each not in words), "--output", "json", stdin=step.stdin)
        if step.then and done.returncode == 0 and not more:
            step.then(place)
        return done, changes(before, place.snapshot())

    done, changed = attempt("--dry-run")
    assert step.rehearses or not changed, f"--dry-run changed {changed}"
    assert (described["dryRun"] is not None) == (dry_run == "preview")
    verdict = _check_dry_run(done, described, dry_run)

    if described["run"]["outputSchema"] is None:
        assert described["run"]["reason"].endswith(".")
        assert described["run"]["lineSchema"] or step.command in ("acp", "mcp", "bitbucket mcp"), "Set `emits`."
        done, changed = attempt()
        assert (done.returncode, changed) == (2, []), done
        assert "no result for --output to wrap" in done.json["error"]["message"]
        return
    done, changed = attempt()
    assert (done.returncode, "data" in done.json) == (step.status, True), done
    conform(done.json, described["run"]["outputSchema"])
    place.values |= {name: pick(done.json["data"]) for name, pick in step.keep.items()}
    # Also proves that the snapshots see what each command changes.
    if verdict:
        assert bool(changed) == (verdict == "would-apply"), f"The verdict was {verdict}, and it changed {changed}"
    if {"limit", "all"} <= {option["name"] for option in described["options"]} and "limitReached" in done.json["meta"]:
        _check_listing(place, words, done.json)
    else:
        assert not _lists(step, described), "A listing needs --limit and --all, and has meta.limitReached."


def _check_dry_run(done, described, dry_run):
    """Returns the verdict that the real run must bear out."""
    if dry_run == "none":
        assert (done.returncode, "no changes to preview" in done.stderr) == (2, True), done
        return "no-op"
    if dry_run == "own":
        if done.returncode != 2:  # `session` takes it only with a message.
            conform(done.json, described["run"]["outputSchema"])
            assert done.returncode == 0, done
        return None
    assert done.returncode == 0, done
    conform(done.json, described["dryRun"]["outputSchema"])
    return done.json["preview"]["verdict"]


def _lists(step, described):
    return "--list" in step.line or (described["summary"].startswith("List ") and " or " not in described["summary"])


def _check_listing(place, words, document):
    first = place.bdk(*words, "--limit", "1", "--output", "json").json
    assert document["meta"]["limitReached"] is False
    assert _count(first["data"]) == 1, "Give the step something to list."
    assert first["meta"]["limitReached"] == (_count(document["data"]) > 1)


def _count(data):
    return len(data) if isinstance(data, list) else max(len(each) for each in data.values() if isinstance(each, list))
