import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.testing import run
from bdk_mcp import jsonc

URL = "http://127.0.0.1:3000/weather"
SAVED = (
    '\ufeff// mine\r\n{\r\n\t"inputs": ["a//b", ],\r\n'
    '\t"servers": { /* } */\r\n\t\t"old": {"url": "x"}, // keep\r\n\t},\r\n}'
)


def install(home, *options):
    return run("mcp", "install", "--url", URL, *options, env={"HOME": str(home), "CLAUDE_CONFIG_DIR": None})


def test_an_entry_is_added_once_with_its_token_out_of_the_arguments(tmp_path):
    file = tmp_path / ".cursor/mcp.json"
    assert "would-apply" in install(tmp_path, "--dry-run").stdout
    assert not file.exists()
    assert "credential" in install(tmp_path, "--bearer-token", "sesame").stderr
    entry = json.loads(file.read_text())["mcpServers"]["weather"]
    assert (entry["args"][-3:], entry["env"]) == (["mcp", "--url", URL], {"BDK_BEARER_TOKEN": "sesame"})
    assert file.stat().st_mode & 0o077 == 0
    assert install(tmp_path, "--bearer-token", "sesame", "--json").json["written"] is False


@pytest.mark.skipif(sys.platform != "linux", reason="the path differs")
def test_the_rest_of_the_file_stays_byte_for_byte(tmp_path):
    file = tmp_path / ".config/Code/User/mcp.json"
    file.parent.mkdir(parents=True)
    file.write_bytes(SAVED.encode())
    install(tmp_path, "--client", "vscode", "--remote", "--name", "w")
    text = file.read_bytes().decode()
    before, mark, after = SAVED.partition('"servers": {')
    assert text.startswith(before + mark)
    assert text.endswith(after)
    assert text.count("\n") == text.count("\r\n")
    assert jsonc.loads(text)["servers"]["w"] == {"type": "http", "url": f"{URL}/v1/mcp", "headers": {}}


def test_a_broken_file_is_left_alone(tmp_path):
    (tmp_path / ".claude.json").write_text('{"projects": ')
    done = install(tmp_path, "--client", "claude-code")
    assert (done.returncode, "Cannot read" in done.stderr) == (1, True)
    assert (tmp_path / ".claude.json").read_text() == '{"projects": '


keys = st.sampled_from(["s", "n", "//", '"}', "é"])
values = st.recursive(
    st.none() | st.text('/*,]}"\\\n ', max_size=5), lambda x: st.lists(x) | st.dictionaries(keys, x), max_leaves=4
)


@given(st.dictionaries(keys, st.dictionaries(keys, values)), values, st.sampled_from([None, 2, "\t"]))
def test_only_the_one_member_changes(document, value, indent):
    edited = jsonc.with_member(json.dumps(document, indent=indent), "s", "n", value)
    assert json.loads(edited) == document | {"s": document.get("s", {}) | {"n": value}}
