"""Fetches a release and builds its environment."""

import asyncio
import base64
import os
import re
import shutil
import sys
from pathlib import Path

from attrs import evolve

from bdk.errors import BdkError, UnsupportedError
from bdk_hosting.plane.config import Config
from bdk_hosting.plane.journal import Journal
from bdk_hosting.plane.records import Release
from bdk_hosting.running import sandbox
from bdk_hosting.running.folders import Folders, remove
from bdk_hosting.running.policy import Policy, endpoints_of
from bdk_hosting.running.wheels import write_wheels

FETCH_SECONDS = 300
INSTALL_SECONDS = 900
MAX_BUILDS = 4

_PYPI = ("https://pypi.org", "https://files.pythonhosted.org")
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_FETCH = (
    'git init -q --template= && git fetch -q --depth 1 -- "$0" "$1" && git checkout -q FETCH_HEAD && git rev-parse HEAD'
)
# $0 is the project's folder. The arguments keep bdk itself out of what a lock file asks for.
# After a lock file that is up to date, pyproject.toml adds nothing.
_INSTALL = """
cd "$0" 2>/dev/null || { echo "The repository has no folder $0. Check --path."; exit 1; }
if [ -f uv.lock ]; then
    uv export --quiet --frozen --no-default-groups --no-emit-project "$@" --output-file "$WORK/locked.txt" &&
    uv pip install --quiet --no-deps --requirements "$WORK/locked.txt"
fi &&
if [ -f pyproject.toml ]; then
    uv pip install --quiet --overrides "$WORK/overrides.txt" --requirements pyproject.toml
fi &&
uv pip install --quiet --no-config --no-index --no-deps --requirements "$WORK/overrides.txt"
"""


class Builder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._programs = [_program("git"), _program("uv")]
        self._wheels = write_wheels(config.state_root / "wheels")
        self._slots = asyncio.Semaphore(MAX_BUILDS)

    async def build(self, release: Release, login: str | None, folders: Folders, journal: Journal) -> str:
        """Returns the commit. `login` is `user:password` for the repository."""
        async with self._slots:
            home = folders.release(release.id)
            await asyncio.to_thread(remove, home)  # Left by a control plane that was killed in mid-build.
            for folder in (folders.source(release), folders.venv(release.id), home / "work", folders.cache):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = os.pathsep.join([*(str(program.parent) for program in self._programs), "/usr/local/bin", os.defpath])
            job = sandbox.Job(
                command=[],
                cwd=folders.source(release),
                env={"PATH": path, "HOME": str(home / "work"), "GIT_TERMINAL_PROMPT": "0"},
                writable=[folders.source(release), folders.venv(release.id), home / "work", folders.cache],
                read_only=[*self._programs, self._config.state_root / "wheels"],
                output=journal.printed,
                report=journal.warn,
                redacted=journal.redacted,
            )
            journal.note(f"Fetching {release.ref} from {release.repo}.")
            commit = await self._fetch(job, release, login, journal)
            journal.note(f"Building the environment of {commit[:12]}.")
            await self._install(job, release, folders, journal)
            return commit

    async def _fetch(self, job: sandbox.Job, release: Release, login: str | None, journal: Journal) -> str:
        """The only step that has the credential, and none of the repository's code runs in it."""
        env = {**job.env, "GIT_ALLOW_PROTOCOL": "https"}
        if login:
            encoded = base64.b64encode(login.encode()).decode()
            journal.hide(encoded, login.partition(":")[2])
            env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"http.{release.repo}.extraHeader"}
            env |= {"GIT_CONFIG_VALUE_0": f"Authorization: Basic {encoded}"}
        command = ["sh", "-c", _FETCH, release.repo, release.ref]
        # Any member names the host, so it may be private only if the members are on this machine anyway.
        host = endpoints_of(release.repo)
        trusted = host if self._config.local_only else frozenset()
        policy = Policy(endpoints=host, trusted=trusted, private_networks=self._config.private_networks)
        fetch = evolve(job, command=command, env=env, policy=policy, output=lambda _: None)
        try:
            return (await sandbox.run(fetch, self._config, what="Fetching", seconds=FETCH_SECONDS))[-1]
        except BdkError as error:
            if "could not read Username" in error.message or "Authentication failed" in error.message:
                remedy = "Store a token that can read it with: bdk account set-git HOST"
                raise BdkError(f"{release.repo} refused the fetch, or does not exist. {remedy}") from None
            if "couldn't find remote ref" in error.message:
                raise BdkError(f"{release.repo} has no {release.ref}. Push it, or give a commit's full id.") from None
            raise

    async def _install(self, job: sandbox.Job, release: Release, folders: Folders, journal: Journal) -> None:
        venv, work = folders.venv(release.id), Path(job.env["HOME"])
        settings = {name: os.environ[name] for name in _INDEX_VARIABLES if name in os.environ}
        indexes = re.findall(r"https?://\S+", " ".join(settings.values()))
        journal.hide(*re.findall(r"://(?:[^\s/:@]*:)?([^\s/@]+)@", " ".join(indexes)))
        env = {**job.env, **settings, "WORK": str(work), "VIRTUAL_ENV": str(venv), "UV_CACHE_DIR": str(folders.cache)}
        env |= {"UV_PYTHON": str(sandbox.PYTHON), "UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "copy"}
        # Without the cache, which the code of earlier builds could write to.
        create = ["uv", "venv", "--quiet", "--no-config", "--no-project", "--no-cache", "--allow-existing", str(venv)]
        await sandbox.run(evolve(job, command=create, env=env), self._config, what="uv venv", seconds=60)

        # Written before any of the repository's code has run, so these paths are still what they seem.
        packages = venv / "lib" / f"python{sys.version_info.major}.{sys.version_info.minor}" / "site-packages"
        (packages / "zz_borrowed.pth").write_text("".join(f"{folder}\n" for folder in sandbox.SITES))
        (work / "overrides.txt").write_text("".join(f"{name} @ {at.as_uri()}\n" for name, at in self._wheels.items()))

        env |= {"UV_PYTHON": str(venv / "bin" / "python"), "UV_COMPILE_BYTECODE": "1"}
        command = ["sh", "-c", _INSTALL, f"./{release.path}", *(f"--no-emit-package={name}" for name in self._wheels)]
        policy = Policy(
            domains=tuple(release.allow_domains),
            trusted=endpoints_of(*_PYPI, *indexes),
            private_networks=self._config.private_networks,
        )
        install = evolve(job, command=command, env=env, policy=policy)
        await sandbox.run(install, self._config, what="Installing the dependencies", seconds=INSTALL_SECONDS)


def _program(name: str) -> Path:
    if not (found := shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)):
        raise UnsupportedError(f"The control plane builds with {name}, which is not on the PATH. Install it.")
    return Path(found).resolve()
