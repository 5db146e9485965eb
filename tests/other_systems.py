"""Runs the `proband` command on Linux, with the branches that macOS or Windows would take.

`PRETEND_SYSTEM` names the system. For macOS, `PRETEND_CERTIFICATES` is the file that stands for
the system's own list of certificates.
"""

import os


def pretend_macos():
    from gevent import monkey

    monkey.patch_all()  # As `serve` does, before anything imports truststore.
    import platform
    import urllib.request

    import truststore  # noqa: F401  It must pick its Linux backend, which is all that runs here.

    first_process = os.getpid()

    def getproxies():
        if os.getpid() != first_process:
            os._exit(1)  # Asking the system's settings after a fork can crash the process.
        return {}

    platform.system, urllib.request.getproxies = lambda: "Darwin", getproxies
    from proband.agents.endpoints import connection

    connection.MACOS_CERTIFICATES = os.environ["PRETEND_CERTIFICATES"]


def pretend_windows():
    import platform

    import truststore  # noqa: F401

    from proband.web.server import run

    platform.system, run.HAS_FORK = lambda: "Windows", False


if __name__ == "__main__":
    {"macos": pretend_macos, "windows": pretend_windows}[os.environ["PRETEND_SYSTEM"]]()
    from proband.cli import main

    main(prog_name="proband")
