"""Loads a project, runs its turns, and keeps their log."""
