"""What the tests of mirrors share."""

import time

from servers import wait_until

MAX_LAG = 0.15

USERS = """
    CREATE TABLE users (name text, email text UNIQUE, visits int DEFAULT 0);
    CREATE UNIQUE INDEX users_name ON users (lower(name));
    INSERT INTO users VALUES ('alice', 'alice@example.org');
    SELECT namecheck_watch('users', 'name')"""


def answers(names, name="unused", scope=None):
    """Waits until the mirror calls a name available."""
    wait_until(lambda: names.certainly_available(name, scope=scope))


def remembers(names, name, scope=None):
    """Waits until the mirror calls a name taken."""
    wait_until(lambda: names.check(name, scope=scope).decided_by == "cache")


def assert_freed(names, name, scope=None):
    """Asserts that a name which has just been freed is available after the lag.

    This goes on until the mirror answers for another name, as assert_noticed does.
    """
    time.sleep(MAX_LAG)

    def answers_rightly():
        is_answering = names.certainly_available("unused", scope=scope)
        assert names.check(name, scope=scope)
        return is_answering

    wait_until(answers_rightly)


def assert_noticed(names, name, free="unused"):
    """Asserts that a name which has just stopped being available is not called so after the lag.

    A mirror that says nothing would pass, so this goes on until it answers for a free name.
    """
    time.sleep(MAX_LAG)

    def answers_rightly():
        is_answering = names.certainly_available(free)
        assert not names.certainly_available(name)
        return is_answering

    wait_until(answers_rightly)


def sign_up(database, names, name):
    """Takes a name that the mirror calls available, and sees the mirror follow."""
    answers(names, name)
    database.sql("INSERT INTO users VALUES (%s)", name)
    assert_noticed(names, name)


def wrap(database, function, body):
    """Replaces a function of the protocol by an expression, in which `reply` is the real reply."""
    signature, result = database.sql(
        "SELECT pg_get_function_identity_arguments(oid), pg_get_function_result(oid)"
        " FROM pg_proc WHERE proname = %s",
        f"namecheck_mirror_{function}",
    )[0]
    arguments = ", ".join(f"${number + 1}" for number in range(signature.count(",") + 1))
    database.sql(f"""
        ALTER FUNCTION namecheck_mirror_{function} RENAME TO real_{function};
        CREATE FUNCTION namecheck_mirror_{function}({signature}) RETURNS {result} LANGUAGE sql
        AS $$ SELECT {body} FROM real_{function}({arguments}) reply $$""")


def unwrap(database, function):
    database.sql(f"""
        DROP FUNCTION namecheck_mirror_{function};
        ALTER FUNCTION real_{function} RENAME TO namecheck_mirror_{function}""")
