"""On a quiet database, whatever a mirror answers is what the database does."""

import json
import random
import uuid
from collections.abc import Callable

import pytest
from servers import Database, wait_until
from typing_people import DOCUMENT, LISTED, vary, word

from namecheck import Namecheck
from namecheck.verdict import read_verdict

MakeMirror = Callable[..., Namecheck]

# With so long a lag, a busy machine does not make a mirror pass names on.
PATIENT = 600

TABLE = "CREATE TABLE users (name text); "
WATCH = "SELECT namecheck_watch('users', 'name'); "
LOWER = TABLE + "CREATE UNIQUE INDEX ON users (lower(name)); " + WATCH
UNIQUE = "CREATE TABLE users (name text UNIQUE); "

KEYS = {
    "bare": UNIQUE + WATCH,
    "varchar": "CREATE TABLE users (name varchar(24) UNIQUE); " + WATCH,
    "lower": LOWER,
    "fold lower": UNIQUE + "SELECT namecheck_watch('users', 'name', fold => 'lower')",
    "fold upper": UNIQUE + "SELECT namecheck_watch('users', 'name', fold => 'upper')",
    "casefold": TABLE + "CREATE UNIQUE INDEX ON users (casefold(name)); " + WATCH,
    "citext": "CREATE EXTENSION citext; CREATE TABLE users (name citext UNIQUE); " + WATCH,
    "partial": "CREATE TABLE users (name text, gone bool DEFAULT false);"
    "CREATE UNIQUE INDEX ON users (lower(name)) WHERE NOT gone; " + WATCH,
    "lookalike": LOWER + "CREATE INDEX ON users (username_lookalike_key(name))",
    "skeleton": LOWER + "CREATE INDEX ON users (username_skeleton(name, '._-'))",
    "two tables": LOWER + "CREATE TABLE teams (slug text UNIQUE);"
    "INSERT INTO teams VALUES ('editors'); SELECT namecheck_watch('teams', 'slug')",
}
KEPT = """
    SELECT username_hold('kept', 'one'), username_hold('نگهداشته', 'two');
    SELECT namecheck_grant('granted', 'three')"""
OTHERS = ["kept", "نگهداشته", "granted", "editors"]

TENANTS = {
    "text": ["north", "North", "شمال", ""],
    "int": [1, -7, "12", 0],
    "bigint": [1, 2**53 + 1, -(2**63)],
    "uuid": [uuid.UUID(int=1), str(uuid.UUID(int=2**127 + 171)).upper()],
}


def compare(
    db: Database,
    names: Namecheck,
    typed: list[str],
    scope: dict | None = None,
    language: str = "en",
) -> float:
    """Asserts agreement on a second asking, and returns the share that the mirror answers."""
    query = """
        SELECT name, username_explain(name, scope => %s), username_normalize(name)
        FROM set_config('namecheck.language', %s, false), unnest(%s::text[]) name"""
    answered = 0
    for name, explained, tidied in db.sql(
        query, json.dumps(scope or {}, default=str), language, typed
    ):
        expected = read_verdict(explained)
        first = names.check(name, scope=scope, language=language)
        local = names.check_in_mirror(name, scope=scope, language=language)
        for verdict in [first] if local is None else [first, local]:
            assert verdict == expected._replace(decided_by=verdict.decided_by), name
        assert names.normalize(name) == tidied
        answered += local is not None
    return answered / len(typed)


@pytest.mark.parametrize("key", KEYS)
def test_agreement(empty: Database, mirror: MakeMirror, key: str) -> None:
    if key == "casefold" and empty.value("SELECT to_regproc('casefold')") is None:
        pytest.skip("casefold() needs PostgreSQL 18")
    rng = random.Random(key)
    cases = {"fold lower": [str.lower], "fold upper": [str.upper]}.get(key, [str.lower, str.title])
    taken = [rng.choice(cases)(word(rng)) for _ in range(200)]
    empty.sql(KEYS[key])
    empty.sql("INSERT INTO users SELECT unnest(%s::text[])", taken)
    empty.sql("SELECT namecheck_rebuild()")

    lookalikes = {"lookalikes": key in ("lookalike", "skeleton")}
    for document, language in [(lookalikes, "en"), (DOCUMENT | lookalikes, "fa")]:
        empty.sql("SELECT namecheck_apply(%s)", json.dumps(document))
        empty.sql(KEPT)
        names = mirror(empty, max_lag=PATIENT)
        near = [vary(rng, rng.choice(rng.choice([taken, LISTED, OTHERS]))) for _ in range(600)]
        assert compare(empty, names, ["", "x" * 5000, *LISTED, *near], language=language) > 0.3
        assert compare(empty, names, [word(rng, "latin") for _ in range(100)]) > 0.9
        compare(empty, names, taken)
    for script in ["persian", "cyrillic"]:
        assert compare(empty, names, [word(rng, script) for _ in range(100)]) > 0.9
    assert compare(empty, names, [name for name in taken if name.islower()] or taken) > 0.75


