import re
import tomllib

import pytest

from tests.packaging.workspace import MANIFESTS, NAMES, ROOT, VERSION

KIT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest.parent.name)
def test_our_names_are_pinned_to_a_version_that_no_index_accepts(manifest):
    project = tomllib.loads(manifest.read_text())["project"]
    assert "+" in VERSION
    assert (project["name"], project["version"]) == (f"bdk-{manifest.parent.name}", VERSION)
    extras = [requirement for extra in project.get("optional-dependencies", {}).values() for requirement in extra]
    for requirement in project["dependencies"] + extras:
        if ours := re.fullmatch(r"(bdk(?![a-z])[\w-]*)(?:\[.*\])?(.*)", requirement, re.IGNORECASE):
            assert ours[1] in NAMES
            assert ours[2] == f"=={VERSION}"


def test_the_kit_takes_every_member_from_the_workspace():
    assert KIT["project"]["version"] == VERSION
    assert all(KIT["tool"]["uv"]["sources"].get(name) == {"workspace": True} for name in NAMES)
