"""Loads an agent again when its files change."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from bdk.errors import BdkError, describe
from bdk_runtime.loading.dotenv import ENV_FILES, has_env, load_env
from bdk_server.mount import AgentMount, load_valid

log = logging.getLogger("bdk.server")

_ROOT_FILES = (*ENV_FILES, "pyproject.toml")


@contextlib.asynccontextmanager
async def reloading(mounts: Sequence[AgentMount], *, owns_environment: bool) -> AsyncIterator[None]:
    stop = asyncio.Event()
    turn = asyncio.Lock()
    is_source = DefaultFilter()

    async def watch(folders: dict[Path, AgentMount], matters: Callable[[Change, Path], bool], recursive: bool) -> None:
        try:
            async for changes in awatch(*folders, watch_filter=None, recursive=recursive, stop_event=stop):
                for folder, mount in folders.items():
                    own = [(kind, Path(name)) for kind, name in changes if Path(name).is_relative_to(folder)]
                    state = mount.host.state_dir
                    if any(matters(kind, file.relative_to(folder)) for kind, file in own if state not in file.parents):
                        async with turn:
                            await _reload(mount, owns_environment)
        except Exception as error:
            log.error("Changes are no longer watched, so restart to apply them: %s", describe(error))

    # A project's root is not watched in depth, because of its .venv.
    code = {mount.host.project.folder.resolve(): mount for mount in mounts}
    roots = {mount.host.project.root: mount for mount in mounts}
    watchers = [
        asyncio.create_task(watch(folders, matters, recursive))
        for folders, matters, recursive in (
            (code, lambda kind, file: is_source(kind, str(file)), True),
            (roots, lambda _, file: file.name in _ROOT_FILES, False),
        )
        if folders
    ]
    try:
        yield
    finally:
        stop.set()
        await asyncio.gather(*watchers)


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
