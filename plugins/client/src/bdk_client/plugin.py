from bdk.plugin import TargetSpec, hookimpl


@hookimpl
def bdk_targets() -> list[TargetSpec]:
    return [TargetSpec("url", "bdk_client.url_target:open_target", "bdk_client.url_target:OPTIONS", flag="url")]
