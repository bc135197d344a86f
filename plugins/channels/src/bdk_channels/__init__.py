"""Custom channels. Names load on first use, so that loading the pack imports nothing."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk_channels.auth import Bearer as Bearer
    from bdk_channels.auth import Hmac as Hmac
    from bdk_channels.auth import Public as Public
    from bdk_channels.auth import ServerAuth as ServerAuth
    from bdk_channels.custom import CustomChannel as CustomChannel

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(__name__, {".auth": "Bearer Hmac Public ServerAuth", ".custom": "CustomChannel"})
