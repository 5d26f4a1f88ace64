"""A name that stopped being available more than the maximum lag ago is never called so."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from mirrors import MAX_LAG, answers, assert_noticed, sign_up, unwrap, wrap
from servers import Balancer, wait_until

from namecheck import MirrorError, Policy

BYPASS = "ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES ('bob')"

# Each takes its name away, and leaves a database that can be mirrored.
CHANGES = {
    "bob": "INSERT INTO users VALUES ('Bob')",
    "alicia": "UPDATE users SET name = 'alicia' WHERE name = 'alice'",
    "carol": "SELECT username_hold('carol', 'one')",
    "dave": "SELECT username_hold('dave', 'two')",
    "admin": "SELECT namecheck_reserve('{admin}')",
    "root": "SELECT namecheck_reserve('{root}')",
    "staff1": "SELECT namecheck_reserve('{staff*}')",
    "mr.t0ad": "SELECT namecheck_block('{toad}')",
    "al": "SELECT namecheck_set_rules()",
    "b0b": "CREATE INDEX ON users (username_lookalike_key(name));"
    "SELECT namecheck_set_option('lookalikes', 'on')",
    "smuggled": "ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES ('smuggled');"
    "SELECT namecheck_watch('users', 'name')",
    "editors": "CREATE TABLE teams (name text UNIQUE); INSERT INTO teams VALUES ('editors');"
    "CREATE INDEX ON teams (username_lookalike_key(name)); SELECT namecheck_watch('teams', 'name')",
}


def test_changes(db, mirror):
    names = mirror(db)
    for name, change in CHANGES.items():
        answers(names, name)
        db.sql(change)
        assert_noticed(names, name)
        assert not names.check(name)


def test_a_new_index(empty, mirror):
    empty.sql("""
        CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('alice');
        SELECT namecheck_watch('users', 'name')""")
    names = mirror(empty)
    answers(names, "ALICE")
    empty.sql("CREATE UNIQUE INDEX ON users (lower(name))")
    assert_noticed(names, "ALICE")


def test_a_disabled_trigger(db, mirror):
    names = mirror(db)
    db.sql(BYPASS)
    time.sleep(MAX_LAG)
    assert not names.certainly_available("bob")
    assert names.check("bob").reason == "taken"
    db.sql("SELECT namecheck_watch('users', 'name')")
    assert_noticed(names, "bob")


def test_a_transaction_that_was_open_during_the_download(db, mirror):
    with db.connect() as writer, writer.transaction():
        writer.execute("INSERT INTO users VALUES ('bob')")
        names = mirror(db)
    assert_noticed(names, "bob")


@pytest.mark.parametrize("predicate", [None, lambda name: True])
def test_a_new_constraint(db, mirror, predicate):
    names = mirror(db, predicate=predicate)
    db.sql("ALTER TABLE users ADD CONSTRAINT no_bob CHECK (name <> 'bob')")
    time.sleep(MAX_LAG)
    assert names.check("bob").reason == "bad_format"
    wait_until(lambda: names.stats().state == "failed")
    with pytest.raises(MirrorError, match="predicate"):
        names.ready()
    db.sql("ALTER TABLE users DROP CONSTRAINT no_bob")
    answers(names, "bob")


def test_a_predicate_stands_for_the_first_conditions(db, mirror, caplog):
    db.sql("SELECT namecheck_set_option('pattern', '[[:alpha:]]+')")
    names = mirror(db, predicate=str.isalpha)
    answers(names, "bob")
    assert names.check("b0b").reason == "bad_format"
    assert all(map(str.isalpha, names.suggest("alice")))

    db.sql("SELECT namecheck_set_option('pattern', '[[:alpha:]]{4,}')")
    wait_until(lambda: names.stats().state == "failed")
    assert names.check("bob").reason == "bad_format"
    db.sql("SELECT namecheck_set_option('pattern', '[[:alpha:]]+')")
    answers(names, "bob")
    assert caplog.text.count("the predicate is out of date") == 1


def test_a_changed_pattern_needs_no_predicate(db, mirror):
    db.sql("SELECT namecheck_set_option('pattern', '[a-z]+')")
    names = mirror(db)
    answers(names, "bob")
    db.sql("SELECT namecheck_set_option('pattern', '[a-z]{4,}')")
    assert_noticed(names, "bob")


def test_an_async_predicate_is_not_true(db, mirror, caplog):
    async def refuse(name):
        return False

    class Refuser:
        async def __call__(self, name):
            return False

    db.sql("ALTER TABLE users ADD CHECK (name <> 'bob')")
    for predicate in [refuse, partial(refuse), Refuser(), True]:
        with pytest.raises(TypeError, match="predicate"):
            mirror(db, predicate=predicate)

    for predicate in [lambda name: refuse(name), lambda name: (c.isdigit() for c in name)]:
        names = mirror(db, max_lag=600, predicate=predicate)
        assert [names.check("bob").reason for _ in range(2)] == ["bad_format"] * 2
    assert caplog.text.count("must return True or False") == 2


def test_a_predicate_may_raise_or_make_checks(db, mirror):
    db.sql("ALTER TABLE users ADD CHECK (name <> 'bob')")
    policy = Policy({"min_length": 4})
    names = mirror(db, max_lag=600, predicate=lambda name: 1 / len(name[1:]) and policy.check(name))
    with pytest.raises(ZeroDivisionError):
        names.check("x")
    assert names.check("bob").reason == "bad_format"
    assert names.certainly_available("carol")


def test_the_lag_counts_from_before_a_slow_poll(db, mirror):
    names = mirror(db)
    db.sql("CREATE SEQUENCE polls")
    slowly = f"CASE WHEN pg_sleep({MAX_LAG})::text || nextval('polls') <> '' THEN reply END"
    wrap(db, "poll", slowly)
    wait_until(lambda: db.value("SELECT last_value FROM polls") >= 2)
    while db.value("SELECT last_value FROM polls") < 5:
        assert not names.certainly_available("unused")
    unwrap(db, "poll")
    answers(names)


def test_a_hung_poll(db, mirror):
    with Balancer(db.folder) as network:
        names = mirror(db.at(network.folder))
        network.freeze()
        db.sql("INSERT INTO users VALUES ('bob')")
        assert_noticed(names, "bob")
        assert names.stats().downloads == mirror(db).stats().downloads


def test_closing_ends_a_hung_poll(db, mirror):
    with Balancer(db.folder) as network:
        names = mirror(db.at(network.folder), max_lag=1)
        network.freeze()
        assert network.swallowed.wait(60)
        names.close()
        assert not names.certainly_available("unused")
        wait_until(lambda: not db.client_pids(), timeout=5)


PAUSED = """
import os, signal, sys
from namecheck import Namecheck

