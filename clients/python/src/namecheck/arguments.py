"""Checks what the application passes, and turns it into the text that the core and SQL take."""

import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from uuid import UUID

Scope = Mapping[str, object]

# What PostgreSQL's text cannot hold: a NUL, or a lone surrogate.
find_unsendable = re.compile(r"[\x00\ud800-\udfff]").search

# A UUID or a date goes as its text, which the column's type reads.
_to_json = json.JSONEncoder(default=str).encode


def scope_text(scope: Scope | None) -> str:
    if not scope:
        return ""
    if len(scope) == 1:
        ((column, value),) = scope.items()
        if type(value) in (int, str, UUID):
            return _one_column(column, value)
    return _to_json(dict(scope))


@lru_cache(maxsize=4096)
def _one_column(column: str, value: int | str | UUID) -> str:
    """Encodes the usual scope, a tenant's key. That takes longer than a mirror's whole check."""
    return _to_json({column: value})


def language_text(language: str | None) -> str:
    """Returns "" for the default. A language may come from a request, so no text is an error."""
    if language is None:
        return ""
    if not isinstance(language, str):
        raise TypeError(f"a language must be a str, not {type(language).__name__}")
    return language if language.isascii() and language.isprintable() else "en"


def require_holder(holder: object) -> None:
    if not isinstance(holder, str) or find_unsendable(holder):
        raise ValueError("a holder must be a str with no NUL or lone surrogate")


def require_positive(**arguments: float) -> None:
    for name, value in arguments.items():
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number, not {value!r}")
