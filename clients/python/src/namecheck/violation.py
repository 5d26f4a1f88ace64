"""Reads which constraint an error is about: from its fields, or else from its text.

Citus drops those fields from a worker's error. The error may be from psycopg, psycopg2, asyncpg or
pg8000. They are told apart by their shapes, so that none needs to be installed.
"""

import re
from typing import Any, NamedTuple

CHECK_VIOLATION = "23514"
_UNIQUE_VIOLATION = "23505"
_EXCLUSION_VIOLATION = "23P01"
_VIOLATIONS = (CHECK_VIOLATION, _UNIQUE_VIOLATION, _EXCLUSION_VIOLATION)
# What Citus gives in place of a worker's code when it sends rows by COPY, as for INSERT ... SELECT.
_INTERNAL_ERROR = "XX000"

# The message of the extension's trigger, which is never translated. It ends with the
# constraint's name.
_REFUSAL = re.compile(r'name in column "(.*?)" of relation ".*" \[(namecheck_\w+)\]', re.DOTALL)

# PostgreSQL's messages and their codes. Each must match whole, as others may quote a value.
_MESSAGES = {
    'duplicate key value violates unique constraint "(.*)"': _UNIQUE_VIOLATION,
    'conflicting key value violates exclusion constraint "(.*)"': _EXCLUSION_VIOLATION,
    '(?:new row for relation|value for domain) .* violates check constraint "(.*)"': (
        CHECK_VIOLATION
    ),
}


class Violation(NamedTuple):
    """What is known of a write that a constraint, an index or the extension refused."""

    sqlstate: str
    detail: str
    constraint: str = ""
    column: str | None = None
    table: str | None = None


class _Fields(NamedTuple):
    """The fields of the server's error, under libpq's names."""

    sqlstate: str | None
    message_primary: str | None
    message_detail: str | None
    constraint_name: str | None
    column_name: str | None
    table_name: str | None


# The same fields as asyncpg names them, and as the protocol's codes, which pg8000 keeps.
_ASYNCPG_NAMES = ("sqlstate", "message", "detail", "constraint_name", "column_name", "table_name")
_PROTOCOL_CODES = "CMDnct"


def _driver_fields(error: Any) -> _Fields | None:
    if hasattr(error, "diag"):
        return _Fields(*(getattr(error.diag, name, None) for name in _Fields._fields))
    if all(hasattr(error, name) for name in _ASYNCPG_NAMES):
        return _Fields(*(getattr(error, name) for name in _ASYNCPG_NAMES))
    if error.args and isinstance(error.args[0], dict) and "C" in error.args[0]:
        return _Fields(*map(error.args[0].get, _PROTOCOL_CODES))
    return None


def _find_fields(error: BaseException | None) -> _Fields | None:
    """Finds the driver's error, which Django and SQLAlchemy give as the cause of their own."""
    while error is not None:
        if (fields := _driver_fields(error)) is not None:
            return fields
        error = error.__cause__
    return None


def read_violation(error: BaseException) -> Violation | None:
    """Returns what was violated, or None for an error of another kind."""
    if (fields := _find_fields(error)) is None:
        return None
    sqlstate, detail = fields.sqlstate or "", fields.message_detail or ""
    if not fields.constraint_name:
        message = fields.message_primary or ""
        found = _read_refusal(message, detail) or _read_constraint(message, detail)
        if found and sqlstate in (found.sqlstate, _INTERNAL_ERROR):
            return found
    if sqlstate not in _VIOLATIONS:
        return None
    constraint = fields.constraint_name or ""
    return Violation(sqlstate, detail, constraint, fields.column_name, fields.table_name)


def _read_refusal(message: str, detail: str) -> Violation | None:
    """Reads a message of the extension's."""
    if not (found := _REFUSAL.fullmatch(message)):
        return None
    column, constraint = found.groups()
    sqlstate = _UNIQUE_VIOLATION if constraint == "namecheck_taken" else CHECK_VIOLATION
    return Violation(sqlstate, detail, constraint, column)


def _read_constraint(message: str, detail: str) -> Violation | None:
    """Reads a message of PostgreSQL's."""
    for wording, sqlstate in _MESSAGES.items():
        if found := re.fullmatch(wording, message, re.DOTALL):
            return Violation(sqlstate, detail, found[1])
    return None
