from bdk.plugin import (
    BackendSpec,
    CheckSpec,
    ServiceSpec,
    Setting,
    SlotSpec,
    TargetSpec,
    hookimpl,
)

STORE = Setting("BDK_STORE", "The URL of the store that `bdk serve` uses.", secret=True)
TEMPORAL = Setting("BDK_TEMPORAL", "Temporal's HOST:PORT, for `bdk serve`.")


@hookimpl
def bdk_targets() -> list[TargetSpec]:
    return [TargetSpec("ephemeral", "bdk_runtime.ephemeral:open_target", "bdk_runtime.ephemeral_options:OPTIONS")]


@hookimpl
def bdk_slots() -> list[SlotSpec]:
    return [
        SlotSpec("tools", "bdk_runtime.loading.slots:load_tools"),
        SlotSpec("hooks", "bdk_runtime.loading.slots:load_hooks"),
        SlotSpec("subagents", "bdk_runtime.loading.slots:load_subagents"),
        # Before extensions, whose schedules may post to them.
        SlotSpec("channels", "bdk_runtime.channels.slot:load_channels"),
        SlotSpec("extensions", "bdk_runtime.loading.extensions:load_extensions"),
        SlotSpec("skills", "bdk_runtime.skills:load_skills"),
        SlotSpec("sandbox", "bdk_runtime.workspace.slot:load_sandbox"),
        SlotSpec("schedules", "bdk_runtime.timers.slots:load_schedules"),
        SlotSpec("reminders", "bdk_runtime.timers.slots:load_reminders"),
    ]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [
        ServiceSpec("recovery", "bdk_runtime.recovery:service", leased=True),
        ServiceSpec("channels", "bdk_runtime.channels.service:service", leased=True, part="channels"),
        ServiceSpec("timers", "bdk_runtime.timers.service:service", leased=True),
        ServiceSpec("sandbox", "bdk_runtime.workspace.checks:guard_server", part="sandbox"),
    ]


@hookimpl
def bdk_checks() -> list[CheckSpec]:
    return [CheckSpec("sandbox", "bdk_runtime.workspace.checks:check_sandbox")]


@hookimpl
def bdk_backends() -> list[BackendSpec]:
    return [BackendSpec("sqlite", "store", "bdk_runtime.sqlite.store:open_store")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [Setting("BDK_MODEL", "The model of an agent that names none."), STORE, TEMPORAL]
