"""A client on Django's own connections, so that it sees the transaction and the test database."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections, transaction

from ..client import Namecheck
from ..database import Database, Parameters, Rows

_GET_HOLDER = "SELECT pg_catalog.current_setting('namecheck.holder', true)"
_SET_HOLDER = "SELECT pg_catalog.set_config('namecheck.holder', %(holder)s, true)"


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


@cache
def get_client(namespace: str = "default", using: str = DEFAULT_DB_ALIAS) -> Namecheck:
    """Returns a client that asks through the calling thread's connection."""
    return Namecheck(DjangoDatabase(using), namespace=namespace)


@contextmanager
def acting_as(holder: str | None, using: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """An atomic block whose checks and writes act as the holder. None keeps the present one."""
    database = DjangoDatabase(using)
    with transaction.atomic(using):
        ((before,),) = database.query(_GET_HOLDER, {})
        if holder is not None:
            database.query(_SET_HOLDER, {"holder": holder})
        yield
        # After an error, the rollback does this.
        if not transaction.get_rollback(using):
            database.query(_SET_HOLDER, {"holder": before or ""})
