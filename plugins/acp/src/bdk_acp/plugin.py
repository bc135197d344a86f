from bdk.plugin import (
    CheckSpec,
    CommandSpec,
    ModelSpec,
    OptionsSpec,
    RouterSpec,
    ServiceSpec,
    Setting,
    TargetSpec,
    hookimpl,
)

AGENT_COMMAND = Setting("BDK_BRIDGE_AGENT", "The default for bdk bridge --agent.")
TOKEN_SECONDS = Setting("BDK_BRIDGE_TOKEN_SECONDS", "How long a control plane's bridge tokens last.", default="600")


@hookimpl
def bdk_models() -> list[ModelSpec]:
    return [ModelSpec("acp", "bdk_acp.engine.model:CodingAgent")]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    return [OptionsSpec(f"acp-{command}", command, "bdk_acp.anonymous:OPTIONS") for command in ("serve", "dev")]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [ServiceSpec("acp-anonymous", "bdk_acp.anonymous:settle")]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("acp", "Serve an agent to an editor over ACP.", "bdk_acp.command:ServeEditor"),
        CommandSpec("bridge", "Connect this machine to the control plane.", "bdk_acp.bridge.commands:RunBridge"),
        CommandSpec("bridges", "List your bridges.", "bdk_acp.bridge.commands:ListBridges"),
    ]


@hookimpl
def bdk_targets() -> list[TargetSpec]:
    return [TargetSpec("bridge", "bdk_acp.bridge.target:open_target", "bdk_acp.bridge.target:OPTIONS", flag="bridge")]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [RouterSpec("bridges", "bdk_acp.bridge.routes:router", "control-plane", public=True)]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [AGENT_COMMAND, TOKEN_SECONDS]


@hookimpl
def bdk_checks() -> list[CheckSpec]:
    return [CheckSpec("acp", "bdk_acp.checks:check")]
