from bdk.bundled import install_hint
from bdk.cli.options import GLOBAL
from bdk.errors import UsageError
from bdk_mcp.commands.base import EndpointCommand
from bdk_mcp.lines import read_lines
from bdk_mcp.seams import DEFAULT_SERVER, provider


class Proxy(EndpointCommand[None]):
    """Reads JSON-RPC lines from stdin, and passes them to the agent's /v1/mcp. Stdout carries only the answers.

    With no target, it is the diagnostics server, if that pack is installed.
    """

    default_target = DEFAULT_SERVER
    streams = "MCP messages, one a line."

    async def perform(self) -> None:
        if self.console.reserved:
            raise UsageError("--output cannot be used here: stdout carries MCP messages.")
        if self.target_name == DEFAULT_SERVER:
            return await self._serve_default()
        if added := sorted(self.given - {option.name for option in (*self.declared_options(), *GLOBAL)}):
            raise UsageError(f"--{added[0]} is for a bare bdk mcp, and cannot be used with a target.")
        async with self.client() as client:
            from bdk_mcp.relay import Relay

            return await Relay(client, self.console.write_bytes).run(read_lines(0))

    def missing_option_hint(self, name: str) -> str | None:
        return _diagnostics_hint() if name in ("toolset", "runtime") else super().missing_option_hint(name)

    async def _serve_default(self) -> None:
        opener = provider(DEFAULT_SERVER)
        if opener is None:
            raise UsageError(
                f"Name an agent with --url or --prod, or use the diagnostics server. {_diagnostics_hint()}"
            )
        for flag in sorted(self.given & {option.name for option in self.declared_options()} - {"dir"}):
            self.console.warn(f"--{flag} has no effect without a target.")
        async with opener(self.values) as server:
            await server.serve_stdio(self.console.stdout)


def _diagnostics_hint() -> str | None:
    return install_hint("command", "hosts")
