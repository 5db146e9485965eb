"""Defines the command line of `scripts/bench`."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks import (
    admin,
    big_groups,
    builder,
    claims,
    growth,
    importing,
    long_games,
    models,
    postgres,
    power,
    release,
    slow_disk,
    soak,
    streams,
    tasks,
    thinking,
    turns,
    two_servers,
    verify,
    waiting,
    waves,
)
from benchmarks.peers import compare

BENCHMARKS: dict[str, Callable[[Path], Iterator[tuple[str, str]]]] = {
    "turns": turns.run,
    "slow-disk": slow_disk.run,
    "postgres": postgres.run,
    "two-servers": two_servers.run,
    "growth": growth.run,
    "long-games": long_games.run,
    "big-groups": big_groups.run,
    "thinking": thinking.run,
    "release": release.run,
    "waiting": waiting.run,
    "admin": admin.run,
    "models": models.run,
    "streams": streams.run,
    "verify": verify.run,
    "builder": builder.run,
    "import": importing.run,
    "tasks": tasks.run,
    "waves": waves.run,
    "claims": claims.run,
    "power": power.run,
    "soak": soak.run,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--peers", is_flag=True, help="Compare with oTree and uproot instead.")
def main(names: list[str], peers: bool) -> None:
    """Run the named benchmarks, or all but soak."""
    if peers:
        compare.run()
        return
    for name in names or [name for name in BENCHMARKS if name != "soak"]:
        click.secho(name, bold=True)
        # Stay in the checkout: the system's temporary folder may be in memory, where fsync is free.
        with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
            for label, figure in BENCHMARKS[name](Path(folder, "bench.db")):
                click.echo(f"  {label:38}{figure}")


main(prog_name="scripts/bench")
