"""What the git checkout around a project says about where it is pushed."""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import frozen


@frozen(kw_only=True)
class Checkout:
    root: Path
    repo: str | None
    """The remote as an HTTPS URL, if it has such a form."""
    ref: str | None
    is_dirty: bool
    is_ahead: bool


def find_checkout(folder: Path) -> Checkout | None:
    def git(*args: str) -> str:
        try:
            done = subprocess.run(["git", "-C", str(folder), *args], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return ""
        return done.stdout.decode(errors="replace").strip()

    if not (root := git("rev-parse", "--show-toplevel")):
        return None
    branch = git("symbolic-ref", "--quiet", "--short", "HEAD")
    remote = (branch and git("config", f"branch.{branch}.remote")) or "origin"
    url = git("remote", "get-url", "--", remote)
    return Checkout(
        root=Path(root).resolve(),
        repo=as_https(url),
        ref=branch or git("rev-parse", "--verify", "HEAD") or None,
        is_dirty=bool(git("status", "--porcelain", "--", ".")),
        # There is no count for a branch that was never pushed.
        is_ahead=bool(url and branch) and git("rev-list", "--count", f"{remote}/{branch}..HEAD") != "0",
    )


def as_https(remote: str) -> str | None:
    """Without any login that the remote holds, which is the user's own."""
    if remote.startswith("https://"):
        return split_login(remote)[0]
    ssh = re.fullmatch(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)", remote)
    found = ssh or re.fullmatch(r"(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)", remote)
    return f"https://{found[1]}/{found[2]}" if found else None


def split_login(url: str) -> tuple[str, str | None]:
    """The URL without its `user:password`, and that."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url, None
    login, _, host = parts.netloc.rpartition("@")
    if not login:
        return url, None
    return parts._replace(netloc=host).geturl(), unquote(login if ":" in login else f"{login}:")


def same_repo(one: str, other: str) -> bool:
    return len({url.lower().rstrip("/").removesuffix(".git") for url in (one, other)}) == 1