@pytest.mark.parametrize("kind", TENANTS)
def test_scopes(empty: Database, mirror: MakeMirror, kind: str) -> None:
    rng = random.Random(kind)
    words = [word(rng) for _ in range(100)]
    empty.sql(f"""
        CREATE TABLE users (tenant {kind}, name text);
        CREATE UNIQUE INDEX ON users (tenant, lower(name));
        CREATE INDEX ON users (tenant, username_lookalike_key(name)); {WATCH}""")
    for tenant in TENANTS[kind]:
        insert = f"INSERT INTO users SELECT %s::{kind}, unnest(%s::text[])"
        empty.sql(insert, str(tenant), rng.sample(words, 50))
        scope = json.dumps({"tenant": tenant}, default=str)
        empty.sql("SELECT username_hold(%s, 'one', scope => %s)", rng.choice(words), scope)
    empty.sql("SELECT namecheck_apply(%s)", json.dumps(DOCUMENT | {"lookalikes": True}))
    empty.sql("SELECT namecheck_rebuild()")

    names = mirror(empty, max_lag=PATIENT)
    for tenant in TENANTS[kind]:
        scope = {"tenant": tenant}
        # Taken names are not remembered in a scope with an integer beyond 32 bits.
        is_wide = isinstance(tenant, int) and abs(tenant) >= 2**31
        assert compare(empty, names, words, scope) > (0.4 if is_wide else 0.85)
        compare(empty, names, [vary(rng, name) for name in words], scope)
        assert all(names.check(each, scope=scope) for each in names.suggest(words[0], scope=scope))
    for scope in [None, {"tenant": 1, "other": 1}, {"other": 1}]:
        assert names.check_in_mirror("unused", scope=scope) is None


def test_refusals_tidying_and_suggestions_need_no_query(db: Database, mirror: MakeMirror) -> None:
    db.sql("SELECT namecheck_apply(%s)", json.dumps(DOCUMENT))
    db.sql("INSERT INTO users SELECT 'alice' || n FROM generate_series(0, 99) n")
    names = mirror(db, max_lag=PATIENT)
    names._database.close()

    refused = {"al": "too_short", "a!b": "bad_character", "9lives": "bad_format", "وزغ": "blocked"}
    assert {name: names.check(name).reason for name in refused} == refused
    assert names.check("9lives", language="fa").message == "عدد نه."
    assert names.normalize(" علي ") == "علی"
    for name in ["alice", "علی", "Jörg Müller"] * 10:
        suggestions = names.suggest(name, count=3)
        assert len(set(suggestions)) == 3
        query = "SELECT bool_and(username_available(name)) FROM unnest(%s::text[]) name"
        assert db.value(query, suggestions)


def test_the_sessions_language_is_the_default(db: Database, mirror: MakeMirror) -> None:
    db.sql(f"ALTER DATABASE {db.name} SET namecheck.language = 'de'")
    message = "SELECT message FROM username_check('bob')"
    assert mirror(db, max_lag=PATIENT).ask_mirror("bob").message == db.value(message)
    english = mirror(db, max_lag=PATIENT, language="en")
    assert english.ask_mirror("bob").message == "That name is available."


def test_taken_names_take_bounded_memory(db: Database, mirror: MakeMirror) -> None:
    db.sql("INSERT INTO users SELECT 'user' || n FROM generate_series(1, 1000) n")
    for options, fewest, most in [
        ({}, 1000, 1001),
        ({"taken_bytes": 4096}, 100, 512),
        ({"taken_bytes": 0}, 0, 0),
        ({"cache_ttl": 0}, 0, 0),
    ]:
        names = mirror(db, max_lag=PATIENT, **options)
        assert not any(names.check(f"user{n}") for n in range(1, 1001))
        assert fewest * 0.95 <= names.stats().remembered <= most


def test_a_filter_of_several_pieces_and_many_probes(empty: Database, mirror: MakeMirror) -> None:
    rng = random.Random(1)
    taken, later = ([word(rng, "latin") for _ in range(300)] for _ in range(2))
    empty.sql(UNIQUE)
    empty.sql("INSERT INTO users SELECT unnest(%s::text[])", taken)
    empty.sql(
        "SELECT namecheck_watch('users', 'name', capacity => 700000, false_positive_rate => 1e-6)"
    )
    empty.sql("SELECT namecheck_rebuild()")
    names = mirror(empty, max_lag=PATIENT)
    assert wait_until(lambda: names.stats().memory_bytes) > 2 << 20
    assert compare(empty, names, taken + later) == 1
