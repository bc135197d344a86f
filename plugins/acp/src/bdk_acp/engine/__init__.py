"""A coding agent as the runtime."""
