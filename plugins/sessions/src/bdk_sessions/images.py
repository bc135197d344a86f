"""Image files as parts of a message."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from bdk.errors import InvalidError, TooLargeError
from bdk.sessions import MAX_ATTACHED_BYTES, Image

# By content, since providers refuse an image whose stated type is wrong, and file names often are.
_SIGNATURES: list[tuple[int, bytes, Any]] = [
    (0, b"\x89PNG", "image/png"),
    (0, b"\xff\xd8\xff", "image/jpeg"),
    (0, b"GIF8", "image/gif"),
    (8, b"WEBP", "image/webp"),
]


def read_image(path: Path) -> Image:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_ATTACHED_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"Cannot read the image {path}: {error.strerror}.") from None
    if len(content) > MAX_ATTACHED_BYTES:
        raise TooLargeError(f"{path} is larger than the {MAX_ATTACHED_BYTES >> 20} MiB that a message may carry.")
    for offset, signature, media_type in _SIGNATURES:
        if content.startswith(signature, offset):
            return Image(media_type, b64encode(content).decode())
    raise InvalidError(f"{path} is not a PNG, JPEG, GIF or WebP image.")
