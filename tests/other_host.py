"""A second website on loopback, from which a study's pages load pictures."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PICTURE = (
    b'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="60"><path d="M0 0h90v60z"/></svg>'
)


@contextmanager
def other_host():
    """Yield a server that notes each request's headers. A path with "slow" waits for `release`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests[self.path] = self.headers
            if "slow" in self.path:
                server.release.wait(60)
            self.send_response(404 if "broken" in self.path else 200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b"" if "broken" in self.path else PICTURE)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.release = {}, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # A browser may hang up before the reply.
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
