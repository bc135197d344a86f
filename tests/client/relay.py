"""A loopback relay to a test's server that can cut answers short."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


@asynccontextmanager
async def relay(url, allowances):
    """Yields the agent's URL through the relay. Each connection passes on the next allowance of bytes, then breaks."""
    upstream, allowances, tasks = urlsplit(url), iter(allowances), set()

    async def copy(reader, writer, allowance):
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk[:allowance])
                if (allowance := allowance - len(chunk)) < 0:
                    break
        writer.close()

    async def connect(from_client, to_client):
        tasks.add(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection(upstream.hostname, upstream.port)
        await asyncio.gather(copy(from_client, to_server, 2**40), copy(from_server, to_client, next(allowances, 2**40)))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{upstream.path}"
        await asyncio.gather(*tasks)
