"""A policy for users.name, and a name that it refuses for each reason. The table needs alice."""

import psycopg
import pytest
from servers import Database

EVERY_POLICY = """
    CREATE TABLE teams (name text); CREATE UNIQUE INDEX ON teams (lower(name));
    INSERT INTO teams VALUES ('editors'); SELECT namecheck_watch('teams', 'name');
    CREATE INDEX ON users (username_skeleton(name));
    CREATE INDEX ON teams (username_skeleton(name));
    ALTER TABLE users ADD CONSTRAINT no_xn CHECK (name !~ '^xn');
    SELECT namecheck_set_rules(), namecheck_reserve('{admin}'), namecheck_block('{toad}'),
           namecheck_set_option('lookalikes', 'on'),
           namecheck_set_option('languages', 'ru'),
           namecheck_set_option(
               'patterns', '[{"pattern": "[^0-9].*", "message": "Use at least one letter."}]');
    SELECT username_hold('bob', 'one')"""

REASONS = {
    "al": "too_short",
    "a" * 31: "too_long",
    "bo!b": "bad_character",
    'bo"b': "bad_character",
    "bo\nb": "bad_character",
    "bob.": "bad_separator",
    "bobж": "mixed_scripts",
    "1bob": "bad_format",
    "xnbob": "bad_format",
    "admin": "reserved",
    "mr.toad": "blocked",
    "bob": "held",
    "alice": "taken",
    "editors": "taken",
    "a1ice": "too_similar",
}

# A value that reads like a refusal, for a row that an error quotes.
MISLEADING = (
    'name in column "name" of relation "users" is reserved in namespace "a" [namecheck_reserved]'
)


def refusal(database: Database, statement: str, *parameters: object) -> psycopg.Error:
    """Returns the error that a statement fails with."""
    with pytest.raises(psycopg.Error) as caught:
        database.sql(statement, *parameters)
    return caught.value
