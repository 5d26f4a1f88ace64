"""The statements that call the extension's functions for an application.

JSON comes as text, since the application's connections may have loaders of their own for it.
"""

import json
import math
from datetime import timedelta
from typing import Any, NamedTuple

from . import clock
from .database import Database
from .extension import Extension
from .verdict import Verdict, driver_error, parse_verdict, read_verdict

# How long checks go singly to a catalog that has not been updated to 1.2.
_OLD_CATALOG_SECONDS = 60


class Check(NamedTuple):
    """The arguments of one check. An empty string stands for the default."""

    name: str
    scope: str = ""
    current_name: str = ""
    holder: str = ""
    language: str = ""


def _with_settings(expression: str) -> str:
    """Returns a query for a value, with the holder and the language set while it is computed.

    The settings are restored, as the statement may be part of the application's transaction. The
    volatile calls keep the subqueries from being merged, and so fix the order.
    """
    return f"""
        SELECT answer, pg_catalog.set_config('namecheck.holder', holder, true) IS NULL,
               pg_catalog.set_config('namecheck.language', language, true) IS NULL
        FROM (SELECT holder, language, {expression} AS answer
              FROM (SELECT holder, language,
                      pg_catalog.set_config('namecheck.holder', COALESCE(%(holder)s, holder), true),
                      pg_catalog.set_config(
                        'namecheck.language', COALESCE(%(language)s, language), true)
                    FROM pg_catalog.current_setting('namecheck.holder', true) holder,
                         pg_catalog.current_setting('namecheck.language', true) language) applied
             ) answered"""


_EXPLAIN = "{schema}.username_explain(%(name)s, %(namespace)s, %(scope)s, %(current_name)s)"
_CHECK = f"SELECT {_EXPLAIN}::text"
_CHECK_WITH_SETTINGS = _with_settings(f"{_EXPLAIN}::text")
# The catalog of 1.0 has no username_explain, and so gives no details.
_CHECK_IN_1_0 = _with_settings("""pg_catalog.to_json(
    {schema}.username_check(%(name)s, %(namespace)s, %(scope)s, %(current_name)s))::text""")

_CHECK_ALL = """
    SELECT verdict::text, remember FROM {schema}.username_explain_many(
        %(names)s::text[], %(namespace)s, %(scopes)s::text[], %(current_names)s::text[],
        %(holders)s::text[], %(languages)s::text[], %(for_mirror)s)"""

# username_hold gives no details, so a refused name is checked once more.
_HOLD = _with_settings(f"""(
    SELECT pg_catalog.jsonb_build_array(hold, CASE WHEN NOT hold.available THEN {_EXPLAIN} END)
    FROM {{schema}}.username_hold(%(name)s, %(own_holder)s, %(duration)s, %(namespace)s, %(scope)s)
         hold)::text""")

_SUGGEST = _with_settings("""pg_catalog.to_json(ARRAY(
    SELECT {schema}.username_suggest(%(name)s, %(count)s::int, %(namespace)s, %(scope)s)))::text""")
_RELEASE = "SELECT {schema}.username_release(%(name)s, %(holder)s, %(namespace)s, %(scope)s)"
_NORMALIZE = "SELECT {schema}.username_normalize(%(name)s, %(namespace)s)"


class Functions:
    def __init__(self, database: Database, namespace: str) -> None:
        self._extension = Extension(database)
        self._namespace = namespace
        self._old_catalog_until = -math.inf

    def check(self, check: Check) -> Verdict:
        statement = _CHECK_WITH_SETTINGS if check.holder or check.language else _CHECK
        if self._extension.version() == "1.0":
            statement = _CHECK_IN_1_0
        return parse_verdict(self._value(statement, check))

    def check_all(
        self, checks: list[Check], for_mirror: bool
    ) -> list[tuple[Verdict | None, bytes | None]]:
        """Returns each check's verdict, and what a mirror may remember of it.

        A check with no verdict must be made alone, which will raise its error if it has one.
        """
        if clock.now() < self._old_catalog_until:
            return [(None, None)] * len(checks)
        names, scopes, current_names, holders, languages = zip(*checks, strict=True)
        try:
            rows = self._extension.query(
                _CHECK_ALL,
                names=_array(names),
                namespace=self._namespace,
                scopes=_optional_array(scopes),
                current_names=_optional_array(current_names),
                holders=_optional_array(holders),
                languages=_optional_array(languages),
                for_mirror=for_mirror,
            )
        except Exception as error:
            if (cause := driver_error(error)) is None or cause.sqlstate != "42883":
                raise
            self._old_catalog_until = clock.now() + _OLD_CATALOG_SECONDS
            return [(None, None)] * len(checks)
        return [(verdict and parse_verdict(verdict), remember) for verdict, remember in rows]

    def hold(self, check: Check, duration: timedelta) -> Verdict:
        interval = f"{duration // timedelta(microseconds=1)} microseconds"
        both = self._value(_HOLD, check, own_holder=check.holder, duration=interval)
        held, explained = json.loads(both)
        agrees = explained and explained["reason"] == held["reason"]
        return read_verdict(explained | held if agrees else held)

    def release(self, check: Check) -> bool:
        return bool(self._value(_RELEASE, check, holder=check.holder))

    def suggest(self, check: Check, count: int) -> list[str]:
        return list(json.loads(self._value(_SUGGEST, check, count=count)))

    def normalize(self, name: str) -> str:
        return str(self._value(_NORMALIZE, Check(name)))

    def _value(self, statement: str, check: Check, **others: object) -> Any:
        parameters = {
            "name": check.name,
            "namespace": self._namespace,
            "scope": check.scope or "{}",
            "current_name": check.current_name or None,
            "holder": check.holder or None,
            "language": check.language or None,
        }
        return self._extension.query(statement, **parameters | others)[0][0]


def _array(values: tuple[str, ...]) -> str:
    """Returns the text of an SQL array."""
    return "{" + ",".join(map(_quoted, values)) + "}"


def _optional_array(values: tuple[str, ...]) -> str | None:
    """The same, with a null for each default, and None if all are."""
    if not any(values):
        return None
    return "{" + ",".join([_quoted(value) if value else "NULL" for value in values]) + "}"


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
