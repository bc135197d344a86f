"""GitHub for bdk. The channel loads on first use, so that other commands pay nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk_github.channel import GitHubChannel

__all__ = ["GitHubChannel"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "GitHubChannel":
            raise AttributeError(f"module 'bdk_github' has no attribute {name!r}")
        from bdk_github.channel import GitHubChannel

        return GitHubChannel
