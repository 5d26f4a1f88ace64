"""A name that was freed more than the maximum lag ago is never called taken."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from mirrors import MAX_LAG, answers, assert_freed, remembers
from servers import Database, wait_until

from namecheck import Namecheck

MakeMirror = Callable[..., Namecheck]

MEMBERS = """
    CREATE TABLE members (team int, name text, gone bool DEFAULT false);
    CREATE UNIQUE INDEX members_name ON members (team, lower(name)) WHERE NOT gone;
    INSERT INTO members VALUES (1, 'Alice'), (1, 'علی'), (2, 'alice');
    SELECT namecheck_watch('members', 'name'), namecheck_set_option('languages', 'en,fa');
    SELECT namecheck_set_option('mixed_scripts', 'on');
    SELECT namecheck_rebuild()"""
TEAM = {"team": 1}

FREEING = {
    "delete": "DELETE FROM members WHERE team = 1",
    "rename": "UPDATE members SET name = lower(name) || 'x' WHERE team = 1",
    "soft delete": "UPDATE members SET gone = true WHERE team = 1",
    "another scope": "UPDATE members SET team = 3 WHERE team = 1",
    "truncate": "TRUNCATE members",
    "replica role": "SET session_replication_role = replica; DELETE FROM members",
    "bypass": "ALTER TABLE members DISABLE TRIGGER ALL; DELETE FROM members;"
    "SELECT namecheck_watch('members', 'name')",
}


@pytest.mark.parametrize("way", FREEING)
def test_ways_to_free_a_name(empty: Database, mirror: MakeMirror, way: str) -> None:
    empty.sql(MEMBERS)
    names = mirror(empty)
    for name in ["alice", "علی"]:
        remembers(names, name, scope=TEAM)
    empty.sql(FREEING[way])
    for name in ["alice", "علی"]:
        assert_freed(names, name, scope=TEAM)


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("prepared", [False, True])
def test_a_delete_that_ends_long_after_the_polls_told_of_it(
    db: Database, mirror: MakeMirror, end: str, prepared: bool
) -> None:
    names = mirror(db)
    remembers(names, "alice")
    with db.connect() as writer:
        writer.execute("BEGIN; DELETE FROM users; INSERT INTO users VALUES ('bob')")
        if prepared:
            writer.execute(f"PREPARE TRANSACTION '{db.name}'")
        wait_until(lambda: names.certainly_available("unused") and not names.stats().remembered)
        for _ in range(3):
            assert names.check("alice").reason == "taken"
            names.check("bob")
        writer.execute(f"{end} PREPARED '{db.name}'" if prepared else end)

    kept, freed = ("bob", "alice") if end == "COMMIT" else ("alice", "bob")
    assert_freed(names, freed)
    remembers(names, kept)


class SlowPool:
    """Holds back the result of a check until it is told to go on."""

    closed = False

    def __init__(self, database: Database) -> None:
        self._database = database
        self.slow_thread: int | None = None
        self.has_result, self.may_go_on = threading.Event(), threading.Event()

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection]:
        with self._database.connect() as connection:
            yield connection
        if threading.get_ident() == self.slow_thread:
            self.has_result.set()
            assert self.may_go_on.wait(60)


def test_a_reply_that_a_poll_has_overtaken(db: Database, mirror: MakeMirror) -> None:
    names = mirror(pool := SlowPool(db), max_lag=1)
    remembers(names, "alice")
    db.sql("INSERT INTO users VALUES ('bob')")
    wait_until(lambda: not names.certainly_available("bob") and names.certainly_available("unused"))

    def check_slowly() -> str:
        pool.slow_thread = threading.get_ident()
        return names.check("bob").reason

    with ThreadPoolExecutor() as threads:
        late = threads.submit(check_slowly)
        assert pool.has_result.wait(60)
        db.sql("DELETE FROM users")
        wait_until(lambda: not names.stats().remembered)
        pool.may_go_on.set()
        assert late.result() == "taken"
    assert names.check("bob")


def test_ones_own_name_is_not_taken(db: Database, mirror: MakeMirror) -> None:
    names = mirror(db, max_lag=600)
    remembers(names, "alice")
    assert names.check("alice", current_name="ALICE")
    assert names.ask_mirror("alice") is None
    assert names.check("alice", language="de").message != names.check("alice").message


def test_the_clients_own_holds_count_at_once(empty: Database, mirror: MakeMirror) -> None:
    empty.sql(MEMBERS)
    empty.sql("SELECT username_hold('first', 'one', scope => '{\"team\": 1}')")
    names = mirror(empty, max_lag=600)
    for name in ["bob", "مریم"]:
        assert names.certainly_available(name, scope=TEAM)
        assert names.hold(name, "one", scope=TEAM)
        assert names.check(name, scope=TEAM).reason == "held"
        assert names.check(name, scope=TEAM, holder="one")
        assert names.release(name, "one", scope=TEAM)
        assert names.check(name, scope=TEAM)
    assert names.certainly_available("unused", scope=TEAM)


def test_the_first_hold_of_a_namespace_counts_at_once(db: Database, mirror: MakeMirror) -> None:
    names = mirror(db, max_lag=600)
    assert names.hold("bob", "one")
    assert names.check("bob").reason == "held"


def test_random_writes_while_threads_check(empty: Database, mirror: MakeMirror) -> None:
    """A lag after each burst of writes, every answer is that of username_check."""
    empty.sql(MEMBERS)
    names, rng = mirror(empty), random.Random(1)
    words = [f"{stem}{n}" for stem in ("user", "کاربر") for n in range(15)]
    writes = [
        *["INSERT INTO members VALUES (1, %(a)s) ON CONFLICT DO NOTHING"] * 3,
        "DELETE FROM members WHERE name = %(a)s",
        "UPDATE members SET name = %(b)s WHERE name = %(a)s",
        "UPDATE members SET gone = NOT gone WHERE name = %(a)s",
    ]
    done = threading.Event()

    def keep_checking() -> None:
        while not done.wait(0.002):
            for name in words:
                names.check(name, scope=TEAM)

    def write(writer: psycopg.Connection) -> None:
        writer.execute("BEGIN")
        try:
            for _ in range(3):
                writer.execute(rng.choice(writes), {"a": rng.choice(words), "b": rng.choice(words)})
        except psycopg.IntegrityError:
            writer.execute("ROLLBACK")
        else:
            prepare = "PREPARE TRANSACTION 'p'"
            for end in rng.choice([["COMMIT"], ["ROLLBACK"], [prepare, "COMMIT PREPARED 'p'"]]):
                writer.execute(end)

    query = "SELECT name, reason FROM unnest(%s::text[]) name, username_check(name, scope => %s)"
    with ThreadPoolExecutor() as threads, empty.connect() as writer:
        checkers = [threads.submit(keep_checking) for _ in range(2)]
        try:
            for _ in range(12):
                for _ in range(10):
                    write(writer)
                time.sleep(MAX_LAG)
                answers(names, scope=TEAM)
                expected = dict(empty.sql(query, words, '{"team": 1}'))
                assert {name: names.check(name, scope=TEAM).reason for name in words} == expected
        finally:
            done.set()
        for checker in checkers:
            checker.result()
    assert names.stats().cache_answers > 100
