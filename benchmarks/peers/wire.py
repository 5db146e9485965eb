"""Connections that count the bytes that they receive."""

import http.client
import json
import socket
from collections import deque
from collections.abc import Callable
from typing import Any

from websockets.client import ClientProtocol
from websockets.extensions.permessage_deflate import enable_client_permessage_deflate
from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import State
from websockets.typing import Origin
from websockets.uri import parse_uri

PATIENCE = 90

Count = Callable[[int], None]


class _Socket(socket.socket):
    def __init__(self, host: str, port: int, count: Count) -> None:
        super().__init__()
        self._count = count
        self.settimeout(PATIENCE)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect((host, port))

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        size = super().recv_into(*arguments, **options)
        self._count(size)
        return size


class Http(http.client.HTTPConnection):
    def __init__(self, address: str, count: Count) -> None:
        super().__init__(address)
        self._count = count

    def connect(self) -> None:
        self.sock = _Socket(self.host, self.port, self._count)


class WebSocket:
    """Runs in the caller's thread: the library's own client would start two for every page."""

    def __init__(self, address: str, path: str, count: Count) -> None:
        uri = parse_uri(f"ws://{address}{path}")
        self._socket = _Socket(uri.host, uri.port, count)
        self._messages = deque[bytes]()
        self._protocol = ClientProtocol(
            uri,
            origin=Origin(f"http://{address}"),
            extensions=enable_client_permessage_deflate(None),
        )
        self._protocol.send_request(self._protocol.connect())
        self._flush()
        while self._protocol.state is State.CONNECTING:
            self._read()

    def send(self, message: object) -> None:
        self._protocol.send_text(json.dumps(message).encode())
        self._flush()

    def receive(self, seconds: float = PATIENCE) -> Any:
        """The next message. Raises TimeoutError after that long a silence."""
        while not self._messages:
            self._read(seconds)
        return json.loads(self._messages.popleft())

    def leave(self) -> None:
        """Tell the server that the page is gone, without waiting for its answer."""
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.GOING_AWAY)
            self._flush()

    def close(self) -> None:
        with self._socket:
            self.leave()
            while self._protocol.close_rcvd is None and self._protocol.state is not State.CLOSED:
                self._read()

    def _read(self, seconds: float = PATIENCE) -> None:
        if self._protocol.state is State.CLOSED:
            raise ConnectionError("The server closed a websocket.")
        self._socket.settimeout(seconds)
        buffer = bytearray(4096)
        if size := self._socket.recv_into(buffer):
            self._protocol.receive_data(bytes(buffer[:size]))
        else:
            self._protocol.receive_eof()
        if self._protocol.handshake_exc:
            raise self._protocol.handshake_exc
        for event in self._protocol.events_received():
            if isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.BINARY):
                self._messages.append(bytes(event.data))
        self._flush()

    def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            self._socket.sendall(data)
