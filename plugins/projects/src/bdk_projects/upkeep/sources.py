"""Where a distribution was installed from, as its installer recorded it in `direct_url.json`."""

import asyncio
import json
import os
from importlib.metadata import Distribution
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

from attrs import evolve, frozen

from bdk.errors import UnavailableError
from bdk.text import shorten
from bdk_projects.processes import output_of

_GIT_SECONDS = 30
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


@frozen
class Source:
    kind: Literal["git", "directory", "editable", "archive"]
    url: str
    revision: str | None = None
    """The branch, tag or commit that was asked for."""
    commit: str | None = None
    subdirectory: str | None = None

    @classmethod
    def of(cls, distribution: Distribution) -> "Source | None":
        """`None` for what was installed by name."""
        record = json.loads(distribution.read_text("direct_url.json") or "{}")
        folder = record.get("subdirectory")
        match record:
            case {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}}:
                return cls("git", url, record["vcs_info"].get("requested_revision"), commit, folder)
            case {"url": url, "dir_info": info}:
                return cls("editable" if info.get("editable") else "directory", url, subdirectory=folder)
            case {"url": url, "archive_info": _}:
                return cls("archive", url, subdirectory=folder)
        return None

    @property
    def path(self) -> Path:
        """Of a `file:` source."""
        return Path(url2pathname(urlsplit(self.url).path), self.subdirectory or "")

    @property
    def pinned(self) -> bool:
        return bool(self.revision and self.commit and len(self.revision) > 6 and self.commit.startswith(self.revision))

    def requirement(self, name: str) -> str:
        url = self.url
        if self.kind == "git":
            url = f"git+{url}" + (f"@{self.revision}" if self.revision else "")
        return f"{name} @ {url}" + (f"#subdirectory={self.subdirectory}" if self.subdirectory else "")

    def parent(self) -> "Source":
        """The repository's root, given the source of its `core/`."""
        if self.subdirectory or self.kind in ("git", "archive"):
            return evolve(self, subdirectory=None)
        return evolve(self, url=self.path.parent.as_uri())

    def member(self, folder: str) -> "Source":
        """A folder below this root."""
        if self.kind == "git":
            return evolve(self, subdirectory=folder)
        return evolve(self, url=(self.path / folder).as_uri(), subdirectory=None)

    async def latest_commit(self) -> str | None:
        """What the revision names now. It asks the repository and nobody else."""
        if self.kind != "git" or self.pinned:
            return self.commit
        name = self.revision or "HEAD"
        # A peeled tag comes first: the plain ref of an annotated one is not a commit.
        refs = [f"refs/tags/{name}^{{}}", f"refs/tags/{name}", f"refs/heads/{name}", name]
        try:
            async with asyncio.timeout(_GIT_SECONDS):
                # From the root, so that the settings of the repository that the user is in do not count.
                listing = await output_of(
                    ["git", "ls-remote", "--", self.url, *refs], cwd=Path(os.sep), env=os.environ | _NO_PROMPTS
                )
        except TimeoutError:
            raise UnavailableError(f"{self.url} did not answer in {_GIT_SECONDS} s. Try again later.") from None
        commits = {ref: commit for commit, ref in map(str.split, listing.splitlines())}
        if found := next((commits[ref] for ref in refs if ref in commits), None):
            return found
        raise UnavailableError(f"{self.url} no longer has '{shorten(name)}'. Install bdk again from another branch.")
