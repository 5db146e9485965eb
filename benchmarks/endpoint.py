"""Imitates a language model's HTTP endpoint on loopback, for the benchmarks and the tests."""

import json
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Raw:
    """Holds an HTTP reply that the endpoint sends unchanged."""

    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Hang:
    """Makes the endpoint keep a request open until it is closed, without any reply."""

    sends_blanks: bool = False
    """Whether it keeps the connection alive with blanks, as some providers do."""


@dataclass(frozen=True)
class Streamed:
    """Makes the endpoint send a reply as server-sent events, one for each text in `pieces`.

    Among them, a number is a pause in seconds, an `Event` is waited for, a function is called, and
    a dict is sent as it is. Without a `finish`, the connection breaks after the last piece.
    """

    pieces: Iterable[Any]
    finish: str | None = "stop"


def completion(content: Any, finish_reason: str = "stop", **message: Any) -> Raw:
    """Return a successful chat completion with this content."""
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 90, "completion_tokens": 10}
    return Raw(200, json.dumps({"model": "stub-1", "choices": [choice], "usage": usage}))


def example(schema: Mapping[str, Any], seed: int = 0) -> Any:
    """Return a value that fits a JSON schema."""
    if "anyOf" in schema:
        return example(schema["anyOf"][0], seed)
    if "enum" in schema:
        return schema["enum"][seed % len(schema["enum"])]
    if schema["type"] == "object":
        return {key: example(part, seed) for key, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [example(schema["items"], seed + n) for n in range(schema.get("minItems") or 1)]
    if schema["type"] == "string":
        return "2000-01-02" if schema.get("format") == "date" else "stub@example.org"
    return True if schema["type"] == "boolean" else schema.get("minimum", 1)


def by_schema(request: Mapping[str, Any]) -> Any:
    """Answer a request with a value that fits the schema that it asks for, or with a sentence."""
    if "response_format" not in request:
        return "What else comes to your mind?"
    return example(request["response_format"]["json_schema"]["schema"], request["seed"])


class Endpoint(ThreadingHTTPServer):
    """Serves chat completions from a background thread, each after a delay of `seconds`.

    It first sends the `replies` in order. Once they are used up, it calls `answer` with each
    request. It keeps all requests in `requests`, and their HTTP headers in `headers`. With
    `certificate`, a PEM file that also holds the private key, it speaks HTTPS.
    """

    request_queue_size = 256

    def __init__(
        self,
        answer: Callable[[Any], Any] = by_schema,
        seconds: float = 0,
        certificate: str | None = None,
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.answer, self.seconds = answer, seconds
        self.replies: list[Any] = []
        self.requests: list[Any] = []
        self.headers: list[dict[str, str]] = []
        self.closed = threading.Event()
        self.under_way = self.most_at_once = 0
        self.lock = threading.Lock()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, request: Any) -> Raw | Hang | Streamed:
        with self.lock:
            self.requests.append(request)
            self.under_way += 1
            self.most_at_once = max(self.most_at_once, self.under_way)
            queued = self.replies[:1]
            del self.replies[:1]
        try:
            time.sleep(self.seconds)
            reply = queued[0] if queued else self.answer(request)
        finally:
            with self.lock:
                self.under_way -= 1
        if isinstance(reply, Raw | Hang | Streamed):
            return reply
        return completion(reply if isinstance(reply, str) else json.dumps(reply))

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print nothing, because tests kill clients on purpose."""


class _Handler(BaseHTTPRequestHandler):
    """Passes each request to `Endpoint.reply_to`, and sends the result."""

    server: Endpoint

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers.append({name.lower(): text for name, text in self.headers.items()})
        reply = self.server.reply_to(request | {"key": self.headers["Authorization"]})
        if isinstance(reply, Hang):
            self._hang(reply)
            return
        if isinstance(reply, Streamed):
            self._stream(reply)
            return
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body := reply.body.encode())))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, reply: Streamed) -> None:
        def send(event: Mapping[str, Any]) -> None:
            self.wfile.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for piece in reply.pieces:
            if isinstance(piece, str):
                send({"model": "stub-1", "choices": [{"delta": {"content": piece}}]})
            elif isinstance(piece, dict):
                send(piece)
            elif isinstance(piece, threading.Event):
                while not (piece.wait(0.02) or self.server.closed.is_set()):
                    pass
            elif callable(piece):
                piece()
            else:
                time.sleep(piece)
        if reply.finish:
            send({"choices": [{"delta": {}, "finish_reason": reply.finish}]})
            send({"choices": [], "usage": {"prompt_tokens": 90, "completion_tokens": 10}})
            self.wfile.write(b"data: [DONE]\n\n")

    def _hang(self, hang: Hang) -> None:
        if hang.sends_blanks:
            self.send_response(200)
            self.end_headers()
        while not self.server.closed.wait(0.02):
            if hang.sends_blanks:
                self.wfile.write(b" ")

    def log_message(self, format: str, *args: Any) -> None:
        pass
