from bdk.plugin import Setting, TargetSpec, hookimpl

BEARER_TOKEN = Setting("BDK_BEARER_TOKEN", "A server's bearer token.", secret=True)


@hookimpl
def bdk_targets() -> list[TargetSpec]:
    return [TargetSpec("url", "bdk_client.url_target:open_target", "bdk_client.url_target:OPTIONS", flag="url")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [BEARER_TOKEN]
