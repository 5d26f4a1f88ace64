"""The client: asks the mirror, and leaves the rest to the database."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from . import clock, core
from .arguments import (
    Scope,
    language_text,
    require_holder,
    require_positive,
    scope_text,
)
from .batches import Batches
from .cache import TakenCache
from .database import Database, PooledDatabase
from .functions import Check, Functions
from .mirror.follower import Limits, Mirror, State
from .name_tests import require_plain_function
from .pool import Pool
from .verdict import Verdict, refuse_unsendable

__all__ = ["Namecheck", "Scope", "Stats"]

_log = logging.getLogger("namecheck")


@dataclass(frozen=True)
class Stats:
    """How one process's client is doing."""

    state: State  # The mirror answers only while this is "ready".
    detail: str | None  # Why the mirror does not answer.
    lag: float | None  # The age, in seconds, of the last poll that confirmed the copy.
    memory_bytes: int  # The size of the filters.
    downloads: int
    downloaded_bytes: int
    checks: int
    mirror_answers: int  # Checks that the filters or the policy answered, with no query.
    cache_answers: int  # Checks that a remembered taken name answered, with no query.
    remembered: int  # Taken names that the mirror remembers.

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
        language: str | None = None,
        mirror: bool = False,
        max_lag: float = 1.0,
        max_memory_bytes: int = 2 * 1024**3,
        taken_bytes: int = 8 * 1024**2,
        predicate: Callable[[str], object] | None = None,
        cache_ttl: float | None = None,
        max_connections: int = 4,
        prepare: bool = False,
    ) -> None:
        require_positive(
            max_lag=max_lag, max_memory_bytes=max_memory_bytes, max_connections=max_connections
        )
        max_connections = math.ceil(max_connections)
        if cache_ttl:
            require_positive(cache_ttl=cache_ttl)
        if not isinstance(taken_bytes, int) or not 0 <= taken_bytes <= 2**30:
            raise ValueError(f"taken_bytes must be from 0 to 1 GiB, not {taken_bytes!r}")
        if not isinstance(namespace, str) or not namespace or "\0" in namespace:
            raise ValueError(f"namespace must be a name, not {namespace!r}")
        if predicate is not None:
            require_plain_function(predicate)

        self._language = language_text(language)
        self._cache = TakenCache(cache_ttl) if cache_ttl else None
        self._mirror_answers = self._cache_answers = self._other_answers = 0
        self._mirror: Mirror | None = None
        self._why_no_mirror: str | None = None
        self._batches: Batches[Check, Verdict] | None = None

        if isinstance(database, Database):
            # Each thread may have a transaction of its own there, so checks share no query.
            if mirror:
                raise ValueError("a mirror needs a connection string or a pool")
            self._database = database
        else:
            _require_source(database)
            self._database = PooledDatabase(database, max_connections, prepare)
            self._batches = Batches(max_connections)
            if mirror and core.IS_BUILT:
                limits = Limits(max_lag, max_memory_bytes, 0 if cache_ttl == 0 else taken_bytes)
                self._mirror = Mirror(database, namespace, limits, predicate)
            elif mirror:
                self._why_no_mirror = core.NOT_BUILT
                _log.warning("checks in %r go to the database: %s", namespace, core.NOT_BUILT)
        self._functions = Functions(self._database, namespace)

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

    def certainly_available(self, name: str, *, scope: Scope | None = None) -> bool:
        """Asks the mirror alone, and does no I/O. False means "make a check"."""
        return bool(self.check_in_mirror(name, scope=scope))

    def ask_mirror(self, name: str, *, scope: Scope | None = None) -> Verdict | None:
        """The same, with the verdict for an available name, and None for any other."""
        return self.check_in_mirror(name, scope=scope) or None

    def check_in_mirror(
        self,
        name: str,
        *,
        scope: Scope | None = None,
        current_name: str | None = None,
        holder: str | None = None,
        language: str | None = None,
    ) -> Verdict | None:
        """Returns what `check` would, if the mirror can tell. It does no I/O."""
        verdict = None
        if self._mirror:
            verdict = self._mirror.check(
                name,
                scope_text(scope),
                language_text(language) if language else self._language,
                (core.WITH_HOLDER if holder else 0)
                | (core.WITH_CURRENT_NAME if current_name else 0),
            )
        if verdict is None:
            self._other_answers += 1
        elif verdict.decided_by == "cache":
            self._cache_answers += 1
        else:
            self._mirror_answers += 1
        return verdict

    def check(
        self,
        name: str,
        *,
        scope: Scope | None = None,
        current_name: str | None = None,
        holder: str | None = None,
        language: str | None = None,
    ) -> Verdict:
        """Says whether the name may be had, by `holder` or by the owner of `current_name`."""
        verdict = self.check_in_mirror(
            name, scope=scope, current_name=current_name, holder=holder, language=language
        )
        if verdict is not None or (verdict := refuse_unsendable(name)) is not None:
            return verdict
        if not current_name or refuse_unsendable(current_name) is not None:
            current_name = ""
        check = self._arguments(name, scope, holder, language, current_name)
        if self._cache is None or scope or current_name or holder:
            return self._ask_database(check)

        if (verdict := self._cache.get(name, check.language)) is not None:
            self._other_answers -= 1
            self._cache_answers += 1
            return verdict
        asked_at = clock.now()
        verdict = self._ask_database(check)
        self._cache.offer(name, check.language, verdict, asked_at)
        return verdict

    def suggest(
        self, name: str, *, count: int = 5, scope: Scope | None = None, language: str | None = None
    ) -> list[str]:
        """Returns up to `count` available names like this one."""
        if refuse_unsendable(name) is not None:
            return []
        check = self._arguments(name, scope, None, language)
        found = (
            self._mirror.suggest(name, check.scope, check.language, count) if self._mirror else None
        )
        return self._functions.suggest(check, count) if found is None else found

    def hold(
        self,
        name: str,
        holder: str,
        *,
        duration: float | timedelta = 600,
        scope: Scope | None = None,
        language: str | None = None,
    ) -> Verdict:
        """Checks the name and, if it is available, keeps it for the holder."""
        if (verdict := refuse_unsendable(name)) is not None:
            return verdict
        require_holder(holder)
        if not isinstance(duration, timedelta):
            duration = timedelta(seconds=duration)
        check = self._arguments(name, scope, holder, language)
        # A call that raises an error may have committed all the same.
        may_be_held = True
        try:
            verdict = self._functions.hold(check, duration)
            may_be_held = verdict.available or verdict.reason == "held"
            return verdict
        finally:
            if self._mirror and may_be_held:
                self._mirror.doubt(name, check.scope)

    def release(self, name: str, holder: str, *, scope: Scope | None = None) -> bool:
        """Ends a hold, and says whether there was one."""
        if refuse_unsendable(name) is not None:
            return False
        require_holder(holder)
        return self._functions.release(self._arguments(name, scope, holder, None))

    def normalize(self, name: str) -> str:
        """Tidies what was typed. Check and store the result."""
        if self._mirror and (tidied := self._mirror.normalize(name)) is not None:
            return tidied
        return name if refuse_unsendable(name) is not None else self._functions.normalize(name)

    def stats(self) -> Stats:
        mirror = self._mirror
        memory_bytes, remembered = mirror.size() if mirror else (0, 0)
        return Stats(
            state=mirror.state if mirror else "off",
            detail=mirror.detail if mirror else self._why_no_mirror,
            lag=mirror.lag if mirror else None,
            memory_bytes=memory_bytes,
            downloads=mirror.downloads if mirror else 0,
            downloaded_bytes=mirror.downloaded_bytes if mirror else 0,
            checks=self._mirror_answers + self._cache_answers + self._other_answers,
            mirror_answers=self._mirror_answers,
            cache_answers=self._cache_answers,
            remembered=remembered,
        )

    def _arguments(
        self,
        name: str,
        scope: Scope | None,
        holder: str | None,
        language: str | None,
        current_name: str = "",
    ) -> Check:
        if holder is not None:
            require_holder(holder)
        language = language_text(language) or self._language
        return Check(name, scope_text(scope), current_name, holder or "", language)

    def _ask_database(self, check: Check) -> Verdict:
        verdict = self._batches.ask(check, self._ask_together) if self._batches else None
        return self._functions.check(check) if verdict is None else verdict

    def _ask_together(self, checks: list[Check]) -> Sequence[Verdict | None]:
        """Makes checks in one query, and tells the mirror of the names that it may remember."""
        remember = self._mirror and self._mirror.prepare_to_remember()
        if remember is None and len(checks) == 1:
            return [self._functions.check(checks[0])]
        rows = self._functions.check_all(checks, for_mirror=remember is not None)
        for _, token in rows:
            if remember and token:
                remember(token)
        return [verdict for verdict, _ in rows]


def _require_source(source: object) -> None:
    """Refuses a single connection or an async pool, which would otherwise fail obscurely."""
    if not isinstance(source, str) and (
        not callable(getattr(source, "connection", None)) or hasattr(source, "__aenter__")
    ):
        raise TypeError(
            "Namecheck takes a connection string or a psycopg_pool.ConnectionPool, "
            f"not {type(source).__name__}"
        )
