import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bdk import bundled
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


# Needed though never imported: zoneinfo and uvicorn look for these, and packs give targets and routes through hooks.
UNIMPORTED = {
    "runtime": {"tzdata"},
    "server": {"httptools", "websockets"},
    "sessions": {"bdk-client"},
    "hosting": {"bdk-sessions"},
}
# These need no declaration where they are imported only for an author's own types.
THE_AUTHORS = {"pydantic"}
providers = cache(packages_distributions)


def imported_packages(folder):
    for file in folder.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def distributions_of(package):
    if re.fullmatch(r"bdk(_\w+)?", package):
        return {"bdk-core" if package == "bdk" else canonicalize_name(package)}
    return set(map(canonicalize_name, providers().get(package, [package])))


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest.parent.name)
def test_dependencies_are_what_the_source_imports_also_inside_functions(manifest):
    project = tomllib.loads(manifest.read_text())["project"]
    groups = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
    declared = {canonicalize_name(Requirement(each).name) for group in groups for each in group}
    packages = set(imported_packages(manifest.parent)) - sys.stdlib_module_names
    assert [name for name in packages - THE_AUTHORS if not distributions_of(name) & {*declared, project["name"]}] == []
    assert declared.difference(*map(distributions_of, packages)) == UNIMPORTED.get(manifest.parent.name, set())


@pytest.mark.parametrize("manifest", sorted(ROOT.glob("plugins/*/pyproject.toml")), ids=lambda file: file.parent.name)
def test_the_core_knows_which_packs_each_needs(manifest):
    names = (Requirement(each).name for each in tomllib.loads(manifest.read_text())["project"]["dependencies"])
    needs = {name.removeprefix("bdk-") for name in names if name in NAMES} - {"core"}
    assert bundled.with_needs([manifest.parent.name]) - {manifest.parent.name} == bundled.with_needs(needs)
