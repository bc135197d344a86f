"""The MCP servers that an agent uses. Only `live` and `transports` import `mcp`."""
