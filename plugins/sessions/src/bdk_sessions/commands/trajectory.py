import sys
from contextlib import nullcontext

from bdk.cli.command import Command
from bdk.cli.options import value_option
from bdk.errors import UsageError
from bdk.trajectory import Trajectory
from bdk_sessions.summaries import compact
from bdk_sessions.traces import read_trajectory


class ShowTrajectory(Command[Trajectory]):
    """Prints the trajectory of a file that `bdk run` or `bdk session --out` saved. Exits 1 if it failed."""

    json_by_default = True
    options = [value_option("events", "The NDJSON file, or - for stdin.")]

    async def perform(self) -> Trajectory:
        if (path := self.path_option("events")) is None:
            raise UsageError("Name the saved stream with --events.")
        name = self.option("events")
        with nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as lines:
            trajectory = read_trajectory(lines, name)
        if not trajectory.turns:
            self.console.warn(f"{name} holds no turn.")
        return trajectory

    def render(self, result: Trajectory) -> str:
        return compact(result)

    def exit_code(self, result: Trajectory) -> int:
        return 0 if result.ok else 1
