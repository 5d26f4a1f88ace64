"""Replays what people type, beside a prepared query that probes the cached index.

Each argument is a database that bench/people.sh has loaded, and becomes a column.
"""

import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from itertools import islice
from queue import SimpleQueue
from typing import Any

import psycopg

from namecheck import Namecheck

Try = tuple[str, dict[str, int] | None]
Work = Callable[[str, Any], object]

ROUNDS = 5
ROUND_CHECKS = 2000
THREADS = 64
# Threads get more, so that waking and ending them counts for little.
ROUND_CHECKS_IN_THREADS = 6000
CONNECTIONS = 4
# Each check is timed once, since a second asking would find the name remembered.
TIMED_CHECKS = ROUNDS * (2 * ROUND_CHECKS + ROUND_CHECKS_IN_THREADS)

PROBE = "SELECT EXISTS (SELECT FROM users WHERE lower(username) = lower(%s))"
SCOPED_PROBE = "SELECT EXISTS (SELECT FROM users WHERE lower(username) = lower(%s) AND tenant = %s)"


class Rival:
    """The prepared query, on as many connections as the client has."""

    def __init__(self, conninfo: str) -> None:
        self._idle: SimpleQueue[psycopg.Cursor[Any]] = SimpleQueue()
        for _ in range(CONNECTIONS):
            self._idle.put(psycopg.connect(conninfo, autocommit=True).cursor())
        self._own = psycopg.connect(conninfo, autocommit=True).cursor()

    def alone(self, name: str, scope: Any) -> object:
        return self._probe(self._own, name, scope)

    def pooled(self, name: str, scope: Any) -> object:
        cursor = self._idle.get()
        try:
            return self._probe(cursor, name, scope)
        finally:
            self._idle.put(cursor)

    def _probe(self, cursor: psycopg.Cursor[Any], name: str, scope: Any) -> object:
        if scope:
            return cursor.execute(SCOPED_PROBE, [name, scope["tenant"]], prepare=True).fetchone()
        return cursor.execute(PROBE, [name], prepare=True).fetchone()


def microseconds(work: Work, tries: list[Try], threads: int = 1) -> float:
    """Returns the wall time for each try. Starting the threads is not counted."""
    start = threading.Barrier(threads + 1)

    def replay(share: list[Try]) -> None:
        start.wait()
        for name, scope in share:
            work(name, scope)

    workers = [threading.Thread(target=replay, args=[tries[n::threads]]) for n in range(threads)]
    for worker in workers:
        worker.start()
    while start.n_waiting < threads:
        time.sleep(0.001)
    started = time.perf_counter()
    start.wait()
    for worker in workers:
        worker.join()
    return (time.perf_counter() - started) / len(tries) * 1e6


def race(work: Work, rival: Work, tries: Iterator[Try], threads: int = 1) -> str:
    """Times both in turns, and returns the median speed and our median time."""
    rounds = []
    for _ in range(ROUNDS):
        some = list(islice(tries, ROUND_CHECKS if threads == 1 else ROUND_CHECKS_IN_THREADS))
        rounds.append((microseconds(work, some, threads), microseconds(rival, some, threads)))
    speed = statistics.median(theirs / ours for ours, theirs in rounds)
    return f"{speed:.1f}x {statistics.median(ours for ours, _ in rounds):5.0f} us"


def measure(database: str) -> dict[str, str]:
    conninfo = f"dbname={database}"
    with psycopg.connect(conninfo) as connection:
        query = "SELECT name, NULLIF(scope, '{}'), taken FROM typed ORDER BY n"
        rows = connection.execute(query).fetchall()
    typed = [(name, scope) for name, scope, _ in rows]
    earlier, later = typed[:-TIMED_CHECKS], typed[-TIMED_CHECKS:]
    taken = [(name, scope) for name, scope, is_taken in rows[-ROUND_CHECKS:] if is_taken]
    rival = Rival(conninfo)

    with (
        Namecheck(conninfo, mirror=True) as names,
        Namecheck(conninfo, mirror=True, prepare=True) as prepared,
        Namecheck(conninfo) as direct,
    ):

        def check(name: str, scope: Any) -> object:
            return names.check(name, scope=scope)

        def check_prepared(name: str, scope: Any) -> object:
            return prepared.check(name, scope=scope)

        def tidy_and_check(name: str, scope: Any) -> object:
            return names.check(names.normalize(name), scope=scope)

        def check_directly(name: str, scope: Any) -> object:
            return direct.check(name, scope=scope)

        def suggesting(client: Namecheck) -> str:
            def suggest(name: str, scope: Any) -> object:
                return client.suggest(name, count=3, scope=scope)

            return f"{microseconds(suggest, taken):.0f} us"

        for client, work in [(names, check), (prepared, check_prepared)]:
            client.ready(120)
            microseconds(work, earlier, THREADS)
        before, unseen = names.stats(), iter(later)
        results = {
            "With a mirror, one check at a time": race(check, rival.alone, unseen),
            "The same, with prepare=True": race(check_prepared, rival.alone, iter(later)),
            f"With a mirror, in {THREADS} threads": race(check, rival.pooled, unseen, THREADS),
            "One at a time, with normalize first": race(tidy_and_check, rival.alone, unseen),
        }
        after = names.stats()
        local = after.mirror_answers + after.cache_answers
        local -= before.mirror_answers + before.cache_answers
        return results | {
            f"The mirror's share after {len(earlier):,}": f"{local / TIMED_CHECKS:.0%}",
            "Three suggestions, with a mirror": suggesting(names),
            "No mirror, one check at a time": race(check_directly, rival.alone, iter(later)),
            f"No mirror, in {THREADS} threads": race(
                check_directly, rival.pooled, iter(later), THREADS
            ),
            "Three suggestions, no mirror": suggesting(direct),
            "The prepared query": f"{microseconds(rival.alone, later[:ROUND_CHECKS]):.0f} us",
        }


def main() -> None:
    columns = {database: measure(database) for database in sys.argv[1:]}
    print("Speed beside a prepared query of the index, and the time for each check")
    print(f"{'':<38}" + "".join(f"{title.replace('_', ', '):>17}" for title in columns))
    for row in next(iter(columns.values())):
        print(f"{row:<38}" + "".join(f"{column[row]:>17}" for column in columns.values()))


main()
