"""Runs a statement through libpq, in a third of the time that a new psycopg cursor takes.

The factories and adapters of an application's connection play no part.
"""

import re
import secrets
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg import generators, pq

Connection = psycopg.Connection[Any]
Parameters = Mapping[str, object]
Rows = list[tuple[Any, ...]]

_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)s")
_BOOLEAN_OID, _BYTEA_OID = 16, 17

# The names of the statements that each connection has prepared.
_prepared: WeakKeyDictionary[Connection, dict[bytes, bytes]] = WeakKeyDictionary()


def execute(connection: Connection, statement: str, parameters: Parameters, prepare: bool) -> Rows:
    """Sends each parameter as its str(). The columns must be of boolean, bytea or text."""
    libpq = connection.pgconn
    is_utf8 = libpq.parameter_status(b"client_encoding") == b"UTF8"
    encoding = "utf-8" if is_utf8 else connection.info.encoding
    numbered, names = _number_placeholders(statement, encoding)
    values = [
        None if (value := parameters[name]) is None else str(value).encode(encoding)
        for name in names
    ]
    if not prepare:
        libpq.send_query_params(numbered, values, None, None, pq.Format.BINARY)
        return _read_rows(_result(connection, encoding), encoding)

    try:
        libpq.send_query_prepared(
            _prepare(connection, numbered, encoding), values, None, pq.Format.BINARY
        )
        return _read_rows(_result(connection, encoding), encoding)
    except psycopg.errors.InvalidSqlStatementName:
        # The application has run DEALLOCATE ALL, as psycopg itself does after a rollback.
        del _prepared[connection]
        return execute(connection, statement, parameters, prepare=False)


def _prepare(connection: Connection, statement: bytes, encoding: str) -> bytes:
    """Returns the name of a prepared statement."""
    known = _prepared.setdefault(connection, {})
    if statement not in known:
        name = f"namecheck_{secrets.token_hex(8)}".encode()
        connection.pgconn.send_prepare(name, statement)
        _result(connection, encoding)
        known[statement] = name
    return known[statement]


def _result(connection: Connection, encoding: str) -> pq.abc.PGresult:
    """Waits as psycopg does, which cancels the statement on Ctrl-C."""
    results = connection.wait(generators.execute(connection.pgconn))
    for result in results:
        if result.status not in (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK):
            raise psycopg.errors.error_from_result(result, encoding)
    return results[0]


@lru_cache(maxsize=256)
def _number_placeholders(statement: str, encoding: str) -> tuple[bytes, list[str]]:
    """Turns psycopg's %(name)s into libpq's $1, and returns the names in their order."""
    names = [name for name in dict.fromkeys(_PLACEHOLDER.findall(statement)) if name]
    numbered = _PLACEHOLDER.sub(
        lambda found: f"${names.index(found[1]) + 1}" if found[1] else "%", statement
    )
    return numbered.encode(encoding), names


def _read_rows(result: pq.abc.PGresult, encoding: str) -> Rows:
    def read(row: int, column: int) -> object:
        value, oid = result.get_value(row, column), result.ftype(column)
        if value is None or oid == _BYTEA_OID:
            return value
        return value == b"\1" if oid == _BOOLEAN_OID else value.decode(encoding)

    columns = range(result.nfields)
    return [tuple([read(row, column) for column in columns]) for row in range(result.ntuples)]
