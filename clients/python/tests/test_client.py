"""The client without a mirror."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from servers import wait_until

from namecheck import Namecheck, NamecheckError, Verdict, cache
from namecheck.database import Database


def test_checks_suggestions_and_normalizing(db, client):
    db.sql("SELECT namecheck_set_rules()")
    names = client(db)
    names.ready(0)
    assert names.check("bob") == Verdict(True, "available", "That name is available.", "filter")
    assert names.check("alice") == Verdict(False, "taken", "That name is taken.", "index")
    assert not names.check("alice")
    assert names.check("alice", current_name="alice")
    assert names.check("").reason == "too_short"
    assert names.check("x'); --%s{0}").reason == "bad_character"
    assert not names.certainly_available("bob")
    assert names.normalize(" Bob\n") == "bob"

    suggestions = names.suggest("alice", count=3)
    assert len(set(suggestions)) == 3
    assert all(map(names.check, suggestions))
    assert (names.stats().state, names.stats().lag) == ("off", None)


def test_details_and_languages(db, client):
    db.sql("SELECT namecheck_set_rules(), namecheck_reserve('{adm*}')")
    names = client(db, language="de", max_connections=1)
    assert names.check("al").message == "Bitte mindestens 3 Zeichen verwenden."
    assert names.check("al", language="en-GB,de;q=0.5").message.startswith("Use at least 3")
    assert names.check("bo!b").details == {"character": "!", "position": 3}
    assert names.check("admin").details == {}, "the owner's list must not reach a browser"
    assert names.suggest("Jörg Müller", count=1) == ["joerg_mueller"]
    assert names.hold("al", "one", language="fa") == names.check("al", language="fa")
    assert names.hold("bob", "one").details == {}
    assert "until" in names.hold("bob", "two").details


def test_settings_end_with_the_statement_in_an_applications_transaction(db):
    with db.connect() as connection, connection.transaction():

        class Session(Database):
            def query(self, statement, parameters):
                return connection.execute(statement, parameters).fetchall()

            def close(self):
                pass

        connection.execute("SET namecheck.holder = 'mine'; SET namecheck.language = 'fr'")
        names = Namecheck(Session())
        assert names.hold("bob", "mine", language="de")
        assert names.check("bob", holder="other").reason == "held"
        assert names.check("bob", language="de")
        assert names.suggest("bob", language="de")
        settings = (
            "SELECT current_setting('namecheck.holder'), current_setting('namecheck.language')"
        )
        assert connection.execute(settings).fetchone() == ("mine", "fr")


def test_holds(db, client):
    names = client(db, max_connections=1)
    assert names.hold("bob", "one", duration=timedelta(hours=1))
    assert names.hold("Bob", "two").reason == "held"
    assert names.check("bob", holder="one")
    assert names.check("bob").reason == "held", "the holder stayed in the session"
    assert not names.release("bob", "two")
    assert names.release("bob", "one")

    assert names.hold("carol", "one", duration=0.05)
    wait_until(lambda: names.check("carol"))


def test_scopes_and_namespaces(empty, client):
    team, other = uuid.UUID(int=1), uuid.UUID(int=2)
    empty.sql(f"""
        CREATE TABLE members (team uuid, name text, UNIQUE (team, name));
        INSERT INTO members VALUES ('{team}', 'alice');
        SELECT namecheck_watch('members', 'name', 'teams')""")
    names = client(empty, namespace="teams")
    assert names.check("alice", scope={"team": team}).reason == "taken"
    assert names.check("alice", scope={"team": other})
    assert names.hold("bob", "one", scope={"team": team})
    assert names.release("bob", "one", scope={"team": team})
    assert names.suggest("alice", scope={"team": team})
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        names.check("alice")


def test_what_postgresql_cannot_hold(db, mirror):
    names = mirror(db)
    for name, code in [("a\0b", "U+0000"), ("a\ud800", "U+D800"), ("\udfff", "U+DFFF")]:
        verdict = names.check(name)
        assert verdict.reason == "bad_character"
        assert code in verdict.message
        assert names.hold(name, "one") == verdict
        assert not names.certainly_available(name)
        assert not names.release(name, "one")
        assert names.suggest(name) == []
        assert names.normalize(name) == name
        assert names.check("alice", current_name=name).reason == "taken"
        with pytest.raises(ValueError, match="holder"):
            names.hold("bob", name)
    for name in [None, b"bob", 7]:
        with pytest.raises(TypeError):
            names.check(name)


@pytest.mark.parametrize(
    "option",
    [
        {"max_lag": 0},
        {"max_lag": float("nan")},
        {"max_lag": "1"},
        {"max_memory_bytes": -1},
        {"max_connections": 0},
        {"cache_ttl": -1},
        {"taken_bytes": -1},
        {"namespace": ""},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Namecheck("host=/nowhere", **option)


def test_the_schema_is_found_and_followed(server, client):
    database = server.new_database()
    names = client(database)
    with pytest.raises(NamecheckError, match="CREATE EXTENSION"):
        names.check("bob")

    schema = '"Odd ""%s"" {schema}"'
    database.sql(f"""
        CREATE SCHEMA {schema}; CREATE EXTENSION namecheck SCHEMA {schema};
        CREATE TABLE users (name text UNIQUE); SELECT {schema}.namecheck_watch('users', 'name')""")
    assert names.check("bob")
    database.sql(f"ALTER SCHEMA {schema} RENAME TO moved")
    assert names.check("bob")


def test_nothing_is_remembered_by_default(db, client):
    names = client(db)
    assert [names.check("alice").decided_by for _ in range(2)] == ["index", "index"]
    db.sql("DELETE FROM users")
    assert names.check("alice")


def test_the_cache(db, client, monkeypatch):
    names = client(db, cache_ttl=600)
    assert [names.check("alice").decided_by for _ in range(2)] == ["index", "cache"]
    assert names.check("alice", current_name="alice")
    assert names.check("alice", holder="one").decided_by == "index"
    assert [names.check("bob").decided_by for _ in range(2)] == ["filter", "filter"]
    assert (names.stats().checks, names.stats().local_share) == (6, 1 / 6)
    assert names.check("alice", language="de").message != names.check("alice").message

    monkeypatch.setattr(cache, "_MOST_NAMES", 2)
    assert names.check("Alice").reason == names.check("ALICE").reason == "taken"
    assert names.check("alice").decided_by == "index"

    brief = client(db, cache_ttl=0.05)
    assert not brief.check("alice")
    db.sql("DELETE FROM users")
    wait_until(lambda: brief.check("alice"))


def test_threads_share_a_few_connections(db, client):
    names = client(db, max_connections=2)
    asked = ["alice", "bob"] * 100
    with ThreadPoolExecutor(8) as threads:
        assert [each.available for each in threads.map(names.check, asked)] == [False, True] * 100
    assert 1 <= len(db.client_pids()) <= 2

    for pid in db.client_pids():
        db.sql("SELECT pg_terminate_backend(%s, 10000)", pid)
    assert names.check("bob")

    names.close()
    wait_until(lambda: not db.client_pids())
    with pytest.raises(NamecheckError, match="closed"):
        names.check("bob")


def test_prepared_statements(db, client):
    count = "SELECT count(*) FROM pg_prepared_statements WHERE name LIKE 'namecheck%'"
    with ConnectionPool(db.conninfo, min_size=1, max_size=1, open=True) as pool:
        for names in [client(pool, prepare=True), client(pool, prepare=True)]:
            for _ in range(3):
                assert names.check("bob") and not names.check("alice")
            with pool.connection() as connection:
                assert connection.execute(count).fetchone() == (2,)
        with pool.connection() as connection:
            connection.execute("DEALLOCATE ALL")
        for _ in range(8):
            assert names.hold("bob", "one")
            assert names.check("bob", holder="two").reason == "held"


def test_an_applications_pool(db, mirror):
    habits = {"row_factory": dict_row, "cursor_factory": psycopg.ClientCursor}
    with ConnectionPool(db.conninfo, min_size=1, kwargs=habits, open=True) as pool:
        names = mirror(pool)
        assert names.hold("bob", "one")
        assert names.check("alice", holder="one").reason == "taken"
        wait_until(lambda: names.check("carol").decided_by == "mirror")
        names.close()
        with pool.connection() as connection:
            settings = "SELECT current_setting('lock_timeout') a, current_setting(%s) b"
            assert connection.execute(settings, ["namecheck.holder"]).fetchone() == {
                "a": "0",
                "b": "",
            }

    with db.connect() as connection:
        for wrong in [connection, AsyncConnectionPool(db.conninfo, open=False), None]:
            with pytest.raises(TypeError, match="connection string"):
                Namecheck(wrong)
