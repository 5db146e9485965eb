"""Many participants in one thread, so that the load takes little of the server's machine."""

import asyncio
import re
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from statistics import quantiles
from urllib.parse import urlencode, urlsplit

_HEAD = (
    "{} {} HTTP/1.1\r\nHost: 127.0.0.1\r\nHX-Request: true\r\nAccept-Encoding: gzip\r\n"
    "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\r\n{}"
)


class Bee:
    """One participant on one connection. Any status that a page does not expect is raised."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._path = self.html = ""

    @classmethod
    async def join(cls, url: str, session: str) -> "Bee":
        bee = cls(*await asyncio.open_connection("127.0.0.1", urlsplit(url).port))
        head = await bee._request("POST", f"/join/{session}")
        bee._path = re.findall(r"Location: \.\.(\S+)", head)[0]
        await bee._request("GET", bee._path)
        return bee

    def find(self, attribute: str) -> str | None:
        found = re.search(f'{attribute}="([^"]*)"', self.html)
        return found[1] if found else None

    async def submit(self, answers: Mapping[str, object]) -> float:
        """Gives the seconds until the next page was there."""
        body = urlencode({"_visit": self.find('name="_visit" value'), **answers})
        began = time.perf_counter()
        await self._request("POST", self._path, body)
        return time.perf_counter() - began

    async def poll(self, hold: float = 0) -> None:
        await self._request("GET", f"{self._path}/poll?state={self.find('data-state')}&hold={hold}")

    def close(self) -> None:
        self._writer.close()

    async def _request(self, method: str, path: str, body: str = "") -> str:
        self._writer.write(_HEAD.format(method, path, len(body), body).encode())
        head = (await self._reader.readuntil(b"\r\n\r\n")).decode()
        if head[9:12] not in ("200", "204", "303"):
            raise RuntimeError(head.partition("\r")[0])
        if length := re.search(r"Content-Length: ([1-9]\d*)", head):
            content = await self._reader.readexactly(int(length[1]))
            self.html = (zlib.decompress(content, 31) if ": gzip" in head else content).decode()
        return head


def together(count: int, at_once: int, play: Callable[[], Awaitable[list[float]]]) -> list[float]:
    """All that the plays give."""

    async def everyone() -> list[list[float]]:
        places = asyncio.Semaphore(at_once)

        async def one() -> list[float]:
            async with places:
                return await play()

        return await asyncio.gather(*(one() for _ in range(count)))

    return [figure for figures in asyncio.run(everyone()) for figure in figures]


def percentiles(seconds: list[float]) -> str:
    found = quantiles(seconds, n=100)
    return f"p50 {1000 * found[49]:.0f} ms, p99 {1000 * found[98]:.0f} ms"
