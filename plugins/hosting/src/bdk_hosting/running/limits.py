"""How much of the machine one sandbox may take.

Without a cgroup, which takes privileges, Linux limits memory only for each process apart. So the sum is measured.
"""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from attrs import frozen

CHECK_SECONDS = 1
_SETTLE_SECONDS = 0.2
_TMPFS = ("tmp", "dev")
_NUMBER = re.compile(r"\n(Threads|Rss\w+|Pss_\w+|VmSwap|SwapPss):\s+(\d+)")


@frozen
class Limits:
    memory_mib: int = 2048
    processes: int = 1024
    """With their threads."""

    def excess(self, root: Path) -> str | None:
        """What the sandbox with this root folder has too much of. It raises `OSError` once the sandbox is gone."""
        statuses = {each: _numbers(each / "status") for each in (root / "proc").iterdir() if each.name.isdigit()}
        if sum(each.get("Threads", 0) for each in statuses.values()) > self.processes:
            return f"It had over {self.processes} processes and threads. The operator can raise --max-processes."
        files = sum(shutil.disk_usage(root / name).used for name in _TMPFS)
        allowed = self.memory_mib * 2**20
        if _memory(list(statuses.values()), files) > allowed:
            # Until a new child starts its program, all of its parent's memory shows as its own too.
            time.sleep(_SETTLE_SECONDS)
            # Those count a page once for each process that shares it. These divide it, and take far longer to get.
            # The status is read again, and last: a process that has ended since must not count with its old one.
            shares = [_numbers(folder / "smaps_rollup") | _numbers(folder / "status") for folder in statuses]
            if _memory(shares, files) > allowed:
                return f"It used over {self.memory_mib} MiB of memory. The operator can raise --max-memory."
        return None


def _memory(processes: list[dict[str, int]], files: int) -> int:
    def total(share: str, whole: str) -> int:
        return 1024 * sum(each.get(share, each.get(whole, 0)) for each in processes)

    # Shared memory is mostly those same files.
    return total("Pss_Anon", "RssAnon") + total("SwapPss", "VmSwap") + max(total("Pss_Shmem", "RssShmem"), files)


def _numbers(file: Path) -> dict[str, int]:
    with suppress(OSError):  # The process has ended.
        found = _NUMBER.findall(file.read_bytes().decode("latin-1"))
        return {name: int(number) for name, number in found}
    return {}
