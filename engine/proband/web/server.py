"""Runs the app: gunicorn with gevent workers, or waitress where there is no fork."""

import errno
import os
import socket
import sys
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from proband.agents.endpoint import Caller
from proband.agents.tasks import Tasks
from proband.runtime.engine import Engine
from proband.store.database import open_database
from proband.study.errors import ProbandError
from proband.study.plan import Plan
from proband.web.app import create_app
from proband.web.background import Background

_CONNECTIONS = 10_000
_BACKLOG = 2048
_THREADS = 300  # Each waiting page holds one.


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


def prepare_process() -> None:
    """Call this before loading studies. What they import must wait cooperatively too, or one
    slow Call would stop its whole worker."""
    if sys.platform != "win32":
        from gevent import monkey

        monkey.patch_all()


def worker_app(db: str, plans: list[Plan], suffix: str, model_calls: int) -> WSGIApplication:
    """One process's app, with its own connections and its own ticker."""
    engine = Engine(open_database(db), plans, server=suffix)
    Background(Tasks(engine, Caller(model_calls))).start()
    token = os.environ.get("PROBAND_API_TOKEN", "").strip()
    return create_app(engine, bool(suffix), token or None)


def run(make_app: Callable[[], WSGIApplication], listener: socket.socket, workers: int) -> None:
    """Serve until stopped."""
    (run_waitress if sys.platform == "win32" else _run_gunicorn)(make_app, listener, workers)


def run_waitress(make_app: Callable[[], WSGIApplication], listener: socket.socket, _: int) -> None:
    import waitress

    waitress.serve(make_app(), sockets=[listener], threads=_THREADS, connection_limit=500)


def _allow_many_connections() -> None:
    """The usual limit of 1,024 open files would be the limit on waiting participants."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _CONNECTIONS + 100
    if soft < wanted:
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _run_gunicorn(
    make_app: Callable[[], WSGIApplication], listener: socket.socket, workers: int
) -> None:
    from gunicorn.app.base import BaseApplication

    _allow_many_connections()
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
        # Ctrl-C reaches a worker twice, and the second would interrupt an orderly exit.
        "worker_int": lambda worker: os._exit(0),
    }

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return make_app()

    Application().run()
