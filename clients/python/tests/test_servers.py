"""Poolers, standbys, restarts, failovers and load balancers."""

import itertools
from contextlib import contextmanager

import pytest
from mirrors import USERS, answers, assert_freed, assert_noticed, remembers, sign_up
from servers import Balancer, Server, pgbouncer, wait_until


@pytest.fixture(scope="module")
def pair():
    """A primary and its standby. The failover comes last, as it ends that."""
    primary = Server()
    database = primary.new_database()
    database.sql("CREATE EXTENSION namecheck;" + USERS)
    standby = Server(primary)
    yield primary, standby, database, database.at(standby.folder)
    standby.stop()
    primary.stop()


def replicate(on_primary, on_standby, statement):
    on_primary.sql(statement)
    position = on_primary.value("SELECT pg_current_wal_lsn()")
    wait_until(lambda: on_standby.value("SELECT pg_last_wal_replay_lsn() >= %s", position))


class AlternatingPool:
    """Sends each query to the next server."""

    closed = False

    def __init__(self, *databases):
        self._databases = itertools.cycle(databases)

    @contextmanager
    def connection(self):
        with next(self._databases).connect() as connection:
            yield connection


def test_pgbouncer(db, mirror):
    with pgbouncer(db) as pooled:
        names = mirror(pooled)
        sign_up(pooled, names, "bob")
        assert names.hold("carol", "one")
        assert_noticed(names, "carol")
        for _ in range(10):
            assert names.check("carol", holder="one")
            assert names.check("carol").reason == "held"
        assert pooled.value("SELECT count(*) FROM pg_prepared_statements") == 0
        assert pooled.value("SHOW lock_timeout") == "0"


def test_a_standby(pair, mirror):
    *_, on_primary, on_standby = pair
    names = mirror(on_standby)
    for name, change in {
        "bob": "INSERT INTO users VALUES ('bob')",
        "carol": "SELECT username_hold('carol', 'one')",
        "admin": "SELECT namecheck_reserve('{admin}')",
    }.items():
        answers(names, name)
        replicate(on_primary, on_standby, change)
        assert_noticed(names, name)


def test_names_that_are_freed_on_a_standby(pair, mirror):
    *_, on_primary, on_standby = pair
    names = mirror(on_standby)
    for name, change in {
        "deleted": "DELETE FROM users WHERE name = 'deleted'",
        "renamed": "UPDATE users SET name = 'other' WHERE name = 'renamed'",
    }.items():
        replicate(on_primary, on_standby, f"INSERT INTO users VALUES ('{name}')")
        assert_noticed(names, name)
        assert not any(names.check(name) for _ in range(3))
        replicate(on_primary, on_standby, f"BEGIN; {change}; PREPARE TRANSACTION 'p'")
        assert_noticed(names, name)
        assert not any(names.check(name) for _ in range(3))
        replicate(on_primary, on_standby, "COMMIT PREPARED 'p'")
        assert_freed(names, name)


@pytest.mark.parametrize("per", ["query", "connection"])
def test_alternating_servers(pair, mirror, per):
    primary, standby, on_primary, on_standby = pair
    mirror(on_primary).close()
    mirror(on_standby).close()
    with Balancer(primary.folder, standby.folder) as balancer:
        by_query = AlternatingPool(on_primary, on_standby)
        names = mirror(by_query if per == "query" else on_primary.at(balancer.folder))
        downloads = names.stats().downloads
        for number in range(4):
            name = f"{per}{number}"
            answers(names, name)
            balancer.cut()
            replicate(on_primary, on_standby, f"INSERT INTO users VALUES ('{name}')")
            assert_noticed(names, name)

        replicate(on_primary, on_standby, f"SELECT namecheck_block('{{{per}}}')")
        assert_noticed(names, f"my.{per}")
        assert names.stats().downloads == downloads


def test_a_clean_restart_needs_no_download(pair, mirror):
    primary, _, on_primary, _ = pair
    names = mirror(on_primary)
    assert names.check("alice").reason == "taken"
    sign_up(on_primary, names, "before")
    downloaded = names.stats().downloaded_bytes

    primary.control("restart")
    on_primary.sql("INSERT INTO users VALUES ('after')")
    assert_noticed(names, "after")
    assert names.check("before").reason == names.check("after").reason == "taken"
    assert names.stats().downloaded_bytes == downloaded


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_name_that_no_poll_saw_before_a_restart(pair, mirror, mode):
    primary, _, on_primary, _ = pair
    with Balancer(primary.folder) as network:
        names = mirror(on_primary.at(network.folder))
        network.folders[0] = network.folder / "nowhere"
        network.cut()
        wait_until(lambda: names.stats().detail)
        on_primary.sql("INSERT INTO users VALUES (%s)", mode)
        primary.control("restart", "-m", mode)
        network.folders[0] = primary.folder
        assert_noticed(names, mode)


@pytest.mark.parametrize("event", ["crash", "standby"])
def test_a_restart_with_no_saved_filter_needs_a_download(pair, mirror, event):
    primary, standby, on_primary, on_standby = pair
    names = mirror(on_primary if event == "crash" else on_standby)
    downloads = names.stats().downloads
    if event == "crash":
        primary.control("restart", "-m", "immediate")
    else:
        standby.control("restart")
    replicate(on_primary, on_standby, f"INSERT INTO users VALUES ('{event}')")
    assert_noticed(names, event)
    assert names.stats().downloads > downloads


def test_a_failover(pair, mirror):
    primary, standby, on_primary, on_standby = pair
    with Balancer(primary.folder) as address:
        names = mirror(on_primary.at(address.folder))
        replicate(on_primary, on_standby, "INSERT INTO users VALUES ('dora')")
        standby.control("promote")
        on_primary.sql("INSERT INTO users VALUES ('lost')")
        remembers(names, "dora")
        remembers(names, "lost")
        primary.stop()
        address.folders[0] = standby.folder
        on_standby.sql("INSERT INTO users VALUES ('erin'); DELETE FROM users WHERE name = 'dora'")
        assert_noticed(names, "erin")
        assert_freed(names, "dora")
        assert_freed(names, "lost")
        remembers(names, "erin")
        sign_up(on_standby, names, "frank")
