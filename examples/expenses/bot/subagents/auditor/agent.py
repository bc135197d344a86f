from dataclasses import dataclass

from bdk import Agent


@dataclass
class Verdict:
    row: int
    accepted: bool
    reason: str


agent = Agent(tools=["read"], output=list[Verdict])
