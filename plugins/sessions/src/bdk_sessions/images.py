"""Image files as parts of a message."""

from pathlib import Path

from bdk.errors import InvalidError, TooLargeError
from bdk.sessions import MAX_ATTACHED_BYTES, Image


def read_image(path: Path) -> Image:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_ATTACHED_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"Cannot read the image {path}: {error.strerror}.") from None
    if len(content) > MAX_ATTACHED_BYTES:
        raise TooLargeError(f"{path} is larger than the {MAX_ATTACHED_BYTES >> 20} MiB that a message may carry.")
    if image := Image.of(content):
        return image
    raise InvalidError(f"{path} is not a PNG, JPEG, GIF or WebP image.")
