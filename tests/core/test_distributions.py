import shutil
from importlib import metadata

import pytest

from bdk import distributions
from bdk.testing import write_project


@pytest.fixture(params=["folder", "folder.zip", "legacy-1.0-py3.11.egg"])
def sites(request, tmp_path, monkeypatch):
    files = {
        "first/My.Pack-2.0+x.dist-info/METADATA": "Metadata-Version: 2.1\nName: My.Pack\nVersion: 2.0+x\n\nVersion:9",
        "first/My.Pack-2.0+x.dist-info/entry_points.txt": (
            "[console_scripts]\r\nx = y:z\r\n\r\n[bdk]\r\n# old = gone\r\na=pack.plugin\r\n\r\n"
            "  b = pack:Hooks.inner [extra]\r\n[bdk.other]\r\nc = no\r\n"
        ),
        "second/my_pack-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: my-pack\nVersion: 1.0\n",
        "second/my_pack-1.0.dist-info/entry_points.txt": "[bdk]\nshadowed = old\n",
        "second/develop.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: develop\nVersion: 1\n",
        "second/develop.egg-info/entry_points.txt": "#[bdk]\n[other]\nno = no\n [bdk] \nd = develop",
        "folder/packed-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: packed\nVersion: 1.0\n",
        "folder/packed-1.0.dist-info/entry_points.txt": "[bdk]\np = packed",
        "legacy-1.0-py3.11.egg/EGG-INFO/PKG-INFO": "Metadata-Version: 2.1\nName: legacy\nVersion: 1.0\n",
        "legacy-1.0-py3.11.egg/EGG-INFO/entry_points.txt": "[bdk]\nl = legacy",
    }
    write_project(tmp_path, files)
    shutil.make_archive(tmp_path / "folder", "zip", tmp_path / "folder")
    for name in (request.param, "missing", "second", "first"):
        monkeypatch.syspath_prepend(tmp_path / name)
    distributions._folders.cache_clear()
    yield
    distributions._folders.cache_clear()


@pytest.mark.parametrize("group", ["bdk", "console_scripts", "pytest11"])
def test_entry_points_are_those_that_the_standard_library_finds(sites, group):
    theirs = {
        (e.name, ":".join(filter(None, (e.module, e.attr))), e.dist.name) for e in metadata.entry_points(group=group)
    }
    assert {(e.name, e.value, e.dist.name) for e in distributions.entry_points(group)} == theirs != set()


def test_versions(sites):
    assert distributions.version("my-pack") == "2.0+x"
    assert distributions.version("develop") == "1"
    assert distributions.version("bdk-core") == metadata.version("bdk-core")
