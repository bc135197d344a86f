"""The `bitbucket` commands."""
