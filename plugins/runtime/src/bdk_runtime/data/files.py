"""`ctx.files`. They are in the store rather than on the disk, so that every server of a cluster has them."""

from bdk.clock import timestamp
from bdk.context import Context
from bdk.data import FileInfo
from bdk.store import Delete, Put
from bdk_runtime.data.shelf import check_content, check_key, check_limit, open_shelf

NAMESPACE = "files"


class StoredFiles:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def write(self, path: str, content: str | bytes) -> None:
        blob = check_content(content)
        shelf = await open_shelf(self._ctx, NAMESPACE)
        about = {"size": len(blob), "updated_at": timestamp()}
        await shelf.write(Put(NAMESPACE, check_key(path, "path"), about, blob=blob))

    async def read(self, path: str) -> bytes | None:
        shelf = await open_shelf(self._ctx, NAMESPACE)
        return await shelf.blob(check_key(path, "path"))

    async def read_text(self, path: str) -> str | None:
        content = await self.read(path)
        return None if content is None else content.decode()

    async def delete(self, path: str) -> None:
        shelf = await open_shelf(self._ctx, NAMESPACE)
        await shelf.write(Delete(NAMESPACE, check_key(path, "path")))

    async def list(self, prefix: str = "", *, limit: int = 1000, after: str | None = None) -> list[FileInfo]:
        shelf = await open_shelf(self._ctx, NAMESPACE)
        records = await shelf.records(prefix, check_limit(limit), after)
        return [FileInfo(record.key, **record.value) for record in records]
