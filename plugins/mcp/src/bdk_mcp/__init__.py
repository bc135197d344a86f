"""MCP in both directions."""
