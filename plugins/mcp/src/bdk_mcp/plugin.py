from bdk.plugin import CommandSpec, OptionsSpec, RouterSpec, ServiceSpec, SlotSpec, hookimpl


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("mcp", "Serve a running agent to an MCP client over stdio.", "bdk_mcp.commands.proxy:Proxy"),
        CommandSpec("mcp install", "Add an agent to an MCP client's settings.", "bdk_mcp.commands.install:Install"),
        CommandSpec("mcp oauth", "Authorize an MCP connection in the browser.", "bdk_mcp.commands.oauth:Authorize"),
    ]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    return [OptionsSpec(f"mcp {name}", name, "bdk_mcp.options:SERVER_OPTIONS") for name in ("serve", "dev")]


@hookimpl
def bdk_slots() -> list[SlotSpec]:
    return [
        SlotSpec("mcp-connections", "bdk_mcp.connections.slots:load_for_model"),
        SlotSpec("host-connections", "bdk_mcp.connections.slots:load_for_host"),
    ]


@hookimpl
def bdk_routers() -> list[RouterSpec]:
    return [RouterSpec("mcp", "bdk_mcp.routes:router")]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [ServiceSpec("mcp", "bdk_mcp.connections.service:service")]
