"""The answer about a name."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import psycopg

from .arguments import find_unsendable


class _Details(dict[str, Any]):
    """A dict, so that it can be sent as JSON, but frozen, since callers share verdicts."""

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("a verdict's details cannot be changed; copy them with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return _Details, (dict(self),)


class Verdict(NamedTuple):
    """Whether a name may be had. `message` is a sentence for the person who typed it."""

    available: bool
    reason: str
    message: str
    decided_by: str  # As in SQL; or "mirror"; or "cache", for a remembered taken name.
    details: Mapping[str, Any] = _Details()

    def __bool__(self) -> bool:
        """Makes `if names.check(name):` mean what it seems to."""
        return self.available


# Only an owner or a moderator gets the last three. Applications often connect as the owner and
# send verdicts to a browser, so they are left out.
_NOT_DETAILS = {"available", "reason", "message", "decided_by", "entry", "kind", "similar_to"}


def read_verdict(fields: Mapping[str, Any]) -> Verdict:
    """Takes an object like that of username_explain."""
    details = _Details({key: fields[key] for key in fields if key not in _NOT_DETAILS})
    return Verdict(
        fields["available"], fields["reason"], fields["message"], fields["decided_by"], details
    )


@lru_cache(maxsize=256)
def parse_verdict(text: str | bytes) -> Verdict:
    """Takes its JSON. Most checks give one of a few texts."""
    return read_verdict(json.loads(text))


def refuse_unsendable(name: str) -> Verdict | None:
    """Refuses a name with a NUL or a lone surrogate, which PostgreSQL's text cannot hold."""
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    if not (found := find_unsendable(name)):
        return None
    code = f"U+{ord(found[0]):04X}"
    message = f"A name cannot contain the invisible character {code}. Type the name again."
    return Verdict(False, "bad_character", message, "rules", _Details(position=found.start() + 1))


def driver_error(error: BaseException | None) -> psycopg.Error | None:
    """Finds psycopg's error, which Django and SQLAlchemy give as the cause of their own."""
    while error is not None and not isinstance(error, psycopg.Error):
        error = error.__cause__
    return error
