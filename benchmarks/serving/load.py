"""Clients that each send a request as soon as their last one is answered.

They write prepared bytes and parse almost nothing, so that the server sets the pace.
"""

import asyncio
import json
import re
import time
from collections.abc import Iterator, Sequence
from itertools import cycle

_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def post_request(path: str, body: object) -> bytes:
    content = json.dumps(body).encode()
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + content


def apply_load(port: int, requests: Sequence[bytes], clients: int, seconds: float) -> list[float]:
    """Return the seconds that each request took. Any status but 200 is an error."""
    latencies: list[float] = []
    next_requests = cycle(requests)

    async def run_clients() -> None:
        deadline = time.perf_counter() + seconds
        await asyncio.gather(*(_client(port, next_requests, deadline, latencies) for _ in range(clients)))

    asyncio.run(run_clients())
    return latencies


async def _client(port: int, requests: Iterator[bytes], deadline: float, latencies: list[float]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while (sent_at := time.perf_counter()) < deadline:
        writer.write(next(requests))
        head = await reader.readuntil(b"\r\n\r\n")
        (length,) = _CONTENT_LENGTH.findall(head)
        body = await reader.readexactly(int(length))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"the server answered {head + body!r}")
        latencies.append(time.perf_counter() - sent_at)
    writer.close()
