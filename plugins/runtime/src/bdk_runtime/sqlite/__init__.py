"""The default store: one SQLite database in the state folder."""
