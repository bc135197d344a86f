"""This pack's flags on `serve` and `dev`."""

from bdk.cli.options import flag_option

ANONYMOUS_ACCOUNT = "allow-anonymous-cursor-account-mcp"

SERVER_OPTIONS = [
    flag_option(ANONYMOUS_ACCOUNT, "Let anonymous callers use the account's MCP connections. Needs a trusted proxy.")
]
