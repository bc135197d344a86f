from bdk.plugin import BackendSpec, CommandSpec, GroupSpec, OptionsSpec, Setting, hookimpl

TEMPORAL_NAMESPACE = Setting("BDK_TEMPORAL_NAMESPACE", "The Temporal namespace.", default="default")
TEMPORAL_API_KEY = Setting("BDK_TEMPORAL_API_KEY", "Temporal's API key. It turns TLS on.", secret=True)
TEMPORAL_TLS = Setting("BDK_TEMPORAL_TLS", "Reach Temporal over TLS.")


@hookimpl
def bdk_backends() -> list[BackendSpec]:
    stores = [
        BackendSpec(name, "store", "bdk_cluster.postgres.store:open_store") for name in ("postgresql", "postgres")
    ]
    return [*stores, BackendSpec("temporal", "dispatcher", "bdk_cluster.temporal.dispatcher:open_dispatcher")]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    return [OptionsSpec("cluster", "serve", "bdk_cluster.options:OPTIONS")]


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [GroupSpec("state", "Back up or move an agent's state.")]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("state copy", "Copy SQLite state into PostgreSQL.", "bdk_cluster.commands:Copy"),
        CommandSpec("state backup", "Copy SQLite state to a folder, even while in use.", "bdk_cluster.commands:Backup"),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [TEMPORAL_NAMESPACE, TEMPORAL_API_KEY, TEMPORAL_TLS]
