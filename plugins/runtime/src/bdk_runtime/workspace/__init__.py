"""Each session's own folder, and the built-in tools that work in it."""
