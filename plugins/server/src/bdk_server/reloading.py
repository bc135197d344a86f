"""Loads an agent again when its files change."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from bdk.errors import BdkError, describe
from bdk.project import Project
from bdk_runtime.loading.dotenv import ENV_FILES, has_env, load_env
from bdk_server.mount import AgentMount, load_valid

log = logging.getLogger("bdk.server")

_ROOT_FILES = (*ENV_FILES, "pyproject.toml")
_Folders = Callable[[Project], list[Path]]


@contextlib.asynccontextmanager
async def reloading(mounts: Sequence[AgentMount], *, owns_environment: bool) -> AsyncIterator[None]:
    stop = asyncio.Event()
    turn = asyncio.Lock()
    is_source = DefaultFilter()

    async def watch(folders_of: _Folders, matters: Callable[[Change, Path], bool], recursive: bool) -> None:
        def wanted() -> list[tuple[Path, AgentMount]]:
            return [(folder, mount) for mount in mounts for folder in folders_of(mount.host.project)]

        try:
            while not stop.is_set() and (watched := wanted()):
                async for changes in awatch(*dict(watched), watch_filter=None, recursive=recursive, stop_event=stop):
                    files = [(kind, Path(name)) for kind, name in changes]
                    changed = {
                        id(mount): mount
                        for folder, mount in watched
                        for kind, file in files
                        if file.is_relative_to(folder)
                        and mount.host.state_dir not in file.parents
                        and matters(kind, file.relative_to(folder))
                    }
                    for mount in changed.values():
                        async with turn:
                            await _reload(mount, owns_environment)
                    if wanted() != watched:
                        break
        except Exception as error:
            log.error("Changes are no longer watched, so restart to apply them: %s", describe(error))

    # A project's root is not watched in depth, because of its .venv.
    watchers = [
        asyncio.create_task(watch(_code_folders, lambda kind, file: is_source(kind, str(file)), recursive=True)),
        asyncio.create_task(watch(lambda each: [each.root], lambda _, file: file.name in _ROOT_FILES, recursive=False)),
    ]
    try:
        yield
    finally:
        stop.set()
        await asyncio.gather(*watchers)


def _code_folders(project: Project) -> list[Path]:
    """`bot/`, and the extensions that lie elsewhere."""
    own = project.folder.resolve()
    mounted = {each.folder.resolve() for member in project.family() for each in member.values("extensions").values()}
    apart = (folder for folder in mounted if not (folder.is_relative_to(own) or own.is_relative_to(folder)))
    return [own, *sorted(filter(Path.is_dir, apart))]


async def _reload(mount: AgentMount, owns_environment: bool) -> None:
    root = mount.host.project.root
    with mount.ring.current():
        try:
            if owns_environment:
                load_env(root)
            elif has_env(root):
                log.warning("The new .env needs a process of its own. Restart the server to apply it.")
            await mount.replace_project(load_valid(root))
        except Exception as error:
            mount.reload_error = describe(error)
            trace = None if isinstance(error, BdkError) else error
            log.error("%s\nThe last version that loaded is still served.", mount.reload_error, exc_info=trace)
        else:
            mount.reload_error = None
            log.info("Reloaded.")
