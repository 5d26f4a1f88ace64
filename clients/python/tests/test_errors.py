"""From a refused write to a verdict."""

import psycopg
import pytest

from namecheck import verdict_from_error


def refusal(database, statement, *parameters):
    with pytest.raises(psycopg.Error) as caught:
        database.sql(statement, *parameters)
    return caught.value


def test_a_refusal_has_the_checks_verdict(db, client):
    db.sql("""
        CREATE TABLE teams (name text); CREATE UNIQUE INDEX ON teams (lower(name));
        INSERT INTO teams VALUES ('editors'); SELECT namecheck_watch('teams', 'name');
        CREATE INDEX ON users (username_skeleton(name));
        CREATE INDEX ON teams (username_skeleton(name));
        ALTER TABLE users ADD CONSTRAINT no_xn CHECK (name !~ '^xn');
        SELECT namecheck_set_rules(), namecheck_reserve('{admin}'), namecheck_block('{toad}'),
               namecheck_set_option('exclusive', 'on'), namecheck_set_option('lookalikes', 'on'),
               namecheck_set_option('pattern', '[^0-9].*');
        SELECT username_hold('bob', 'one')""")
    names = client(db)
    reasons = {
        "al": "too_short",
        "a" * 31: "too_long",
        "bo!b": "bad_character",
        "bob.": "bad_separator",
        "1bob": "bad_format",
        "xnbob": "bad_format",
        "admin": "reserved",
        "mr.toad": "blocked",
        "bob": "held",
        "alice": "taken",
        "editors": "taken",
        "a1ice": "too_similar",
    }
    for name, reason in reasons.items():
        error = refusal(db, "INSERT INTO users VALUES (%s)", name)
        verdict = verdict_from_error(error, column="name", constraints=["no_xn"])
        assert verdict == names.check(name)
        assert verdict.reason == reason


def test_only_errors_about_the_name_count(db):
    db.sql("SELECT namecheck_reserve('{admin}'); ALTER TABLE users ADD CHECK (visits >= 0)")
    duplicate = refusal(db, "INSERT INTO users VALUES ('ALICE')")
    assert verdict_from_error(duplicate) is None
    assert verdict_from_error(duplicate, constraints="users_name").reason == "taken"
    assert verdict_from_error(duplicate, constraints="users_name_2") is None
    assert verdict_from_error(duplicate, column="lower") is None

    db.sql("INSERT INTO users VALUES ('mallory', '(name)=(')")
    for other in [
        refusal(db, "INSERT INTO users VALUES ('bob', 'alice@example.org')"),
        refusal(db, "INSERT INTO users VALUES ('bob', '(name)=(')"),
        refusal(db, "INSERT INTO users VALUES ('bob', NULL, -1)"),
        refusal(db, "SELECT 1 / 0"),
        ValueError(),
    ]:
        assert verdict_from_error(other, column="name", constraints=["users_name"]) is None

    wrapped = RuntimeError()
    wrapped.__cause__ = refusal(db, "INSERT INTO users VALUES ('admin')")
    assert verdict_from_error(wrapped).reason == "reserved"
    assert verdict_from_error(wrapped, column="email") is None


def test_a_quoted_column_in_an_expression(empty):
    empty.sql("""
        CREATE TABLE t (team int, "User ""Name" varchar(9));
        CREATE UNIQUE INDEX ON t (team, replace(lower("User ""Name"), 'dot', ''))""")
    error = refusal(empty, "INSERT INTO t VALUES (1, 'a'), (1, 'A')")
    assert verdict_from_error(error, column='User "Name').reason == "taken"
    for no_column in ["text", "dot", "User", "replace"]:
        assert verdict_from_error(error, column=no_column) is None
