"""The commands that the core itself provides."""
