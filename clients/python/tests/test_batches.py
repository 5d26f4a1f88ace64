"""Checks that are in flight together share a query, and nothing else."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psycopg
import pytest
from servers import Database, Server, wait_until

from namecheck import Namecheck, Verdict

MakeClient = Callable[..., Namecheck]
Ask = Callable[[], Verdict]


class CountingPool:
    """Counts queries, and holds each one back while it is shut."""

    closed = False

    def __init__(self, database: Database) -> None:
        self._database = database
        self.queries = 0
        self.is_open = threading.Event()
        self.is_open.set()

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection]:
        self.queries += 1
        assert self.is_open.wait(60)
        with self._database.connect() as connection:
            yield connection


def together(names: Namecheck, pool: CountingPool, checks: list[Ask]) -> list[Future[Verdict]]:
    """Queues checks behind another, lets them all go, and counts only their queries."""
    names.normalize("finds the schema")
    pool.queries = -1
    pool.is_open.clear()
    with ThreadPoolExecutor(len(checks) + 1) as threads:
        first = threads.submit(names.check, "first")
        wait_until(lambda: pool.queries == 0)
        futures = [threads.submit(check) for check in checks]
        wait_until(lambda: len(names._batches._queue) == len(checks))
        pool.is_open.set()
    first.exception()
    return futures


def test_one_query_serves_all_that_queued(db: Database, client: MakeClient) -> None:
    names = client(pool := CountingPool(db), max_connections=1)
    asked = ["alice", "bob", 'a"b\\c', "{x,y}", "NULL", "", "علی"] * 40
    alone = {name: names.check(name) for name in set(asked)}
    futures = together(names, pool, [partial(names.check, name) for name in asked])
    assert [future.result() for future in futures] == [alone[name] for name in asked]
    assert pool.queries == 2, "a batch has up to 256 checks"


def test_each_has_its_own_arguments(db: Database, client: MakeClient) -> None:
    names = client(pool := CountingPool(db), max_connections=1)
    assert names.hold("bob", "one")
    checks = [
        partial(names.check, "bob", holder="one"),
        partial(names.check, "bob"),
        partial(names.check, "bob", holder="two", language="de"),
        partial(names.check, "alice", current_name="alice", language="fa"),
        partial(names.check, "alice"),
    ] * 2
    alone = [check() for check in checks]
    assert [each.reason for each in alone[:5]] == [
        "available",
        "held",
        "held",
        "available",
        "taken",
    ]
    assert [future.result() for future in together(names, pool, checks)] == alone
    assert pool.queries == 1


@pytest.mark.parametrize("scope", [{"no_such_column": 1}, {"a": "\0"}])
def test_an_error_reaches_only_its_caller(db: Database, client: MakeClient, scope: dict) -> None:
    names = client(pool := CountingPool(db), max_connections=1)
    checks = [partial(names.check, "alice", scope=each) for each in (None, scope, None)]
    before, failed, after = together(names, pool, checks)
    assert before.result().reason == after.result().reason == "taken"
    assert isinstance(failed.exception(), psycopg.DataError)


def test_a_name_that_the_encoding_lacks_fails_alone(server: Server, client: MakeClient) -> None:
    Database(server.folder, "postgres").sql(
        "CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"
    )
    latin = Database(server.folder, "latin")
    latin.conninfo += " client_encoding=UTF8"
    latin.sql("""
        CREATE EXTENSION namecheck; CREATE TABLE users (name text UNIQUE);
        INSERT INTO users VALUES ('josé'); SELECT namecheck_watch('users', 'name')""")
    names = client(pool := CountingPool(latin), max_connections=1)
    taken, failed = together(names, pool, [partial(names.check, name) for name in ("josé", "علی")])
    assert taken.result().reason == "taken"
    assert failed.exception().sqlstate == "22P05"


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_catalog_from_before_batches(server: Server, client: MakeClient, version: str) -> None:
    old = server.new_database()
    old.sql(f"CREATE EXTENSION namecheck VERSION '{version}'")
    old.sql("""
        CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('alice');
        SELECT namecheck_watch('users', 'name')""")
    names = client(pool := CountingPool(old), max_connections=1)
    futures = together(names, pool, [partial(names.check, name) for name in ("alice", "bob")])
    assert [future.result().reason for future in futures] == ["taken", "available"]


def test_an_interrupted_thread_strands_no_other(db: Database, client: MakeClient) -> None:
    """The main thread is interrupted first in the queue, and then while it asks for another."""
    names = client(pool := CountingPool(db), max_connections=1)
    queue, main = names._batches._queue, threading.get_ident()
    names.normalize("finds the schema")

    def interrupt_when(condition: Callable[[], object]) -> None:
        wait_until(condition)
        signal.pthread_kill(main, signal.SIGINT)

    with ThreadPoolExecutor(4) as threads:
        pool.queries, first_gate = 0, threading.Event()
        pool.is_open = first_gate
        first = threads.submit(names.check, "first")
        wait_until(lambda: pool.queries == 1)
        with pytest.raises(KeyboardInterrupt):
            threads.submit(interrupt_when, lambda: queue)
            names.check("bob")
        assert not queue

        def queue_behind_main() -> Verdict:
            wait_until(lambda: queue)
            return names.check("alice")

        def let_main_ask() -> None:
            wait_until(lambda: len(queue) == 2)
            pool.is_open = threading.Event()
            first_gate.set()
            interrupt_when(lambda: pool.queries == 2)

        other = threads.submit(queue_behind_main)
        with pytest.raises(KeyboardInterrupt):
            threads.submit(let_main_ask)
            names.check("bob")
        pool.is_open.set()
        assert first.result(60)
        assert other.result(60).reason == "taken"
    assert names.check("bob")
