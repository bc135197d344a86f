"""OAuth for connections. These modules import `mcp`."""
