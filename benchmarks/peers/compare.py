"""Runs the same survey and the same game on Proband, oTree and uproot, and prints a table.

Each is served on loopback by its own production command, with one worker and its own defaults for
SQLite. One client drives all three, and makes the requests that each system's page would make:
it follows redirects, and opens the websocket that every page of oTree and uproot opens.

Joining is not measured. The peers create their participants with the session and Proband creates
each on arrival, so on all three everybody has the survey's first page before measuring starts.

Afterwards the server is started anew, and what it has stored is compared with what was sent.
"""

import os
import platform
import re
import tempfile
from pathlib import Path
from statistics import quantiles

import click
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.peers import game, phone, survey
from benchmarks.peers.on_otree import OTree
from benchmarks.peers.on_proband import Proband
from benchmarks.peers.on_uproot import Uproot
from benchmarks.peers.system import System
from benchmarks.release import PLAYERS
from benchmarks.turns import AT_ONCE
from proband.testing.browser import chromium


def run() -> None:
    systems: list[System] = [Proband(), OTree(), Uproot()]
    results = [_measure(system) for system in systems]
    columns = [_figures(*result) for result in results]
    table = Table("", *(f"{s.name} {s.version}" for s in systems), box=box.MARKDOWN)
    for label in columns[0]:
        table.add_row(label, *(column[label] for column in columns))
    click.echo(
        f"Survey: {survey.PARTICIPANTS} participants, {AT_ONCE} at a time. "
        f"Game: {PLAYERS} players at once."
    )
    Console(width=100).print(table)
    ours, *theirs = (turns.cpu_seconds for turns, *_ in results)
    shares = " and ".join(
        f"{ours / cpu:.0%} of {peer.name}'s" for peer, cpu in zip(systems[1:], theirs, strict=True)
    )
    click.echo(f"Proband's CPU per page turn is {shares}, on {_hardware()}.")


def _measure(system: System) -> tuple[survey.Turns, list[float], phone.Felt]:
    click.echo(f"Measuring {system.name} ...", err=True)
    # Stay in the checkout: the system's temporary folder may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as name:
        folder = Path(name).resolve()
        with system.serve(folder) as server:
            turns = survey.run(system, server)
            played = game.run(system, server)
        with system.serve(folder) as server:
            survey.check(turns, system.stored(server, folder, survey.STUDY))
            records = system.stored(server, folder, game.STUDY)
            game.check(played, records)
        (folder / "phone").mkdir()
        with system.serve(folder / "phone") as server, chromium() as browser:
            felt = phone.run(system, server, browser)
    return turns, list(game.delays(played, records)), felt


def _figures(turns: survey.Turns, delays: list[float], felt: phone.Felt) -> dict[str, str]:
    reply, release = quantiles(turns.replies, n=100), quantiles(delays, n=100)
    count = len(turns.replies)
    return {
        "Server CPU per page turn": f"{1000 * turns.cpu_seconds / count:.2f} ms",
        "Page turns a second": f"{count / turns.seconds:.0f}",
        "Reply time, p50": f"{1000 * reply[49]:.0f} ms",
        "Reply time, p99": f"{1000 * reply[98]:.0f} ms",
        "Release time, median": f"{1000 * release[49]:.0f} ms",
        "Release time, p99": f"{1000 * release[98]:.0f} ms",
        "Bytes per page turn": f"{turns.received / count:,.0f}",
        "Memory, all processes": f"{turns.megabytes:.0f} MB",
        "Phone: first question": f"{felt.first_page:.2f} s",
        "Phone: bytes until then": f"{felt.first_bytes / 1000:,.0f} kB",
        "Phone: page turn": f"{1000 * felt.page_turn:.0f} ms",
        "CPU per participant, in browsers": f"{1000 * felt.cpu_seconds:.0f} ms",
    }


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
