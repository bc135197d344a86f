"""The `gitlab` commands."""
