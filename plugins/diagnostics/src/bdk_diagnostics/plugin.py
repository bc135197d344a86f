from bdk.plugin import CommandSpec, GroupSpec, OptionsSpec, SeamSpec, ServiceSpec, SlotSpec, hookimpl


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [
        GroupSpec("hosts", "Find, choose and stop local servers."),
        GroupSpec("host", "Look inside a running server."),
    ]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("hosts list", "List the workspace's running servers.", "bdk_diagnostics.commands:ListHosts"),
        CommandSpec("hosts current", "Show the server that commands will use.", "bdk_diagnostics.commands:Current"),
        CommandSpec("hosts select", "Choose the workspace's server.", "bdk_diagnostics.commands:Select"),
        CommandSpec("hosts refresh", "Check each server again, and list them.", "bdk_diagnostics.commands:ListHosts"),
        CommandSpec("hosts versions", "Show what each server runs on.", "bdk_diagnostics.commands:Versions"),
        CommandSpec("hosts clean", "Remove what dead servers left behind.", "bdk_diagnostics.removal:Clean"),
        CommandSpec("hosts kill", "Stop running servers.", "bdk_diagnostics.removal:Kill"),
        CommandSpec("host run", "Run a command inside a running server.", "bdk_diagnostics.commands:Run"),
    ]


@hookimpl
def bdk_options() -> list[OptionsSpec]:
    servers = [OptionsSpec(f"diagnostics {name}", name, "bdk_diagnostics.options:SERVER") for name in ("serve", "dev")]
    return [*servers, OptionsSpec("diagnostics mcp", "mcp", "bdk_diagnostics.options:MCP")]


@hookimpl
def bdk_services() -> list[ServiceSpec]:
    return [ServiceSpec("diagnostics", "bdk_diagnostics.inside:service", scope="server")]


@hookimpl
def bdk_slots() -> list[SlotSpec]:
    return [SlotSpec("operations", "bdk_diagnostics.definition:load_operations")]


@hookimpl
def bdk_seams() -> list[SeamSpec]:
    return [SeamSpec("mcp.default-server", "bdk_diagnostics.mcp_server:open_server")]
