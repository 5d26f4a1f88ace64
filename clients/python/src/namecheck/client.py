"""The client: asks the mirror, then the cache, then the database."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from . import clock
from .cache import TakenCache
from .database import Database, PooledDatabase, Rows
from .extension import Extension
from .mirror.follower import Mirror, State
from .pool import Pool
from .verdict import Verdict, refuse_unsendable

Scope = Mapping[str, object]

_CHECK = """
    SELECT * FROM {schema}.username_check(%(name)s, %(namespace)s, %(scope)s, %(current_name)s)"""

# The name is made to depend on the setting, so that the setting comes first.
_CHECK_AS_HOLDER = """
    SELECT verdict.*
    FROM pg_catalog.set_config('namecheck.holder', %(holder)s, true) holder,
         {schema}.username_check(CASE WHEN holder IS NOT NULL THEN %(name)s END,
                                 %(namespace)s, %(scope)s, %(current_name)s) verdict"""

_HOLD = """
    SELECT * FROM {schema}.username_hold(
        %(name)s, %(holder)s, %(duration)s, %(namespace)s, %(scope)s)"""
_RELEASE = "SELECT {schema}.username_release(%(name)s, %(holder)s, %(namespace)s, %(scope)s)"
_SUGGEST = "SELECT {schema}.username_suggest(%(name)s, %(count)s::int, %(namespace)s, %(scope)s)"
_NORMALIZE = "SELECT {schema}.username_normalize(%(name)s, %(namespace)s)"


@dataclass(frozen=True)
class Stats:
    """How one process's client is doing. See the README for the fields."""

    state: State
    detail: str | None
    lag: float | None
    memory_bytes: int
    downloads: int
    downloaded_bytes: int
    checks: int
    mirror_answers: int
    cache_answers: int

    @property
    def local_share(self) -> float:
        """The share of checks that needed no query."""
        return (self.mirror_answers + self.cache_answers) / max(self.checks, 1)


