"""GitLab for bdk. The channel loads on first use, so that other commands pay nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk_gitlab.channel import GitLabChannel

__all__ = ["GitLabChannel"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "GitLabChannel":
            raise AttributeError(f"module 'bdk_gitlab' has no attribute {name!r}")
        from bdk_gitlab.channel import GitLabChannel

        return GitLabChannel
