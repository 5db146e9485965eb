"""Measures page turns on PostgreSQL, in a temporary schema."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks import turns

VARIABLE = "PROBAND_TEST_POSTGRES"


def run(db: Path) -> Iterator[tuple[str, str]]:
    if VARIABLE not in os.environ:
        yield "Skipped", "Run: python tests/cluster.py scripts/bench postgres"
        return
    with temporary_schema() as url:
        yield from turns.run(url)


@contextmanager
def temporary_schema() -> Iterator[str]:
    """Yield the address of an empty schema in the tests' PostgreSQL."""
    url, schema = os.environ[VARIABLE], f"bench_{os.getpid()}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        finally:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")
