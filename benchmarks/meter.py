"""Reads how much CPU time and memory a server's processes use."""

import psutil

from proband.testing.server import Server


def processes(server: Server) -> list[psutil.Process]:
    """Return the master process, followed by its workers."""
    master = psutil.Process(server.process.pid)
    return [master, *master.children()]


def cpu_seconds(server: Server) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes(server))


def megabytes(server: Server) -> list[float]:
    """Return each process's resident memory. Memory that they share is counted in each."""
    return [process.memory_info().rss / 1e6 for process in processes(server)]


def compared(first: float, last: float, unit: str) -> str:
    return f"{first:.2f} and {last:.2f} {unit}: {last / first:.2f} times"


def memory(server: Server) -> str:
    """Return all processes' memory, as the sum of each one's and with shared pages counted once."""
    once = sum(process.memory_full_info().pss for process in processes(server)) / 1e6
    return f"{once:.0f} MB ({sum(megabytes(server)):.0f} MB if shared memory is counted in each)"
