"""Bitbucket for bdk. The channel loads on first use, so that other commands pay nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk_bitbucket.channel import BitbucketChannel

__all__ = ["BitbucketChannel"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "BitbucketChannel":
            raise AttributeError(f"module 'bdk_bitbucket' has no attribute {name!r}")
        from bdk_bitbucket.channel import BitbucketChannel

        return BitbucketChannel
