"""On a quiet database, a mirror calls available only what username_check does."""

import random

import pytest

from namecheck.mirror import forms

TABLE = "CREATE TABLE users (name text); "
WATCH = "SELECT namecheck_watch('users', 'name'); "
LOWER = TABLE + "CREATE UNIQUE INDEX ON users (lower(name)); " + WATCH
UNIQUE = "CREATE TABLE users (name text UNIQUE); "
LOOKALIKES = "SELECT namecheck_set_option('lookalikes', 'on')"

KEYS = {
    "bare": UNIQUE + WATCH,
    "varchar": "CREATE TABLE users (name varchar(12) UNIQUE); " + WATCH,
    "lower": LOWER,
    "fold lower": UNIQUE + "SELECT namecheck_watch('users', 'name', fold => 'lower')",
    "fold upper": UNIQUE + "SELECT namecheck_watch('users', 'name', fold => 'upper')",
    "citext": "CREATE EXTENSION citext; CREATE TABLE users (name citext UNIQUE); " + WATCH,
    "partial": "CREATE TABLE users (name text, gone bool DEFAULT false);"
    "CREATE UNIQUE INDEX ON users (lower(name)) WHERE NOT gone; " + WATCH,
    "lookalike": LOWER + "CREATE INDEX ON users (username_lookalike_key(name)); " + LOOKALIKES,
    "ignore": LOWER + "CREATE INDEX ON users (username_skeleton(name, '._-')); " + LOOKALIKES,
    "two tables": LOWER + "CREATE TABLE teams (slug text UNIQUE);"
    "INSERT INTO teams VALUES ('Editors'); SELECT namecheck_watch('teams', 'slug')",
}

LISTS = """
    SELECT namecheck_reserve('{admin, no-reply, staff*, *_bot, *secret*, mod*team}');
    SELECT namecheck_block('{toad, "swamp rat"}'), namecheck_block('{newt}', match => 'anywhere');
    SELECT namecheck_allow('{newton}');
    SELECT username_hold('Kept', 'one'), username_hold('kept.two', 'two');
    SELECT namecheck_grant('granted', 'three')"""
RULES = "SELECT namecheck_set_rules(min_length => 4, max_length => 14, alphabet => 'a-y0-9')"
LISTED = [
    *["admin", "no-reply", "staff", "staff.x", "my_bot", "topsecrets", "mod.a.team", "toad"],
    *["swamp.rat", "mr.toad9", "newt", "newton", "Kept", "kept.two", "granted", "Editors"],
    *["toaaad", "XToadKing", "t.ttoad", "neeewt", "adminnn", "stafff", "swammmprat"],
]
ALIKE = ["Il1|!i", "0oO", "4a@A", "3eE", "5s$S", "7t+", "._- "]


def word(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxy", k=rng.randint(6, 11)))


def vary(rng, name):
    """Respells a name in ways that one key or another takes for the same."""
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(name))
        alike = next((group for group in ALIKE if name[at] in group), name[at].swapcase())
        name = rng.choice(
            [
                name.upper(),
                name.lower(),
                name.replace("m", "rn"),
                name.replace("rn", "m"),
                name[:at] + name[at] * 2 + name[at:],
                name[:at] + rng.choice(alike) + name[at + 1 :],
                name[:at] + rng.choice("._-") + name[at:],
                name[:at] + chr(rng.randrange(1, 128)) + name[at:],
                name + rng.choice(["1", "z", "é", " ", "\n", "..", ".x", "x" * 9]),
                rng.choice(["9", "x.", "_", "x"]) + name,
            ]
        )
    return name


@pytest.fixture
def mirrors(mirror, monkeypatch):
    """Makes a mirror that tests names in C, and one that does so in Python."""

    def make(database):
        assert forms.compile_in_c is not None, "the C module was not built"
        # With so long a lag, a busy machine does not make a mirror pass names on.
        in_c = mirror(database, max_lag=600)
        with monkeypatch.context() as patch:
            patch.setattr(forms, "compile_in_c", None)
            return in_c, mirror(database, max_lag=600)

    return make


def compare(database, pair, candidates):
    """Asserts agreement, and returns the share of available names that the mirrors answered for."""
    names, in_python = pair
    for name in candidates:
        assert names.certainly_available(name) == in_python.certainly_available(name), name

    query = (
        "SELECT n, c.available, c.reason, c.message FROM unnest(%s::text[]) n, username_check(n) c"
    )
    rows = database.sql(query, candidates)
    local = [(name, *verdict) for name, *verdict in rows if names.certainly_available(name)]
    for name, *verdict in local:
        assert names.check(name) == (*verdict, "mirror", {}), name
    return len(local) / sum(available for _, available, *_ in rows)


@pytest.mark.parametrize("key", KEYS)
def test_agreement(empty, mirrors, key):
    rng = random.Random(key)
    taken = [rng.choice([str.lower, str.upper, str.title])(word(rng)) for _ in range(400)]
    empty.sql(KEYS[key])
    empty.sql("INSERT INTO users SELECT unnest(%s::text[])", taken)
    empty.sql("SELECT namecheck_rebuild()")

    for policy in ["SELECT", LISTS, RULES]:
        empty.sql(policy)
        pair = mirrors(empty)
        near = [vary(rng, rng.choice(rng.choice([taken, LISTED]))) for _ in range(2000)]
        assert compare(empty, pair, ["", "abc", "x" * 5000, *taken, *LISTED, *near]) > 0.3
        assert compare(empty, pair, [word(rng) for _ in range(300)]) > 0.95
        for names in pair:
            names.close()


def test_a_filter_of_several_pieces_and_many_probes(empty, mirrors):
    rng = random.Random(1)
    taken, later = [word(rng) for _ in range(2000)], [word(rng) for _ in range(300)]
    empty.sql(UNIQUE)
    empty.sql("INSERT INTO users SELECT unnest(%s::text[])", taken)
    empty.sql(
        "SELECT namecheck_watch('users', 'name', capacity => 700000, false_positive_rate => 1e-6)"
    )
    empty.sql("SELECT namecheck_rebuild()")
    pair = mirrors(empty)
    assert pair[0].stats().memory_bytes > 2 << 20
    assert compare(empty, pair, taken + later) == 1
