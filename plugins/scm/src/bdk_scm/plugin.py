"""This pack declares nothing of its own: each forge's pack declares its channel and commands."""
