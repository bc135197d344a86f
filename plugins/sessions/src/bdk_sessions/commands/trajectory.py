import sys

from bdk.cli.command import Command
from bdk.cli.options import value_option
from bdk.errors import InvalidError, UsageError, describe
from bdk.trajectory import Trajectory
from bdk_sessions.summaries import compact
from bdk_sessions.traces import parse_trace


class ShowTrajectory(Command[Trajectory]):
    """Prints the trajectory of a file that `bdk run` or `bdk session --out` saved. Exits 1 if it failed."""

    json_by_default = True
    options = [value_option("events", "The NDJSON file, or - for stdin.")]

    async def perform(self) -> Trajectory:
        if (path := self.path_option("events")) is None:
            raise UsageError("Name the saved stream with --events.")
        name = self.option("events")
        events = parse_trace(sys.stdin.buffer.read() if name == "-" else path.read_bytes(), name)
        try:
            trajectory = Trajectory.of(events)
        except (KeyError, TypeError) as error:
            raise InvalidError(f"An event in {name} lacks the data of its type ({describe(error)}).") from None
        if not trajectory.turns:
            self.console.warn(f"{name} holds no turn.")
        return trajectory

    def render(self, result: Trajectory) -> str:
        return compact(result)

    def exit_code(self, result: Trajectory) -> int:
        return 0 if result.ok else 1
