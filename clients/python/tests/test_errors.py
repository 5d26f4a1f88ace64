"""From a refused write to a verdict."""

from refusals import EVERY_POLICY, REASONS, refusal

from namecheck import verdict_from_error


def test_a_refusal_has_the_checks_verdict(db, client):
    db.sql(EVERY_POLICY)
    names = client(db)
    for name, reason in REASONS.items():
        error = refusal(db, "INSERT INTO users VALUES (%s)", name)
        verdict = verdict_from_error(error, column="name", constraints=["no_xn"])
        assert verdict == names.check(name)._replace(details={})
        assert verdict.reason == reason


def test_and_its_message_in_any_language(db, client):
    db.sql(EVERY_POLICY)
    names = client(db)
    insert = "INSERT INTO users SELECT %s FROM set_config('namecheck.language', 'fa', true)"
    for name in REASONS:
        error = refusal(db, insert, name)
        verdict = verdict_from_error(error, column="name", constraints=["no_xn"], language="fa-IR")
        assert verdict.message == names.check(name, language="fa").message
        assert error.diag.constraint_name.startswith("namecheck_") or not verdict.message.isascii()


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
