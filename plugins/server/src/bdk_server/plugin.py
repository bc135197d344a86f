from bdk.plugin import CommandSpec, RouterSpec, ServiceSpec, Setting, hookimpl

BEARER_TOKEN = Setting("BDK_BEARER_TOKEN", "A server's bearer token.", secret=True)


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("serve", "Serve agents over HTTP.", "bdk_server.commands:Serve"),
        CommandSpec("dev", "Serve agents locally, and reload them on a change.", "bdk_server.commands:Dev"),
    ]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [
        RouterSpec("health", "bdk_server.status_routes:agent_health", public=True),
        RouterSpec("logs", "bdk_server.status_routes:logs"),
        RouterSpec("openapi", "bdk_server.openapi:router"),
        RouterSpec("channels", "bdk_server.channel_routes:router", public=True, part="channels"),
        RouterSpec("timers", "bdk_server.timer_routes:router"),
        RouterSpec("server-health", "bdk_server.status_routes:server_health", scope="server", public=True),
        RouterSpec("agents", "bdk_server.status_routes:agents", scope="server"),
    ]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [ServiceSpec("telemetry", "bdk_server.telemetry:service")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [BEARER_TOKEN]
