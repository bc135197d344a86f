import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.cli.console import Console
from bdk.cli.parsing import CommandLine, build
from bdk.errors import UsageError
from bdk.plugin import CommandSpec


def parse(*tokens, kind="Echo"):
    spec = CommandSpec("sample", "", f"tests.core.sample.sample_commands:{kind}")
    command = build(spec, Console(io.BytesIO()))
    CommandLine(command.definition, tokens).bind(command)
    return command


@pytest.mark.parametrize("value", ["- item", "-5", "-abc", "-", "-Very good", "-hello", "-quick", "-h", "--nope", ""])
@pytest.mark.parametrize("flag", ["--message", "-m"])
def test_a_value_may_start_with_a_dash(flag, value):
    assert parse(flag, value, "word").values["message"] == [value]


@given(st.lists(st.text() | st.sampled_from(["", "--", "--json", "-V", "="])), st.lists(st.text()))
def test_any_text_survives_in_order(messages, words):
    command = parse(*(f"--message={message}" for message in messages), "--", *words)
    assert (command.option("message"), command.argument("words")) == (messages, words)


@given(st.lists(st.sampled_from(["--message", "-m", "--token", "--json", "--json=", "-", "--", "", "x", "-hm", "--="])))
def test_any_line_binds_or_is_a_usage_error(tokens):
    try:
        command = parse(*tokens)
    except UsageError:
        return
    assert None not in command.option("message")


def test_dashed_positionals():
    assert parse("-5", "-", "--", "-V", "--help").argument("words") == ["-5", "-", "-V", "--help"]


@pytest.mark.parametrize(
    ("kind", "tokens", "message"),
    [
        ("Echo", ["--mess", "x"], "Unknown option --mess. Did you mean --message?"),
        ("Echo", ["--tokn=secret"], r"Unknown option --tokn\. Did you mean --token\?$"),
        ("Echo", ["x", "-V"], "Unknown option -V"),
        ("Echo", ["x", "-n"], "Unknown option -n"),
        ("Echo", ["-q"], "Unknown option -q. --help lists"),
        ("Echo", ["-hello"], "Unknown option -hello"),
        ("Echo", ["--no-ansi"], "Unknown option --no-ansi"),
        ("Echo", ["--message"], "--message needs a value"),
        ("Echo", ["--message", "--json"], "--message needs a value"),
        ("Echo", ["--json=yes"], "--json takes no value"),
        ("Echo", ["--token", "a", "--token=b"], "--token was given twice"),
        ("Status", [], "Missing the argument <id>"),
        ("Status", ["a", "b"], "Unexpected argument 'b'"),
        ("Numbers", ["a"], "Unexpected argument 'a'"),
    ],
)
def test_usage_errors(kind, tokens, message):
    with pytest.raises(UsageError, match=message):
        parse(*tokens, kind=kind)


def test_typed_readers(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert parse("--token", "12").int_option("token") == 12
    assert parse().int_option("token", 7) == 7
    assert parse("--token=~/x").path_option("token") == tmp_path / "x"
    assert parse("--token", '{"a": [1]}').json_option("token") == {"a": [1]}
    assert parse("--token", "B").choice_option("token", ["a", "b"]) == "b"


@pytest.mark.parametrize(
    ("reader", "value"),
    [
        *[("int_option", value) for value in ("0", "-1", "1.5", "", "9" * 5000)],
        *[("json_option", value) for value in ("{", "NaN", "[" * 100_000)],
        ("path_option", ""),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_value_names_its_option(reader, value):
    with pytest.raises(UsageError, match="--token"):
        getattr(parse("--token", value), reader)("token")
