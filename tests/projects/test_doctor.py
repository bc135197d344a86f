import pytest

from bdk.private_files import write_private
from bdk.testing import run, write_project
from tests.core.packs import install


@pytest.fixture
def bdk(tmp_path_factory, tmp_path):
    sample = install(tmp_path_factory.mktemp("site"), "sample")
    return lambda *args, env=None: run(*args, cwd=tmp_path, env=sample | (env or {}))


def test_settings_show_their_source_and_no_secret(bdk):
    env = {"OLD_SAMPLE_TOKEN": "s3cret", "BDK_SAMPLE_URL": "https://me:s3cret@example.com/a?key=s3cret"}
    text, report = bdk("doctor", env=env), bdk("doctor", "--json", env=env)
    assert "s3cret" not in text.stdout + text.stderr + report.stdout
    settings = {each["name"]: (each["value"], each["source"]) for each in report.json["settings"]}
    assert settings["BDK_SAMPLE_TOKEN"] == (None, "environment, as OLD_SAMPLE_TOKEN")
    assert settings["BDK_SAMPLE_URL"] == ("https://***@example.com/a?***", "environment")
    assert text.returncode == 0


def test_problems(bdk, tmp_path):
    install(tmp_path / "site", "sample")
    env = install(tmp_path / "site", "broken", "import no_such_module")
    config = tmp_path / "config"
    write_private(config / "private.json", "{}")
    write_private(config / "exposed.json", "{}")
    config.chmod(0o755)
    (config / "exposed.json").chmod(0o644)
    env |= {"BDK_CONFIG_DIR": str(config), "BDK_SAMPLE_TOKEN": "a", "OLD_SAMPLE_TOKEN": "b", "BDK_SAMPEL_URL": "c"}
    done = bdk("doctor", env=env)
    assert done.returncode == 1
    for expected in ("no_such_module", "OLD_SAMPLE_TOKEN is not used", "Did you mean BDK_SAMPLE_URL?", "exposed.json"):
        assert expected in done.stdout
    assert "private.json" not in done.stdout


def test_a_project(bdk, tmp_path):
    files = {
        "bot/instructions.md": "Help.",
        "bot/tools/bad.py": "\nimport no_such_module\n",
        ".env": "\ufeffBDK_SAMPLE_TOKEN=s3cret\r\n\r\nBDK_MODEL=openai/a\r\nBDK_SAMPLE_URL=lost\r\n",
        ".env.local": "# Mine\n\nBDK_MODEL=openai/b\n",
    }
    write_project(tmp_path, files)
    done = bdk("doctor", "--json", env={"BDK_SAMPLE_URL": "real"})
    settings = {each["name"]: (each["value"], each["source"]) for each in done.json["settings"]}
    assert settings["BDK_SAMPLE_TOKEN"] == (None, ".env:1")
    assert settings["BDK_MODEL"] == ("openai/b", ".env.local:3")
    assert settings["BDK_SAMPLE_URL"] == ("real", "environment")
    assert settings["model"][0] == "openai/b"
    assert ("bot/tools/bad.py", 2) in [(each["file"], each["line"]) for each in done.json["problems"]]
    assert done.returncode == 1

    write_project(tmp_path, {".env": "A=1\nTOKEN='s3cret\n"})
    done = bdk("doctor")
    assert ".env:2" in done.stdout
    assert "s3cret" not in done.stdout + done.stderr
