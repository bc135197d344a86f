"""GitHub for bdk. The channel loads on first use, so that other commands pay nothing."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk_github.channel import GitHubChannel as GitHubChannel
else:
    __all__, __getattr__ = exports(__name__, {".channel": "GitHubChannel"})
