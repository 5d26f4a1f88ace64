"""With no extension, a name must be taken exactly when the extension would have said so."""

from unittest.mock import patch

from django.db import connection
from django.test import TestCase

from namecheck import NamecheckError
from namecheck.django import get_client
from namecheck.django.database import DjangoDatabase
from namecheck.django.unique_indexes import Source, taken_among

from .support import sql

TABLE = '"100% Odd"'
SOURCE = Source(TABLE, "Na%me", None)
NAMES = ["Bob", "bob", "BOB", "b.ob", "gone", "other", "Émile", "émile", "x" * 40, "'%s\\", ""]


def create(column: str, index: str) -> None:
    sql(f"""
        DROP TABLE IF EXISTS {TABLE};
        CREATE TABLE {TABLE} (team int, "Na%me" {column}, name text, deleted bool);
        CREATE UNIQUE INDEX ON {TABLE} {index};
        INSERT INTO {TABLE} VALUES (1, 'Bob', 'a', false), (NULL, 'Émile', 'b', false),
                                   (1, 'gone', 'other', true)""")


def taken(scope: dict[str, object], current: str | None = None) -> set[str]:
    return taken_among(DjangoDatabase("default"), [SOURCE], NAMES, scope, current)


class IndexTests(TestCase):
    def test_agreement_with_the_extension(self) -> None:
        sql("CREATE EXTENSION citext")
        for column, index, scopes in [
            ("varchar(20)", '("Na%me")', [{}]),
            ("char(20)", '("Na%me") INCLUDE (team)', [{}]),
            ("citext", '("Na%me" DESC)', [{}]),
            ("text", '(lower("Na%me") text_pattern_ops)', [{}]),
            ('text COLLATE "C"', '(lower("Na%me"))', [{}]),
            ("text", """(translate(upper("Na%me"), '.%', '')) WHERE NOT deleted""", [{}]),
            ("text", '(team, lower("Na%me"))', [{"team": 1}, {"team": "2"}, {"team": None}]),
        ]:
            create(column, index)
            sql("SELECT namecheck_watch(%s, 'Na%%me', 'odd')", TABLE)
            for scope in scopes:
                for current in [None, "Bob"]:
                    verdicts = {
                        name: get_client("odd").check(name, scope=scope, current_name=current)
                        for name in NAMES
                    }
                    expected = {name for name in NAMES if verdicts[name].reason == "taken"}
                    self.assertEqual(taken(scope, current), expected, (index, scope, current))

    def test_the_index_is_used(self) -> None:
        create("varchar(20)", '(team, lower("Na%me"))')
        sql(f"""
            INSERT INTO {TABLE} SELECT 1, n FROM generate_series(1, 5000) n;
            ANALYZE {TABLE}""")
        with patch.object(
            DjangoDatabase, "query", autospec=True, side_effect=DjangoDatabase.query
        ) as query:
            taken({"team": 1})
        _, statement, parameters = query.call_args.args
        with connection.cursor() as cursor:
            cursor.execute(f"EXPLAIN {statement}", parameters)
            self.assertRegex(str(cursor.fetchall()), r"Index Cond: [^']*lower")

    def test_a_wrong_scope_or_no_index(self) -> None:
        create("text", '(team, "Na%me")')
        self.assertRaisesMessage(NamecheckError, "give its columns: team", taken, {})
        self.assertRaisesMessage(NamecheckError, "'tema'", taken, {"team": 1, "tema": 1})
        create("text", "(name)")
        self.assertRaisesMessage(NamecheckError, "has no unique index", taken, {})
