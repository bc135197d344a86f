"""A message's files, for the workspace, and its images, for the model."""

import re
from typing import Any

from bdk.errors import BdkError, TooLargeError
from bdk.sessions import MAX_ATTACHED_BYTES, Image
from bdk.text import shorten
from bdk_slack.api import Api

MAX_FILES = 10
# What every provider takes, also in a request with many images.
MAX_IMAGE_BYTES = 2 * 2**20
MAX_IMAGE_PIXELS = 2000


class Attachments:
    def __init__(self, api: Api, *, show_images: bool) -> None:
        self._api = api
        self._show_images = show_images
        self._downloads = 0
        self.files: dict[str, bytes] = {}
        self.images: list[Image] = []

    async def add(self, file: dict[str, Any]) -> str:
        """Returns what the model is told of it."""
        name = shorten(file.get("name") or "file")
        path = "slack/" + re.sub(r"[^\w.-]+", "_", f"{file.get('id')}-{name[-50:]}")
        room = MAX_ATTACHED_BYTES - sum(map(len, self.files.values()))
        self._downloads += 1
        try:
            if self._downloads > MAX_FILES or (file.get("size") or 0) > room:
                raise TooLargeError(f"the limit is {MAX_FILES} files and {MAX_ATTACHED_BYTES // 2**20} MiB")
            if file.get("file_access") == "check_file_info":  # Slack Connect sends only the id.
                file = (await self._api.call("files.info", file=file["id"]))["file"]
            self.files[path] = await self._api.download(file.get("url_private") or "", room)
        except BdkError as error:
            return f"[The attached file {name} could not be fetched: {error}]"
        if self._show_images and (image := await self._image(file, self.files[path])):
            self.images.append(image)
            return f"[Attached as image {len(self.images)}, and in the workspace: {path}]"
        return f"[Attached, in the workspace: {path}]"

    async def _image(self, file: dict[str, Any], content: bytes) -> Image | None:
        if not str(file.get("mimetype")).startswith("image/"):
            return None
        side = max(int(file.get("original_w") or 0), int(file.get("original_h") or 0))
        if len(content) > MAX_IMAGE_BYTES or side > MAX_IMAGE_PIXELS or not Image.of(content):
            try:
                content = await self._api.download(file.get("thumb_1024") or "", MAX_IMAGE_BYTES)
            except BdkError:
                return None
        return Image.of(content)
