from bdk.plugin import ModelSpec, OptionsSpec, ServiceSpec, hookimpl


@hookimpl
def bdk_models() -> list[ModelSpec]:
    return [ModelSpec("acp", "bdk_acp.engine.model:CodingAgent")]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    return [OptionsSpec(f"acp-{command}", command, "bdk_acp.anonymous:OPTIONS") for command in ("serve", "dev")]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [ServiceSpec("acp-anonymous", "bdk_acp.anonymous:settle")]
