"""`bdk acp`."""

from bdk.cli.targets import TargetCommand


class ServeEditor(TargetCommand[None]):
    """Serves an agent to an editor over the Agent Client Protocol, until stdin ends."""

    streams = "It speaks ACP on stdin and stdout."

    async def perform(self) -> None:
        from bdk_acp.editor import EditorAgent
        from bdk_acp.editor_stream import Stdio

        stdio = Stdio(self.console)
        async with self.target() as target, EditorAgent(target, stdio).connection as connection:
            await connection.main_loop()
        if stdio.failure:
            raise stdio.failure
