"""Converts a Cursor Automation into a project."""
