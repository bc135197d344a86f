"""`bdk acp`."""

from bdk.cli.targets import TargetCommand


class ServeEditor(TargetCommand[None]):
    """Serves an agent to an editor over the Agent Client Protocol, until stdin ends."""

    streams = "It speaks ACP on stdin and stdout."

    async def perform(self) -> None:
        from bdk_acp.editor import EditorAgent
        from bdk_acp.editor_stream import Stdio

        async with self.target() as target, EditorAgent(target, Stdio(self.console)).connection as connection:
            await connection.main_loop()
