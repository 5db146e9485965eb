"""As much of a browser's tab as a page turn needs. It loads no static files."""

import gzip
import http.client
import re
from collections.abc import Mapping
from urllib.parse import urljoin, urlsplit

from benchmarks.peers.wire import Http, WebSocket

_MOST_REDIRECTS = 20


class Tab:
    def __init__(self, url: str) -> None:
        self._address = urlsplit(url).netloc
        self._http = Http(self._address, self._count)
        self._websocket: WebSocket | None = None
        self._cookies: dict[str, str] = {}
        self.path = "/"
        self.html = ""
        self.received = 0

    def find(self, pattern: str) -> str:
        if found := re.search(pattern, self.html):
            return found[1]
        raise RuntimeError(f"{self.path} has nothing like {pattern}:\n{self.html}")

    def go(
        self, path: str, body: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        """Show the page that the request leads to. With a body, it is a POST."""
        for _ in range(_MOST_REDIRECTS):
            response, text = self.fetch(path, body, headers)
            if not (location := response.headers["Location"]):
                self.path, self.html = path, text
                return
            path, body, headers = urlsplit(urljoin(path, location)).path, None, None
        raise RuntimeError(f"{path} redirects without end.")

    def fetch(
        self, path: str, body: str | None = None, headers: Mapping[str, str] | None = None
    ) -> tuple[http.client.HTTPResponse, str]:
        sent = {"Accept-Encoding": "gzip", **(headers or {})}
        if self._cookies:
            sent["Cookie"] = "; ".join(self._cookies.values())
        reused = self._http.sock is not None
        try:
            self._http.request("GET" if body is None else "POST", path, body, sent)
            response = self._http.getresponse()
        except ConnectionError:
            if not reused:
                raise
            self._http.close()  # The server gave up an idle connection, so a browser tries again.
            return self.fetch(path, body, headers)
        content = response.read()
        if response.headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        # Proband's status for a form that it shows again, with errors.
        if response.status >= 400 and response.status != 422:
            raise RuntimeError(f"{path} was answered with {response.status}:\n{content.decode()}")
        for cookie in response.headers.get_all("Set-Cookie", []):
            self._cookies[cookie.partition("=")[0]] = cookie.partition(";")[0]
        return response, content.decode()

    def connect(self, path: str) -> WebSocket:
        """Open this page's websocket while that of the page before closes."""
        if before := self._websocket:
            before.leave()
        self._websocket = WebSocket(self._address, path, self._count)
        if before:
            before.close()
        return self._websocket

    def close(self) -> None:
        """Drop the connections. The page stays, and the next request connects again."""
        self._http.close()
        if self._websocket:
            self._websocket.close()
            self._websocket = None

    def _count(self, size: int) -> None:
        self.received += size
