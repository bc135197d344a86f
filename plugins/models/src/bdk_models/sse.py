"""Server-sent events, of which only the data matters: every format repeats the event's name inside it."""

from codecs import BOM_UTF8

# Older llama.cpp servers put an error in a field of that name.
_DATA_FIELDS = (b"data:", BOM_UTF8 + b"data:", b"error:")


class EventParser:
    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that `chunk` completes."""
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else None
        if lines and self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        if rest:
            self._unfinished.append(rest)

        events = []
        for line in lines:
            if not line:
                if data := b"\n".join(self._data):
                    events.append(data)
                self._data.clear()
            elif line.startswith(_DATA_FIELDS):
                self._data.append(line.partition(b":")[2].removeprefix(b" "))
        return events

    def close(self) -> list[bytes]:
        """A last event whose lines are whole, though no blank line followed."""
        return [] if self._unfinished else self.feed(b"\r\n")
