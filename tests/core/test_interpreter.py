import re
import sys
import venv

import pytest

from bdk.errors import UnsupportedError
from bdk.interpreter import launch_for, project_folder
from bdk.testing import write_project


@pytest.fixture
def site(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    return next(tmp_path.glob(".venv/lib/*/site-packages"))


def test_without_a_venv_nothing_changes(bdk):
    assert bdk("whereami").json["prefix"] == sys.prefix


def test_the_projects_packages_come_before_bdks(bdk, tmp_path, site):
    write_project(site, {"yaml.py": ""})
    write_project(tmp_path, {"json.py": "raise SystemExit('the working folder is on the path')"})
    assert bdk("whereami").json == {
        "prefix": str(tmp_path / ".venv"),
        "yaml": str(site / "yaml.py"),
        "path": str(tmp_path / ".venv" / "bin"),
        "home": sys.executable,
    }


def test_a_projects_own_bdk_is_used(bdk, site):
    main = "import sys; print('its own', sys.argv[1:])"
    write_project(site, {"bdk_core-9.dist-info/METADATA": "", "bdk/__init__.py": "", "bdk/__main__.py": main})
    assert bdk("whereami", "--dir", ".").stdout == "its own ['whereami', '--dir', '.']\n"


def test_another_python_is_refused_and_diagnosed(bdk, tmp_path, site):
    config = tmp_path / ".venv" / "pyvenv.cfg"
    config.write_text(re.sub(r"version = .*", "version_info = 3.99.0", config.read_text()))
    done = bdk("whereami")
    assert done.returncode == 1
    assert "has Python 3.99" in done.stderr
    assert "has Python 3.99" in bdk("doctor").stdout


def test_a_venv_that_lost_its_python(tmp_path, site):
    (tmp_path / ".venv" / "bin" / "python").unlink()
    with pytest.raises(UnsupportedError, match="is missing"):
        launch_for(tmp_path)


def test_a_child_projects_venv(tmp_path):
    write_project(tmp_path, {"a/bot/instructions.md": "", "a/.venv/pyvenv.cfg": ""})
    assert project_folder(tmp_path) == tmp_path / "a"
    write_project(tmp_path, {"b/bot/instructions.md": ""})
    assert [project_folder(tmp_path, slug) for slug in (None, "a", "b")] == [tmp_path, tmp_path / "a", tmp_path]
