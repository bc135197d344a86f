"""The `bdk eval` commands."""
