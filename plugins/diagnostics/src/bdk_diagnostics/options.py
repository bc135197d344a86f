from bdk.cli.options import flag_option, value_option

WORKSPACE = value_option("workspace", "Whose servers to see. The default is the enclosing repository, or this folder.")

SERVER = [
    flag_option("diagnostics", "Let bdk hosts, host run and mcp reach this server. In dev mode they can already."),
    flag_option("no-diagnostics", "Write no descriptor and open no diagnostics socket, even in dev mode."),
]
MCP = [
    value_option("toolset", "With no target: also offer operations or admin. Separate with commas.", multiple=True),
    value_option("runtime", "With no target: the id of the server to diagnose."),
    WORKSPACE,
]
