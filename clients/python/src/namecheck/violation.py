"""Reads which constraint an error is about: from its fields, or else from its text.

Citus drops those fields from a worker's error.
"""

import re
from typing import NamedTuple

import psycopg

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


def read_violation(error: psycopg.Error) -> Violation | None:
    """Returns what was violated, or None for an error of another kind."""
    fields = error.diag
    sqlstate, detail = error.sqlstate or "", fields.message_detail or ""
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
