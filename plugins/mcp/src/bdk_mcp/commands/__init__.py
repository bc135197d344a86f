"""`bdk mcp` and its subcommands."""
