"""A PostgreSQL of its own on loopback, in a temporary folder.

`python tests/cluster.py scripts/test` runs a command with one, whose address is in the environment.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

VARIABLE = "PROBAND_TEST_POSTGRES"


def programs():
    on_path = shutil.which("pg_ctl")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    return found[-1].parent if found else None


class Cluster:
    def __init__(self):
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="proband-postgres-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://proband@127.0.0.1:{self._port}/postgres"
        self._run(
            "initdb", "-U", "proband", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self.folder} -c max_connections=400"
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def close(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        line = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(line, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    if programs() is None:
        sys.exit("PostgreSQL is not installed.")
    cluster = Cluster()
    try:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {VARIABLE: cluster.url}))
    finally:
        cluster.close()
