"""Errors as Citus relays them, made without Citus."""

from collections.abc import Callable

import psycopg
import pytest
from refusals import EVERY_POLICY, MISLEADING, REASONS, refusal
from servers import Database

from namecheck import Namecheck, verdict_from_error

# Names the table as a shard, and adds a write whose error keeps only its text, and its code
# unless given another.
AS_SHARD = """
    ALTER TABLE users RENAME TO users_102008;
    ALTER INDEX users_name RENAME TO users_name_102008;
    CREATE FUNCTION relay(name text, email text, code text) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE detail text;
    BEGIN
        INSERT INTO users_102008 VALUES (name, email);
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RAISE USING ERRCODE = coalesce(code, SQLSTATE), MESSAGE = SQLERRM, DETAIL = detail;
    END $$"""
INSERT = "INSERT INTO users_102008 VALUES (%s, %s)"

# The worker's own code, and the one that Citus gives for a COPY.
with_either_code = pytest.mark.parametrize("code", [None, "XX000"])


def relayed(
    db: Database, name: str, email: str | None = None, code: str | None = None
) -> psycopg.Error:
    return refusal(db, "SELECT relay(%s, %s, %s)", name, email, code)


def reason_of(error: psycopg.Error, *constraints: str, column: str | None = None) -> str | None:
    verdict = verdict_from_error(error, column=column, constraints=constraints)
    return None if verdict is None else verdict.reason


@with_either_code
def test_a_relayed_refusal_has_the_checks_verdict(
    db: Database, client: Callable[..., Namecheck], code: str | None
) -> None:
    db.sql(f"{EVERY_POLICY}; {AS_SHARD}")
    names = client(db)
    for name in REASONS:
        error = relayed(db, name, code=code)
        assert error.diag.constraint_name is None
        assert (
            verdict_from_error(error, column="name", constraints="no_xn")[:4]
            == names.check(name)[:4]
        )
    assert reason_of(relayed(db, "admin", code=code), column="email") is None
    assert reason_of(relayed(db, "admin", code="P0001")) is None


@with_either_code
@pytest.mark.parametrize(
    "value", [MISLEADING, "(name)=(", 'new row for relation "u" violates check constraint "no_xn"']
)
def test_no_value_passes_for_a_refusal(db: Database, value: str, code: str | None) -> None:
    db.sql(f"{AS_SHARD}; ALTER TABLE users_102008 ADD CHECK (email !~ '^!')")
    db.sql(INSERT, value, value)
    assert reason_of(relayed(db, value, code=code), column="name") == "taken"

    # An application's own trigger may quote a value in its message.
    db.sql("""
        CREATE FUNCTION object(text) RETURNS void LANGUAGE plpgsql
        AS $$ BEGIN RAISE check_violation USING MESSAGE = 'bad address: ' || $1; END $$""")
    for other in [
        relayed(db, "bob", value, code),
        relayed(db, f"{value}2", f"!{value}", code),
        refusal(db, "SELECT object(%s)", value),
    ]:
        assert reason_of(other, "users_name", "no_xn", column="name") is None


def test_an_index_is_known_by_its_shards_name(db: Database) -> None:
    db.sql(AS_SHARD)
    for error in [relayed(db, "alice"), refusal(db, INSERT, "alice", None)]:
        assert reason_of(error, "users_name") == "taken"
        assert reason_of(error, "users") is None

    db.sql("ALTER INDEX users_email_key RENAME TO users_name_2")
    assert reason_of(relayed(db, "bob", "alice@example.org"), "users_name") is None
    db.sql("ALTER INDEX users_name_2 RENAME TO users_name_202401")
    assert reason_of(refusal(db, INSERT, "bob", "alice@example.org"), "users_name") is None

    # Citus cuts this name inside a character.
    long = "é" * 30
    hashed = db.value("SELECT lpad(to_hex(hashtext(%s)), 8, '0')", long)
    db.sql(f"ALTER INDEX users_name_102008 RENAME TO {long[:23]}_{hashed}_102008")
    assert reason_of(relayed(db, "alice"), long) == "taken"
    assert reason_of(relayed(db, "alice"), f"{long}2") is None
