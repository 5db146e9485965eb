"""Runs the app: gunicorn with gevent workers, or waitress where there is no fork."""

import errno
import logging
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from proband.runtime.engine import Engine
from proband.runtime.ticker import Ticker
from proband.store.database import open_database
from proband.store.sql import Unavailable
from proband.study.errors import ProbandError
from proband.study.plan import Plan
from proband.web.app import create_app

log = logging.getLogger("proband")

_TICK_SECONDS = 0.1
_CONNECTIONS = 10_000
_BACKLOG = 2048
_THREADS = 64


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        busy = error.errno == errno.EADDRINUSE
        cure = "Stop the other server, or choose another --port." if busy else "Check --host."
        raise ProbandError(f"Cannot listen on {host}:{port} ({error.strerror}).\n{cure}") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def worker_app(db: str, plans: list[Plan], showcase: bool) -> WSGIApplication:
    """One process's app, with its own connections and its own ticker."""
    engine = Engine(open_database(db), plans)
    threading.Thread(target=_keep_time, args=[Ticker(engine)], daemon=True).start()
    return create_app(engine, showcase)


def run(make_app: Callable[[], WSGIApplication], listener: socket.socket, workers: int) -> None:
    """Serve until stopped."""
    (run_waitress if sys.platform == "win32" else _run_gunicorn)(make_app, listener, workers)


def run_waitress(make_app: Callable[[], WSGIApplication], listener: socket.socket, _: int) -> None:
    import waitress

    waitress.serve(make_app(), sockets=[listener], threads=_THREADS, connection_limit=500)


def _run_gunicorn(
    make_app: Callable[[], WSGIApplication], listener: socket.socket, workers: int
) -> None:
    from gunicorn.app.base import BaseApplication

    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": "gevent",
        "worker_connections": _CONNECTIONS,
        "keepalive": 75,
        "graceful_timeout": 3,
        "control_socket_disable": True,
        "limit_request_line": 8190,
        "loglevel": "warning",
    }

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return make_app()

    Application().run()


def _keep_time(ticker: Ticker) -> None:
    while True:
        pause = _TICK_SECONDS
        try:
            ticker.beat()
            if ticker.tick():
                pause = 0.001
        except Unavailable as error:
            log.error("%s", error)
            pause = 1
        except Exception:
            log.exception("The clock failed, and will try again.")
            pause = 1
        time.sleep(pause)
