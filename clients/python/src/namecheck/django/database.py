"""Queries on Django's own connections, which see the transaction and the test database."""

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from ..database import Database, Parameters, Rows


class DjangoDatabase(Database):
    def __init__(self, using: str) -> None:
        self._using = using

    def query(self, statement: str, parameters: Parameters) -> Rows:
        connection = connections[self._using]
        if connection.vendor != "postgresql":
            raise ImproperlyConfigured(
                f"namecheck needs PostgreSQL, and the database {self._using!r} is"
                f" {connection.display_name}"
            )
        with connection.cursor() as cursor:
            if parameters.get("holder") is None:
                cursor.execute(statement, parameters)
                return list(cursor.fetchall())

            # A holder is a secret. Django's cursor would write it into the statement's text, and
            # so into pg_stat_activity, the server's log of errors, and Django's own log of queries.
            connection.validate_no_broken_transaction()
            with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as bound:
                return bound.execute(statement, parameters, prepare=False).fetchall()

    def close(self) -> None:
        """Leaves the connection to Django."""