sys.setswitchinterval(60)  # so that the check comes before the mirror's thread has its turn
names = Namecheck(sys.argv[1], mirror=True, max_lag=float(sys.argv[2]))
while not names.certainly_available("bob"):
    names.ready(60)
os.kill(os.getpid(), signal.SIGSTOP)
print(names.certainly_available("bob"))
"""


def test_a_paused_process(db):
    command = [sys.executable, "-c", PAUSED, db.conninfo, str(MAX_LAG)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        db.sql("INSERT INTO users VALUES ('bob')")
        time.sleep(MAX_LAG)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.read() == "False\n"


def test_the_lag_that_is_reported(db, mirror):
    with Balancer(db.folder) as network:
        started = time.monotonic()
        names = mirror(db.at(network.folder))
        assert 0 < names.stats().lag < time.monotonic() - started + 1
        network.freeze()
        wait_until(lambda: names.stats().lag > MAX_LAG)
        wait_until(lambda: names.stats().lag < MAX_LAG)


def test_no_download_for_a_rebuild_or_other_columns(db, mirror):
    names = mirror(db)
    downloaded = names.stats().downloaded_bytes
    db.sql("INSERT INTO users SELECT 'user' || n FROM generate_series(1, 300) n")
    db.sql("SELECT namecheck_rebuild()")
    db.sql("UPDATE users SET visits = visits + 1;" * 20)
    sign_up(db, names, "bob")
    assert names.stats().downloaded_bytes == downloaded


def test_a_load_that_overruns_the_ring(db, mirror):
    db.sql("SELECT namecheck_watch('users', 'name', capacity => 30000)")
    db.sql("SELECT namecheck_rebuild()")
    names = mirror(db)
    downloads = names.stats().downloads
    with db.connect() as gate:
        # Holds the polls back, so that they cannot keep up with the load.
        gate.execute("SELECT pg_advisory_lock(1)")
        db.sql("""
            ALTER FUNCTION namecheck_mirror_poll RENAME TO real_poll;
            CREATE FUNCTION namecheck_mirror_poll(bytea, text) RETURNS bytea LANGUAGE sql
            AS 'SELECT pg_advisory_xact_lock(1); SELECT real_poll($1, $2)'""")
        db.sql("INSERT INTO users SELECT 'user' || n FROM generate_series(1, 20000) n")
    assert_noticed(names, "user1")
    assert not any(names.certainly_available(f"user{n}") for n in range(1, 20001))
    assert names.stats().downloads > downloads


def test_an_old_filter_is_freed_before_the_next_download(db, mirror):
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    watch = "SELECT namecheck_watch('users', 'name', capacity => 30000000)"
    db.sql(watch)
    db.sql("SELECT namecheck_rebuild()")
    names = mirror(db)
    size, before = names.stats().memory_bytes, resident_bytes()
    wrap(db, "read", "NULL::bytea")
    db.sql(f"{BYPASS}; {watch}")
    wait_until(lambda: resident_bytes() < before - 0.8 * size)


def test_names_that_come_during_a_download(db, client):
    db.sql("SELECT namecheck_watch('users', 'name', capacity => 4000000)")
    db.sql("SELECT namecheck_rebuild()")
    # The pieces have no bits at all, so that only polls can tell of the names.
    empty = "substr(reply, 1, 2) || decode(repeat('00', length(reply) - 2), 'hex')"
    wrap(db, "read", f"CASE WHEN pg_sleep({MAX_LAG / 2})::text = '' THEN {empty} END")
    names = client(db, mirror=True, max_lag=MAX_LAG)
    wait_until(lambda: names.stats().state == "downloading")
    db.sql("INSERT INTO users SELECT 'user' || n FROM generate_series(1, 100) n")
    assert_noticed(names, "user1")
    assert not any(names.certainly_available(f"user{n}") for n in range(1, 101))
