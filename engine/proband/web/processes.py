"""Runs commands such as `proband simulate` for the admin, each in a process of its own."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from proband.core.errors import ProbandError

_TIMEOUT_SECONDS = 120
_HEARTBEAT_SECONDS = 0.3
_STALE_SECONDS = 10
_SHOWN_BYTES = 20_000
_PROBAND = [sys.executable, "-P", "-X", "utf8", "-m", "proband"]


def run(arguments: Sequence[str]) -> tuple[bool, str]:
    """Run a `proband` command to its end. Return whether it succeeded, and what it printed."""
    try:
        done = subprocess.run(
            [*_PROBAND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ProbandError(
            f"This took more than {_TIMEOUT_SECONDS} seconds, and was stopped.\n"
            f"For a study this long, run proband {arguments[0]} in a terminal."
        ) from None
    return not done.returncode, done.stdout[-_SHOWN_BYTES:].decode(errors="replace").strip()


class BackgroundCommand:
    """Runs a command, such as a simulation, that outlasts the request which started it.

    Its state is kept in files, so that any worker can show its progress or stop it.
    """

    def __init__(self, folder: Path) -> None:
        self._heartbeat_file, self._output_file = folder / "running", folder / "output"
        self._stop_file = folder / "stop"

    @property
    def is_running(self) -> bool:
        with suppress(OSError):
            return time.time() - self._heartbeat_file.stat().st_mtime < _STALE_SECONDS
        return False

    @property
    def output(self) -> str:
        with suppress(OSError):
            return self._output_file.read_bytes()[-_SHOWN_BYTES:].decode(errors="replace").strip()
        return ""

    def start(self, arguments: Sequence[str], db: str) -> None:
        if self.is_running:
            raise ProbandError(
                f"proband {arguments[0]} is still running.\nWait for it, or stop it."
            )
        self._output_file.parent.mkdir(0o700, exist_ok=True)
        self._stop_file.unlink(missing_ok=True)
        with self._output_file.open("wb") as log:
            process = subprocess.Popen(
                [*_PROBAND, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # It may contain a password, and other users can see a process's arguments.
                env=os.environ | {"PROBAND_DB": db},
            )
        self._heartbeat_file.touch()
        threading.Thread(target=self._watch, args=[process], daemon=True).start()

    def stop(self) -> None:
        if self.is_running:
            self._stop_file.touch()

    def _watch(self, process: "subprocess.Popen[bytes]") -> None:
        """Touch the heartbeat file while the process runs, and pass on a request to stop."""
        stopped = False
        while process.poll() is None:
            self._heartbeat_file.touch()
            if self._stop_file.exists() and not stopped:
                stopped = True
                # As after Ctrl-C, the command then stores the replies that are under way.
                process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
            time.sleep(_HEARTBEAT_SECONDS)
        self._heartbeat_file.unlink(missing_ok=True)
