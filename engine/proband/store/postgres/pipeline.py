"""Sends several statements to PostgreSQL in one round trip, through libpq's pipeline mode.

psycopg has a pipeline of its own, but spends several times as long on each statement.
"""

import itertools
from collections.abc import Generator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg.adapt import Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGconn, PGresult
from psycopg.waiting import Wait

Connection = psycopg.Connection[Any]
Statement = tuple[str, Sequence[Any]]
"""SQL with $1, $2 and so on, and its parameters."""

_MOST_PREPARED = 500
_INTEGER, _FLOAT, _BYTES, _UNKNOWN = 20, 701, 17, 0
_TYPES = {int: _INTEGER, bool: _INTEGER, float: _FLOAT, bytes: _BYTES}
"""PostgreSQL's number for each type. Of a text or None, it works the type out itself."""
_numbers = itertools.count()
_prepared = WeakKeyDictionary[Connection, dict[tuple[str, tuple[int, ...]], bytes]]()


def exchange(connection: Connection, statements: Sequence[Statement]) -> list[list[Any]]:
    """Run the statements in order, and return each one's rows. Raise the first one's error."""
    pgconn, known = connection.pgconn, _prepared.setdefault(connection, {})
    expected: list[tuple[str, tuple[int, ...]] | None] = []
    """For each result to come, the statement that it prepares, or None if it runs one."""
    try:
        pgconn.enter_pipeline_mode()
        for text, parameters in statements:
            types = tuple([_TYPES.get(type(one), _UNKNOWN) for one in parameters])
            values, formats = [*map(_encoded, parameters)], [one == _BYTES for one in types]
            if (key := (text, types)) not in known and len(known) < _MOST_PREPARED:
                known[key] = f"proband_{next(_numbers)}".encode()
                pgconn.send_prepare(known[key], text.encode(), types)
                expected.append(key)
            if key in known:
                pgconn.send_query_prepared(known[key], values, formats)
            else:
                pgconn.send_query_params(text.encode(), values, types, formats)
            expected.append(None)
        pgconn.pipeline_sync()
        results = connection.wait(_results(pgconn))
        pgconn.exit_pipeline_mode()
    except BaseException:
        pgconn.finish()  # It is in the middle of a pipeline, so the pool must replace it.
        raise
    for prepared, result in zip(expected, results, strict=False):
        if prepared and result.status != ExecStatus.COMMAND_OK:
            del known[prepared]
    for result in (one for one in results if one.status == ExecStatus.FATAL_ERROR):
        raise error_from_result(result)
    own = (result for prepared, result in zip(expected, results, strict=True) if not prepared)
    return [_rows(connection, result) if result.ntuples else [] for result in own]


def _encoded(value: Any) -> bytes | None:
    """Return a parameter as libpq takes it. PostgreSQL's text cannot hold a zero byte."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode()
    if value is None or isinstance(value, bytes):
        return value
    return str(int(value) if isinstance(value, bool) else value).encode()


def _results(pgconn: PGconn) -> Generator[Wait, Any, list[PGresult]]:
    """Send what is buffered, and collect the results. This yields whenever it must wait."""
    while pgconn.flush():
        yield Wait.RW
        pgconn.consume_input()
    results: list[PGresult] = []
    while True:
        while pgconn.is_busy():
            yield Wait.R
            pgconn.consume_input()
        if (result := pgconn.get_result()) is None:
            if pgconn.status != psycopg.pq.ConnStatus.OK:
                raise psycopg.OperationalError("the connection was lost")
        elif result.status == ExecStatus.PIPELINE_SYNC:
            return results
        else:
            results.append(result)


def _rows(connection: Connection, result: PGresult) -> list[Any]:
    loader = Transformer(connection)
    loader.set_pgresult(result)
    return loader.load_rows(0, result.ntuples, tuple)
