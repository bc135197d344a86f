from bdk.plugin import ChannelSpec, hookimpl


@hookimpl
def bdk_channels() -> list[ChannelSpec]:
    return [ChannelSpec("custom", "bdk_channels.custom:CustomChannel")]
