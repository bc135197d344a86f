"""Checks a commit out into a folder, and pushes that folder's changes.

The repository itself is a temporary one outside the workspace. So the folder never holds a token, and nothing that a
model or a pull request writes there can become git's configuration or a hook.
"""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bdk.errors import BdkError, InvalidError, UnsupportedError
from bdk.processes import capture
from bdk.text import shorten
from bdk_scm.model import GitRemote

_INHERITED = re.compile(r"PATH|TMPDIR|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH)|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)
_SETTINGS = {"core.symlinks": "false", "http.followRedirects": "false", "gc.auto": "0", "maintenance.auto": "false"}


async def push_changes(
    source: GitRemote, parent: str, folder: Path, target: GitRemote, *, branch: str, message: str, author: str
) -> str:
    """Commit `folder` on top of `parent`, push that to `branch` without force, and return the commit."""
    await asyncio.to_thread(_require_plain, folder)
    async with fetched(source, parent, folder) as git:
        try:
            await git.run("check-ref-format", f"refs/heads/{branch}")
        except BdkError:
            raise InvalidError(f"'{branch}' cannot be a branch's name.") from None
        await git.run("read-tree", "FETCH_HEAD")
        await git.run("add", "--all")
        tree = await git.run("write-tree")
        if tree == await git.run("rev-parse", "FETCH_HEAD^{tree}"):
            raise InvalidError(f"Nothing in {folder.name}/ has changed, so there is nothing to push.")
        identity = {"user.name": author, "user.email": "bdk@noreply.invalid"}
        (git.home / "message").write_bytes(message.encode())
        commit = await git.run("commit-tree", tree, "-p", "FETCH_HEAD", "-F", "message", settings=identity)
        await git.run("push", "--quiet", "--", target.url, f"{commit}:refs/heads/{branch}", settings=_access(target))
        return commit


def _empty(folder: Path) -> None:
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()


def _require_plain(folder: Path) -> None:
    if folder.is_symlink() or not folder.is_dir():
        raise InvalidError(f"{folder.name}/ is no longer the folder that was checked out.")
    # git would run with the configuration of a nested repository.
    for parent, folders, files in os.walk(folder):
        if Path(parent) != folder and ".git" in (name.lower() for name in (*folders, *files)):
            raise InvalidError(f"{Path(parent).relative_to(folder.parent)} holds a .git. Remove it, and push again.")


def _access(remote: GitRemote) -> dict[str, str]:
    return {"http.extraHeader": f"Authorization: {remote.authorization}"} if remote.authorization else {}


class Git:
    def __init__(self, home: Path, work_tree: Path) -> None:
        self.home, self._work_tree = home, work_tree
        self._env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)} | {
            "GIT_DIR": str(home),
            "GIT_WORK_TREE": str(work_tree),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "http:https",
        }

    async def commit(self) -> str:
        """The one that was fetched."""
        return await self.run("rev-parse", "FETCH_HEAD^{commit}")

    async def check_out(self) -> None:
        """Replace the folder with that commit's files. Links become plain files."""
        await asyncio.to_thread(_empty, self._work_tree)
        await self.run("read-tree", "--reset", "-u", "FETCH_HEAD")

    async def run(self, *args: str, settings: dict[str, str] | None = None) -> str:
        """Settings go through the environment, which unlike arguments is hidden from other users."""
        chosen = _SETTINGS | (settings or {})
        env = self._env | {"GIT_CONFIG_COUNT": str(len(chosen))}
        for index, (key, value) in enumerate(chosen.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        try:
            status, output, problems = await capture(["git", *args], env=env, cwd=self.home, group=True)
        except FileNotFoundError:
            raise UnsupportedError("git is not installed where this agent runs. Install git 2.31 or later.") from None
        if status:
            raise BdkError(f"git {args[0]} failed: {shorten(problems, 500)}")
        return output.strip()


@asynccontextmanager
async def fetched(remote: GitRemote, ref: str, work_tree: Path) -> AsyncIterator[Git]:
    with tempfile.TemporaryDirectory(prefix="bdk-git-") as home:
        git = Git(Path(home), work_tree)
        await git.run("init", "--quiet", "--template=")
        # Files keep their stored bytes, or a push could change the line endings of some that nobody touched.
        Path(home, "info").mkdir()
        Path(home, "info", "attributes").write_text("* -text -eol -ident -filter -working-tree-encoding\n")
        options = "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"
        await git.run("fetch", *options, "--", remote.url, ref, settings=_access(remote))
        yield git
