"""A conversation on a terminal, with replies drawn as Markdown while they are written."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text

from bdk.events import Event
from bdk.text import printable
from bdk_sessions.summaries import annotated

# With HTML or link definitions on, text such as `List<int>` would vanish from the screen.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("reference")


class Reply:
    """Markdown that cannot act on the terminal. With `tail`, only as many last lines as fit on the screen."""

    def __init__(self, text: str, *, tail: bool = False) -> None:
        self._text = text
        self._tail = tail

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterable[Segment]:
        markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
        source = printable(self._text).split("\n")
        if self._tail:  # The first lines say what kind of block it is, such as code or a table.
            del source[2 : -console.height]
        markdown.parsed = _parser.parse("\n".join(source))
        lines = console.render_lines(markdown, options.update(height=None), pad=False)
        while lines and not any(segment.text.strip() for segment in lines[0]):
            del lines[0]
        for line in lines[-max(console.height - 2, 1) :] if self._tail else lines:
            # Again, since the parser has by now decoded entities such as `&#x202e;`.
            yield from (Segment(printable(segment.text), segment.style) for segment in line)
            yield Segment.line()


def split_settled(text: str) -> tuple[str, str]:
    """The blocks that no further text can change, and the rest."""
    lines = text.split("\n")
    starts = [
        token.map[0] for token in _parser.parse(printable("\n".join(lines[:-1]))) if token.map and not token.level
    ]
    cut = starts[-1] if len(starts) > 1 else 0
    return "\n".join(lines[:cut]), "\n".join(lines[cut:])


class MarkdownView:
    """Settled blocks are printed once. Only the last is redrawn, so a long reply scrolls as usual."""

    def __init__(self, terminal: TextIO, *, color: bool) -> None:
        self.own_message: str | None = None
        """What was just typed, and so is on the screen already."""
        self._console = Console(file=terminal, highlight=False, color_system="auto" if color else None)
        self._spinner = Spinner("dots", style="dim")
        self._live: Live | None = None
        self._unsettled = ""
        self._examined = 0
        self._has_streamed = False

    def show(self, events: Sequence[Event]) -> None:
        for event, notes in annotated(events):
            self._show(event)
            for line in notes:
                self._note(line, "red" if event.data.get("isError") or event.data.get("status") == "error" else "dim")
        # Looking again only after growth by a tenth keeps one long block from costing quadratic time.
        if len(self._unsettled) > self._examined * 1.1:
            settled, self._unsettled = split_settled(self._unsettled)
            self._examined = len(self._unsettled)
            self._print_reply(settled)
        if self._live is None:
            self._live = Live(console=self._console, get_renderable=self._draft, transient=True, refresh_per_second=12)
            self._live.start()

    def rest(self) -> None:
        self._settle()
        if self._live:
            self._live.stop()
            self._live = None

    def _note(self, text: str, style: str = "dim") -> None:
        self._print(Text(printable(text), style))

    def _show(self, event: Event) -> None:
        match event.type, event.data:
            case "message.received", {"text": text} if text == self.own_message:
                self.own_message = None
            case "message.received", {"text": text}:
                self._note(f"> {text}", "bold")
            case "message.appended", {"text": text}:
                self._unsettled += text
                self._has_streamed = True
            case "message.completed", {"text": text}:
                if not self._has_streamed:
                    self._unsettled = text
                self._settle()
            case "step.abandoned", _:
                self._unsettled = ""
                self._settle()
            case "turn.failed", _:
                self._settle()

    def _settle(self) -> None:
        text, self._unsettled, self._examined, self._has_streamed = self._unsettled, "", 0, False
        self._print_reply(text)

    def _print_reply(self, text: str) -> None:
        if text.strip():
            self._print(Reply(text), Text())

    def _print(self, *items: Reply | Text) -> None:
        if self._live:
            self._live.refresh()
        for item in items:
            self._console.print(item)

    def _draft(self) -> Reply | Spinner:
        return Reply(self._unsettled, tail=True) if self._unsettled.strip() else self._spinner
