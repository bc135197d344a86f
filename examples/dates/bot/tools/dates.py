from datetime import date

from bdk import tool


@tool(effect="read")
def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


@tool(effect="read")
def weekday(day: date) -> str:
    """Name the day of the week that a date falls on."""
    return f"{day:%A}"
