"""A conversation as plain text, for pipes and for progress."""

from collections.abc import Sequence

from bdk.cli.console import Console
from bdk.events import Event
from bdk_sessions.summaries import annotated


class ProgressView:
    """The reply as it is written, and tool calls, all on stderr."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._is_mid_line = False

    def show(self, events: Sequence[Event]) -> None:
        for event, notes in annotated(events):
            if event.type == "message.appended" and not self._console.jsonl:
                self._console.progress(event.data["text"])
                self._is_mid_line = True
            elif event.type == "message.completed":
                if not self._is_mid_line:
                    self._console.note(event.data["text"])
                self.rest()
            for line in notes:
                self.rest()
                self._console.note(line)

    def rest(self) -> None:
        if self._is_mid_line:
            self._console.progress("\n")
            self._is_mid_line = False


class PipeView:
    """Whole replies on stdout, since a pipe cannot take back one that breaks off. Tool calls go to stderr."""

    def __init__(self, console: Console) -> None:
        self.own_message: str | None = None
        """What the user has just sent, and need not see again."""
        self._console = console

    def show(self, events: Sequence[Event]) -> None:
        for event, notes in annotated(events):
            match event.type, event.data:
                case "message.received", {"text": text} if text == self.own_message:
                    self.own_message = None
                case "message.received", {"text": text}:
                    self._console.line(f"> {text}")
                case "message.completed", {"text": text} if text:
                    self._console.line(text)
            for line in notes:
                self._console.note(line)

    def rest(self) -> None:
        pass
