"""The daily check for a newer bdk. A command only reads a small file: a detached process asks the source."""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from bdk.settings import config_dir
from bdk_projects.settings import NO_UPDATE_CHECK

_DAY = 86_400


def notice() -> str | None:
    """What the last check found, once. If that was a day ago, this starts the next."""
    switches = (NO_UPDATE_CHECK.name, *NO_UPDATE_CHECK.aliases)
    if any(os.environ.get(name, "").strip() not in ("", "0") for name in switches):
        return None
    state = _read()
    with suppress(OSError):
        if state.get("behind"):
            _write({"checkedAt": state["checkedAt"]})
            if state["behind"] == _installed_commit():
                return "A newer bdk is available. Run bdk update."
        elif abs(time.time() - state.get("checkedAt", 0)) >= _DAY:
            # First, so that neither a failure nor an unwritable folder leads to a check at every command.
            _write({"checkedAt": time.time()})
            _start_check()
    return None


def _check() -> None:
    import asyncio

    from bdk_projects.upkeep.installation import Installation

    source = Installation.detect().source
    if source and asyncio.run(source.latest_commit()) != source.commit:
        _write({"checkedAt": time.time(), "behind": source.commit})


def _start_check() -> None:
    from subprocess import DEVNULL, Popen

    from bdk.interpreter import launch_for

    argv, env = launch_for(None, module=__name__)
    Popen(argv, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)


def _installed_commit() -> str | None:
    from bdk_projects.upkeep.installation import Installation

    source = Installation.detect().source
    return source.commit if source else None


def _file() -> Path:
    """Each copy of bdk has its own."""
    return config_dir() / f"update-check-{zlib.crc32(os.fsencode(__file__)):08x}.json"


def _read() -> dict[str, Any]:
    with suppress(OSError, ValueError):
        state = json.loads(_file().read_bytes())
        if isinstance(state, dict) and isinstance(state.get("checkedAt"), int | float):
            return state
    return {}


def _write(state: dict[str, Any]) -> None:
    from bdk.private_files import write_private

    write_private(_file(), json.dumps(state))


if __name__ == "__main__":
    _check()
