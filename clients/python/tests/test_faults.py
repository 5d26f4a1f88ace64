"""Replies that cannot be used, and mirrors that cannot be had."""

import time

import pytest
from mirrors import MAX_LAG, USERS, answers, assert_noticed, unwrap, wrap
from servers import wait_until

from namecheck import MirrorError, NamecheckError

MALFORMED = "malformed"
BAD_BYTES = [
    "substr(reply, 1, length(reply) - 1)",
    "reply || '\\x00'",
    "substr(reply, 1, 1)",
    "NULL::bytea",
    "set_byte(reply, 0, 1)",
    "set_byte(reply, 1, 9)",
]
BAD_DESCRIPTIONS = [
    "NULL::jsonb",
    "'[]'::jsonb",
    "reply - 'cursor'",
    "reply - 'filters'",
    "jsonb_set(reply, '{filters, 0, keep}', 'true')",
    "jsonb_set(reply, '{filters, 0, probes}', '0')",
]


def complains_of(names, *phrases):
    wait_until(lambda: any(phrase in (names.stats().detail or "") for phrase in phrases))


def test_bad_polls(db, mirror):
    names = mirror(db)
    downloads = names.stats().downloads
    cases = dict.fromkeys([*BAD_BYTES, "set_byte(reply, 5, 255)"], MALFORMED) | {
        "(reply || '')::text::int::text::bytea": "invalid input",
    }
    for number, (reply, complaint) in enumerate(cases.items()):
        wrap(db, "poll", reply)
        db.sql("INSERT INTO users VALUES (%s)", f"user{number}")
        complains_of(names, complaint)
        assert names.check("unused").decided_by == "filter"
        unwrap(db, "poll")
        assert_noticed(names, f"user{number}")
    assert names.stats().downloads == downloads


def test_a_damaged_cursor(db, mirror):
    names = mirror(db)
    downloads = names.stats().downloads
    wrap(db, "poll", "'\\x02000100000002'::bytea || substr(reply, 7 + get_byte(reply, 2))")
    complains_of(names, "malformed mirror cursor")
    db.sql("INSERT INTO users VALUES ('bob')")
    unwrap(db, "poll")
    assert_noticed(names, "bob")
    assert names.stats().downloads > downloads


def test_bad_pieces(db, client):
    for reply in BAD_BYTES:
        wrap(db, "read", reply)
        names = client(db, mirror=True, max_lag=MAX_LAG)
        complains_of(names, MALFORMED)
        assert not names.certainly_available("unused")
        unwrap(db, "read")
        answers(names)
        assert not names.certainly_available("alice")
        names.close()


def test_bad_descriptions(db, mirror, client):
    db.sql("SELECT namecheck_set_rules()")
    mirror(db).close()
    for reply in BAD_DESCRIPTIONS:
        wrap(db, "describe", reply)
        names = client(db, mirror=True, max_lag=MAX_LAG)
        complains_of(names, MALFORMED)
        with pytest.raises(TimeoutError, match=MALFORMED):
            names.ready(0)
        unwrap(db, "describe")
        answers(names)
        names.close()


def test_another_version_of_the_core(db, client, caplog):
    wrap(db, "describe", """reply || '{"core": 999}'""")
    names = client(db, mirror=True, max_lag=MAX_LAG)
    with pytest.raises(MirrorError, match="same release"):
        names.ready(60)
    assert names.check("bob").decided_by == "filter"
    unwrap(db, "describe")
    answers(names)
    assert len(caplog.records) == 1


def test_the_memory_limit(db, client, caplog):
    db.sql("CREATE SEQUENCE calls")
    wrap(db, "describe", "CASE WHEN nextval('calls') > 0 THEN reply END")
    names = client(db, mirror=True, max_lag=MAX_LAG, max_memory_bytes=1000)
    with pytest.raises(MirrorError, match="max_memory_bytes is 1000"):
        names.ready(60)
    calls = db.value("SELECT last_value FROM calls")
    wait_until(lambda: db.value("SELECT last_value FROM calls") > calls + 2)
    assert names.check("bob").decided_by == "filter"
    assert names.stats().memory_bytes == 0
    assert len(caplog.records) == 1


def test_a_role_that_may_not_mirror(db, client):
    db.sql("CREATE ROLE clerk LOGIN; GRANT INSERT ON users TO clerk")
    names = client(db.as_role("clerk"), mirror=True, max_lag=MAX_LAG)
    with pytest.raises(MirrorError, match="may not mirror") as caught:
        names.ready(60)
    assert caught.value.sqlstate == "42501"
    assert names.check("bob").decided_by == "filter"

    db.sql("GRANT SELECT (name) ON users TO clerk")
    answers(names)
    db.sql("REVOKE SELECT (name) ON users FROM clerk")
    wait_until(lambda: names.stats().state == "failed")


def test_what_cannot_be_mirrored(empty, server, client):
    empty.sql("""
        CREATE TABLE users (name text); CREATE UNIQUE INDEX ON users (reverse(name));
        SELECT namecheck_watch('users', 'name')""")
    with pytest.raises(MirrorError, match="cannot mirror"):
        client(empty, mirror=True).ready(60)

    old = server.new_database()
    with pytest.raises(MirrorError, match="not installed"):
        client(old, mirror=True).ready(60)
    old.sql("CREATE EXTENSION namecheck VERSION '1.0'")
    with pytest.raises(MirrorError, match="ALTER EXTENSION"):
        client(old, mirror=True).ready(60)


def test_a_catalog_that_has_not_been_updated(server, client):
    old = server.new_database()
    old.sql("CREATE EXTENSION namecheck VERSION '1.1'")
    old.sql(USERS)
    names = client(old, mirror=True, max_lag=MAX_LAG)
    wait_until(lambda: names.stats().state == "ready" or names.stats().detail)
    assert not names.check("alice")
    assert names.check("bob")
    old.sql("DELETE FROM users")
    time.sleep(MAX_LAG)
    assert names.check("alice")


def test_no_server(client, tmp_path):
    names = client(f"host={tmp_path}", mirror=True)
    complains_of(names, "connection")
    with pytest.raises(TimeoutError, match="No such file"):
        names.ready(0.01)
    names.close()
    with pytest.raises(NamecheckError, match="closed"):
        names.ready()


def test_the_server_ends_a_wait_for_a_lock(db, mirror):
    names = mirror(db)
    pids = db.client_pids()
    with db.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        wrap(db, "poll", "CASE WHEN pg_advisory_xact_lock(1)::text = '' THEN reply END")
        complains_of(names, "lock timeout")
    answers(names)
    assert db.client_pids() == pids
