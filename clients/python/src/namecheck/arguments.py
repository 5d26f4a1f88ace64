"""Checks what the application passes, and turns it into the text that the core and SQL take."""

import json
import math
import re
from collections.abc import Mapping

Scope = Mapping[str, object]

# What PostgreSQL's text cannot hold: a NUL, or a lone surrogate.
find_unsendable = re.compile(r"[\x00\ud800-\udfff]").search

# A UUID or a date goes as its text, which the column's type reads.
_to_json = json.JSONEncoder(default=str).encode


def scope_text(scope: Scope | None) -> str:
    return _to_json(dict(scope)) if scope else ""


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