class Namecheck:
    """Checks, suggests and holds the names of one namespace. Threads may share it.

    `database` is a connection string or a `psycopg_pool.ConnectionPool`. Times are in seconds.
    """

    def __init__(
        self,
        database: str | Pool | Database = "",
        *,
        namespace: str = "default",
        mirror: bool = False,
        max_lag: float = 1.0,
        max_memory_bytes: int = 2 * 1024**3,
        predicate: Callable[[str], object] | None = None,
        cache_ttl: float = 1.0,
        max_connections: int = 4,
    ) -> None:
        _require_positive(
            max_lag=max_lag, max_memory_bytes=max_memory_bytes, max_connections=max_connections
        )
        if cache_ttl:
            _require_positive(cache_ttl=cache_ttl)
        if not isinstance(namespace, str) or not namespace or "\0" in namespace:
            raise ValueError(f"namespace must be a name, not {namespace!r}")

        self._namespace = namespace
        self._cache = TakenCache(cache_ttl)
        self._mirror_answers = self._cache_answers = self._other_answers = 0
        self._mirror: Mirror | None = None
        if isinstance(database, Database):
            if mirror:
                raise ValueError("a mirror needs a connection string or a pool")
            self._database = database
        else:
            _require_source(database)
            self._database = PooledDatabase(database, max_connections)
            if mirror:
                self._mirror = Mirror(database, namespace, max_lag, max_memory_bytes, predicate)
        self._extension = Extension(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ready(self, timeout: float | None = None) -> None:
        """Waits until the mirror answers, if there is one.

        Raises MirrorError where waiting cannot help, and TimeoutError after `timeout`.
        """
        if self._mirror:
            self._mirror.wait_until_ready(timeout)

    def close(self) -> None:
        """Stops the mirror, and closes the connections that the client opened."""
        if self._mirror:
            self._mirror.close()
        self._database.close()

    def certainly_available(self, name: str) -> bool:
        """Asks the mirror alone, and never blocks. False means "ask the database"."""
        return self.ask_mirror(name) is not None

    def ask_mirror(self, name: str) -> Verdict | None:
        """The same, with the verdict for an available name, and None for "ask the database"."""
        if self._mirror and (verdict := self._mirror.answer(name)) is not None:
            self._mirror_answers += 1
            return verdict
        self._other_answers += 1
        return None

    def check(
        self,
        name: str,
        *,
        scope: Scope | None = None,
        current_name: str | None = None,
        holder: str | None = None,
    ) -> Verdict:
        """Says whether the name may be had, by `holder` or by the owner of `current_name`."""
        if self._mirror and not scope and (verdict := self._mirror.answer(name)) is not None:
            self._mirror_answers += 1
            return verdict

        if (verdict := refuse_unsendable(name)) is not None:
            self._other_answers += 1
            return verdict

        is_same_for_all = not scope and not current_name and not holder
        if is_same_for_all and (verdict := self._cache.get(name)) is not None:
            self._cache_answers += 1
            return verdict

        self._other_answers += 1
        if not current_name or refuse_unsendable(current_name) is not None:
            current_name = None
        asked_at = clock.now()
        statement = _CHECK_AS_HOLDER if holder else _CHECK
        verdict = Verdict(*self._ask(statement, name, scope, holder, current_name=current_name)[0])
        if is_same_for_all:
            self._cache.offer(name, verdict, asked_at)
        return verdict

    def suggest(self, name: str, *, count: int = 5, scope: Scope | None = None) -> list[str]:
        """Returns up to `count` available names like this one."""
        if refuse_unsendable(name) is not None:
            return []
        return [suggestion for (suggestion,) in self._ask(_SUGGEST, name, scope, count=count)]

    def hold(
        self,
        name: str,
        holder: str,
        *,
        duration: float | timedelta = 600,
        scope: Scope | None = None,
    ) -> Verdict:
        """Checks the name and, if it is available, keeps it for the holder."""
        if (verdict := refuse_unsendable(name)) is not None:
            return verdict
        if not isinstance(duration, timedelta):
            duration = timedelta(seconds=duration)
        return Verdict(*self._ask(_HOLD, name, scope, holder, duration=duration)[0])

    def release(self, name: str, holder: str, *, scope: Scope | None = None) -> bool:
        """Ends a hold, and says whether there was one."""
        return refuse_unsendable(name) is None and bool(
            self._ask(_RELEASE, name, scope, holder)[0][0]
        )

    def normalize(self, name: str) -> str:
        """Tidies what was typed. Check and store the result."""
        if refuse_unsendable(name) is not None:
            return name
        return str(self._ask(_NORMALIZE, name)[0][0])

    def stats(self) -> Stats:
        mirror = self._mirror
        return Stats(
            state=mirror.state if mirror else "off",
            detail=mirror.detail if mirror else None,
            lag=mirror.lag if mirror else None,
            memory_bytes=mirror.memory_bytes if mirror else 0,
            downloads=mirror.downloads if mirror else 0,
            downloaded_bytes=mirror.downloaded_bytes if mirror else 0,
            checks=self._mirror_answers + self._cache_answers + self._other_answers,
            mirror_answers=self._mirror_answers,
            cache_answers=self._cache_answers,
        )

    def _ask(
        self,
        statement: str,
        name: str,
        scope: Scope | None = None,
        holder: str | None = None,
        **others: object,
    ) -> Rows:
        if holder is not None and (
            not isinstance(holder, str) or refuse_unsendable(holder) is not None
        ):
            raise ValueError("a holder must be a str with no NUL or lone surrogate")
        return self._extension.query(
            statement,
            name=name,
            namespace=self._namespace,
            # A UUID or a date goes as its text, which the column's type reads.
            scope=json.dumps(dict(scope), default=str) if scope else "{}",
            holder=holder,
            **others,
        )


def _require_positive(**arguments: float) -> None:
    for name, value in arguments.items():
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number, not {value!r}")


def _require_source(source: object) -> None:
    """Refuses a single connection or an async pool, which would otherwise fail obscurely."""
    if not isinstance(source, str) and (
        not callable(getattr(source, "connection", None)) or hasattr(source, "__aenter__")
    ):
        raise TypeError(
            "Namecheck takes a connection string or a psycopg_pool.ConnectionPool, "
            f"not {type(source).__name__}"
        )
