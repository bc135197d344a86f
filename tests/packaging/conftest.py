import shutil

import pytest

from tests.packaging.workspace import NAMES, ROOT, VERSION, activated, shell, write_decoy

SOURCE = "core plugins docs uvw uv.lock pyproject.toml hatch_build.py README.md LICENSE .gitignore"


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository of the checkout's present files, at a path with a space in it."""
    copy = tmp_path_factory.mktemp("source") / "my bdk"
    for name in shell(f"git ls-files -z -co --exclude-standard {SOURCE}", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm source"
    shell(commit, cwd=copy, GIT_CONFIG_GLOBAL="/dev/null")
    return copy


@pytest.fixture(scope="session")
def wheels(source, tmp_path_factory):
    """A folder with only `dist/` in it."""
    folder = tmp_path_factory.mktemp("wheels")
    shell("BDK_RELEASE=1 ./uvw build --all-packages --wheel", cwd=source)
    shutil.move(source / "dist", folder)
    return folder


@pytest.fixture(scope="session")
def locked(source):
    """Other people's packages at their locked versions, which uv has in its cache already."""
    path = source.parent / "locked.txt"
    shell(f"./uvw export --frozen --all-packages --no-dev --no-emit-workspace --no-hashes -o {path}", cwd=source)
    return path


@pytest.fixture(scope="session")
def locked_with_wheels(locked, wheels):
    """Also says where our own wheels are, so that no index is asked for their names."""
    path = wheels / "locked.txt"
    ours = [f"{wheel.name.split('-')[0]} @ {wheel.as_uri()}\n" for wheel in wheels.glob("dist/*.whl")]
    path.write_text(locked.read_text() + "".join(ours))
    return path


@pytest.fixture(scope="session")
def decoys(tmp_path_factory):
    """Each of our names as a stranger could publish it: at our public version, and at a later one."""
    folder = tmp_path_factory.mktemp("decoys")
    for name in ["bdk", "bdk-kit", *NAMES]:
        for version in (VERSION.partition("+")[0], "99.0"):
            write_decoy(folder, name, version)
    return folder


@pytest.fixture(scope="session")
def shared_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    shell("uv venv", cwd=folder)
    return folder / ".venv"


@pytest.fixture
def venv(shared_venv, locked):
    """Everything but bdk itself. Its path never changes, so neither does its bytecode."""
    shell(f"uv pip install --exact -r {locked} pip hatchling", cwd=shared_venv, **activated(shared_venv))
    return shared_venv


@pytest.fixture
def among_decoys(venv, decoys):
    """Settings under which pip and uv find nothing but the decoys."""
    pip = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": decoys, "PIP_NO_CACHE_DIR": 1, "PIP_CONFIG_FILE": "/dev/null"}
    # pip reads this one backwards. It saves setting up hatchling once for each pack.
    return activated(venv) | pip | {"PIP_NO_BUILD_ISOLATION": 0, "UV_FIND_LINKS": decoys}
