"""The slack commands."""
