"""A participant without a browser: the requests that htmx would send, on one connection."""

import http.client
import re
from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
HTMX = {"HX-Request": "true"}


class Client:
    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        self.path = ""
        self.html = ""

    @property
    def page(self) -> str | None:
        """The name of the page that they see."""
        return self.find(r'data-page="([^"]*)"')

    def find(self, pattern: str) -> str | None:
        found = re.search(pattern, self.html)
        return found[1] if found else None

    def join(self, session: str, **params: str) -> None:
        response, _ = self.request("POST", f"/join/{session}?{urlencode(params)}", "", FORM)
        self.path = response.headers["Location"].removeprefix("..")
        self.reload()

    def reload(self) -> None:
        _, self.html = self.request("GET", self.path, None, HTMX)

    def poll(self, hold: float = 45) -> int:
        """Wait, as an open page does, until the page changes or the time is up."""
        query = urlencode({"state": self.find(r'data-state="([^"]*)"'), "hold": hold})
        response, html = self.request("GET", f"{self.path}/poll?{query}", None, HTMX)
        self.html = html if response.status == 200 else self.html
        return response.status

    @property
    def waits(self) -> bool:
        return 'class="waiting"' in self.html

    def submit(self, answers: Mapping[str, object]) -> int:
        """Gives the reply's status."""
        body = urlencode({"_visit": self.find(r'name="_visit" value="(\d+)"'), **answers})
        response, html = self.request("POST", self.path, body, FORM | HTMX)
        if response.status in (200, 422):
            self.html = html
        return response.status

    def request(
        self, method: str, path: str, body: str | None, headers: Mapping[str, str]
    ) -> tuple[http.client.HTTPResponse, str]:
        self._connection.request(method, path, body, dict(headers))
        response = self._connection.getresponse()
        return response, response.read().decode()

    def close(self) -> None:
        self._connection.close()
