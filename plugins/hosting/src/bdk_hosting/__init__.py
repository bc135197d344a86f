"""A control plane that a team runs itself, and the commands that talk to it."""
