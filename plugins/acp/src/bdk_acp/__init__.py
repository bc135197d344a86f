"""The Agent Client Protocol in both directions, and the bridge."""
