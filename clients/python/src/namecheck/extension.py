"""Calls the extension's functions, in whichever schema it has."""

from functools import lru_cache

from .database import Database, Rows
from .errors import NotInstalledError
from .verdict import driver_error

_FIND_SCHEMA = """
    SELECT extnamespace::pg_catalog.regnamespace::text, extversion
    FROM pg_catalog.pg_extension WHERE extname = 'namecheck'"""

# What a call gets once the extension has left the schema: no such function, schema or table.
_MOVED = ("42883", "3F000", "42P01")


class Extension:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._schema: str | None = None
        self._version = ""

    def query(self, statement: str, **parameters: object) -> Rows:
        """Runs a statement in which `{schema}` stands for the extension's schema."""
        schema = self._schema or self.find_schema()
        try:
            return self._database.query(_in_schema(statement, schema), parameters)
        except Exception as error:
            cause = driver_error(error)
            if cause is None or cause.sqlstate not in _MOVED or self.find_schema() == schema:
                raise
        return self.query(statement, **parameters)

    def version(self) -> str:
        """Returns the catalog's version, as it was when the schema was found."""
        if self._schema is None:
            self.find_schema()
        return self._version

    def find_schema(self) -> str:
        """Returns the schema's name, quoted for both the server and the driver."""
        self._schema = None
        rows = self._database.query(_FIND_SCHEMA, {})
        if not rows:
            raise NotInstalledError(
                "namecheck is not installed in this database; run CREATE EXTENSION namecheck"
            )
        schema: str = rows[0][0].replace("%", "%%")
        self._version = rows[0][1]
        self._schema = schema
        return schema


@lru_cache(maxsize=256)
def _in_schema(statement: str, schema: str) -> str:
    return statement.format(schema=schema)
