import pytest

from bdk.testing import write_project
from bdk_runtime.loading.loader import load_project

IMPORTS = "from bdk.channels import *\nfrom bdk_channels import *\n"
CHANNEL = IMPORTS + "channel = CustomChannel()\n"


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("a", "x = 1", "defines no channel"),
        ("http", CHANNEL, "cannot be a channel's id"),
        ("a", IMPORTS + "channel = CustomChannel(auth='token')", "auth must be"),
        ("a", IMPORTS + "channel = CustomChannel(auth=Bearer('s3cret-value'))", "name of an environment variable"),
        ("a", IMPORTS + "channel = CustomChannel(caps=Caps(per_day=0))", "per_day"),
        ("a", CHANNEL + "@channel.on_post\ndef f(): ...", "needs a path"),
        ("a", CHANNEL + "@channel.on_post('review')\ndef f(): ...", "starts with /"),
        ("a", CHANNEL + "@channel.route('FETCH', '/')\ndef f(): ...", "method must be"),
        ("a", CHANNEL + "@channel.on_post('/{id}')\ndef f(): ...", "needs a parameter"),
        ("a", CHANNEL + "@channel.on_post('/')\n@channel.on_post('/')\ndef f(): ...", "already has POST /"),
        ("a", CHANNEL + "class T: ...\n@channel.on_post('/')\ndef f(body: T): ...", "T has no JSON form"),
        ("a", CHANNEL + "@channel.on_reply\ndef f(text): ...", "(part, ctx)"),
    ],
)
def test_mistakes_are_diagnostics(tmp_path, name, code, message):
    write_project(tmp_path, {"bot/instructions.md": "Help.", f"bot/channels/{name}.py": code})
    [error] = load_project(tmp_path).errors
    assert message in error.message
    assert error.file == f"bot/channels/{name}.py"
    assert "s3cret" not in str(error)


def test_a_missing_secret_is_a_warning_and_routes_are_described(tmp_path):
    code = IMPORTS + "channel = CustomChannel(auth=Bearer('UNSET_TOKEN'))\n@channel.on_post('/')\ndef f(body: int): ..."
    project = load_project(write_project(tmp_path, {"bot/instructions.md": "Help.", "bot/channels/a.py": code}))
    [warning] = project.diagnostics
    details = project.info().channels[0].details
    assert (warning.severity, "UNSET_TOKEN" in warning.message) == ("warning", True)
    assert (details["webhook"], details["routes"][0]["bodySchema"]) == (True, {"type": "integer"})
