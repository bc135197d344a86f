"""Replacing text in a file and leaving every other byte as it was."""

import re
from bisect import bisect_left

from bdk.errors import ToolError

MAX_EDIT_BYTES = 16 * 2**20


def replace_text(content: bytes, old: str, new: str, every: bool) -> tuple[bytes, int]:
    """The new content and the number of replacements. A newline in `old` matches either kind of line ending."""
    plain = content.replace(b"\r\n", b"\n")
    sought, put = (text.encode().replace(b"\r\n", b"\n") for text in (old, new))
    if not sought or sought == put:
        raise ToolError("old_text must not be empty, and new_text must differ from it.")
    count = plain.count(sought)
    if not count:
        raise ToolError("old_text is not in the file. Read the file, and copy the text exactly, without line numbers.")
    if not every and plain.find(sought) != plain.rfind(sought):
        raise ToolError("old_text occurs more than once. Include more of the text around it, or set replace_all.")
    returns = [match.start() - before for before, match in enumerate(re.finditer(b"\r\n", content))]
    if len(returns) * 2 > plain.count(b"\n"):
        put = put.replace(b"\n", b"\r\n")
    if len(content) + count * (len(put) - len(sought)) > MAX_EDIT_BYTES:
        raise ToolError(f"The file would be over the limit of {MAX_EDIT_BYTES // 2**20} MiB.")

    def original(position: int) -> int:
        return position + bisect_left(returns, position)

    edited, end = bytearray(), 0
    for _ in range(count):
        start = plain.index(sought, end)
        edited += content[original(end) : original(start)] + put
        end = start + len(sought)
    return bytes(edited + content[original(end) :]), count
