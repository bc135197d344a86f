from bdk.plugin import RouterSpec, hookimpl


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [
        RouterSpec("sessions", "bdk_sessions.routes.sessions:router"),
        RouterSpec("discovery", "bdk_sessions.routes.discovery:router"),
    ]
