"""Schedules and reminders."""

REMINDERS = "reminders"
"""The namespace of their records, and their queue."""
