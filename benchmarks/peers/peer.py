"""Installs oTree or uproot into a virtual environment of its own, and runs its server."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import psutil

from proband.testing.server import Server

HOST = "127.0.0.1"
_PROJECTS = Path(__file__).parent / "projects"
_ENVIRONMENTS = Path(__file__).parents[2] / ".peers"
_START_SECONDS = 60


def install(package: str, version: str) -> Path:
    """Install the package once, for the Python that runs Proband. Return its `bin` folder."""
    environment = _ENVIRONMENTS / f"{package}-{version}-{sys.implementation.cache_tag}"
    commands, stamp = environment / "bin", environment / "installed"
    if not stamp.exists():
        click.echo(f"Installing {package} {version} ...", err=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        subprocess.run([commands / "pip", "install", "-q", f"{package}=={version}"], check=True)
        stamp.touch()
    return commands


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def served(
    command: Path, arguments: Sequence[str], port: int, folder: Path, settings: Mapping[str, str]
) -> Iterator[Server]:
    """Run the command in a copy of the project of the same name, until the block ends."""
    shutil.copytree(_PROJECTS / command.name, folder, dirs_exist_ok=True)
    # Nothing else is inherited: DATABASE_URL, SENTRY_DSN or a proxy would lead off this machine.
    variables = {"PATH": f"{command.parent}{os.pathsep}{os.defpath}", **settings}
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [command, *arguments], cwd=folder, env=variables, stdout=output, stderr=output
        )
    server = Server(f"http://{HOST}:{port}", process, log)
    try:
        _wait_until_listening(server, port)
        yield server
    finally:
        _stop(server)
    # oTree logs this harmless error when a real browser leaves a page.
    text = re.sub(
        r"closing handshake failed\n.*?(?=^INFO|\Z)", "", log.read_text(), flags=re.S | re.M
    )
    if "Traceback" in text:
        raise RuntimeError(f"{command.name} failed:\n{text[text.index('Traceback') :][:4000]}")


def _wait_until_listening(server: Server, port: int) -> None:
    give_up = time.monotonic() + _START_SECONDS
    while server.process.poll() is None and time.monotonic() < give_up:
        with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"The server did not start:\n{server.log.read_text()}")


def _stop(server: Server) -> None:
    # oTree leaves its child running.
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(server.process.pid).children(recursive=True):
            child.terminate()
    server.stop()
