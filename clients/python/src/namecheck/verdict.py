"""The answer about a name, and how to get one from a write that was refused."""

import re
from collections.abc import Collection
from typing import NamedTuple

import psycopg

from .shard_names import is_shards_constraint
from .violation import CHECK_VIOLATION, read_violation


class Verdict(NamedTuple):
    """Whether a name may be had. `message` is a sentence for the person who typed it."""

    available: bool
    reason: str
    message: str
    decided_by: str

    def __bool__(self) -> bool:
        """Makes `if names.check(name):` mean what it seems to."""
        return self.available


_TAKEN = Verdict(False, "taken", "That name is taken.", "index")
_BAD_FORMAT = Verdict(
    False, "bad_format", "That name is not in a format that is allowed. Try another.", "rules"
)
_DECIDED_BY = {
    "bad_character": "rules",
    "too_short": "rules",
    "too_long": "rules",
    "bad_separator": "rules",
    "mixed_scripts": "rules",
    "bad_format": "rules",
    "reserved": "reserved",
    "blocked": "reserved",
    "held": "held",
    "taken": "index",
    "too_similar": "index",
}

_UNSENDABLE = re.compile(r"[\x00\ud800-\udfff]")

# The key in a duplicate's detail, such as `Key (lower(name::text))=(bob) already exists.`
_KEY = re.compile(r"\((.*?)\)=\(")
# Its strings, casts and functions, which are passed over, and its columns.
_KEY_PARTS = re.compile(r"""'[^']*'|::[\w ]+|(?:\w+|"[^"]*")\(|"((?:[^"]|"")+)"|([\w$]+)""")


def refuse_unsendable(name: str) -> Verdict | None:
    """Refuses a name with a NUL or a lone surrogate, which PostgreSQL's text cannot hold."""
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    if not (found := _UNSENDABLE.search(name)):
        return None
    code = f"U+{ord(found[0]):04X}"
    message = f"A name cannot contain the invisible character {code}. Type the name again."
    return Verdict(False, "bad_character", message, "rules")


def driver_error(error: BaseException | None) -> psycopg.Error | None:
    """Finds psycopg's error, which Django and SQLAlchemy give as the cause of their own."""
    while error is not None and not isinstance(error, psycopg.Error):
        error = error.__cause__
    return error


def verdict_from_error(
    error: BaseException, *, column: str | None = None, constraints: str | Collection[str] = ()
) -> Verdict | None:
    """Returns the verdict for a write that was refused because of its name, or else None.

    The table's own indexes and checks may be about anything, such as an e-mail address. So they
    count only if they are among `constraints`, or if a duplicate's key has the `column`.
    """
    cause = driver_error(error)
    violation = None if cause is None else read_violation(cause)
    if violation is None:
        return None

    prefix, _, reason = violation.constraint.partition("_")
    if prefix == "namecheck" and reason in _DECIDED_BY:
        if column is not None and violation.column not in (None, column):
            return None
        return Verdict(False, reason, violation.detail, _DECIDED_BY[reason])

    is_named = any(
        each == violation.constraint or is_shards_constraint(violation, each)
        for each in ([constraints] if isinstance(constraints, str) else constraints)
    )
    if violation.sqlstate == CHECK_VIOLATION:
        return _BAD_FORMAT if is_named else None
    return _TAKEN if is_named or column in _key_columns(violation.detail) else None


def _key_columns(detail: str) -> set[str]:
    key = _KEY.search(detail)
    parts = _KEY_PARTS.findall(key[1]) if key else []
    return {quoted.replace('""', '"') or plain for quoted, plain in parts if quoted or plain}
