"""The `bdk github` commands."""
