"""Asks a table's own unique indexes whether names are taken, for a database with no extension.

A row that row security hides is not seen here, so only the write finds that its name is taken.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..arguments import Scope
from ..database import Database
from ..errors import NamecheckError

# The unique indexes whose keys read a column. For each: its keys with their collations, its
# predicate, and the name, type and collation of each column that the keys read.
_INDEXES = r"""
    SELECT ARRAY(SELECT '(' || pg_catalog.pg_get_indexdef(indexrelid, key, false) || ')'
                        || COALESCE(
                            ' COLLATE ' || NULLIF(indcollation[key - 1], 0)::regcollation, '')
                 FROM pg_catalog.generate_series(1, indnkeyatts) key ORDER BY key),
           COALESCE(pg_catalog.pg_get_expr(indpred, indrelid), 'true'), names, types, collations
    FROM pg_catalog.pg_index, LATERAL (
        SELECT pg_catalog.array_agg(attname::text) AS names,
               pg_catalog.array_agg(pg_catalog.format_type(atttypid, -1)) AS types,
               pg_catalog.array_agg(NULLIF(attcollation, 0)::regcollation::text) AS collations
        FROM pg_catalog.pg_attribute
        WHERE attrelid = indrelid AND (attnum = ANY (indkey[0 : indnkeyatts - 1])
                                       OR indexprs::text ~ (':varattno ' || attnum || ' '))) inputs
    WHERE indrelid = %(table)s::regclass AND indisunique AND indisvalid
      AND %(column)s = ANY (names)"""


class Source(NamedTuple):
    """A watched column. The table's name is quoted."""

    table: str
    column: str
    fold: str | None


class Index(NamedTuple):
    keys: list[str]
    predicate: str
    columns: list[str]
    types: list[str]
    collations: list[str | None]


def find_indexes(database: Database, source: Source) -> list[Index]:
    rows = database.query(_INDEXES, {"table": source.table, "column": source.column})
    return [Index(*row) for row in rows]


def taken_among(
    database: Database,
    sources: Iterable[Source],
    names: list[str],
    scope: Scope,
    current_name: str | None = None,
) -> set[str]:
    """Returns the names that would be duplicates in any source, except of `current_name`."""
    statements: list[str] = []
    used: set[str] = set()
    for source in sources:
        indexes = find_indexes(database, source)
        usable = [each for each in indexes if set(each.columns) <= {source.column, *scope}]
        if not usable:
            raise NamecheckError(_why_unusable(source, indexes))
        statements += [_duplicates(source, index, list(scope)) for index in usable]
        used.update(column for index in usable for column in index.columns)
    if unused := set(scope) - used:
        raise NamecheckError(f"no unique index has {min(unused)!r} as a scope column")

    parameters: dict[str, object] = {"names": names, "current_name": current_name}
    for number, value in enumerate(scope.values()):
        parameters[f"scope{number}"] = None if value is None else str(value)
    return {name for (name,) in database.query(" UNION ALL ".join(statements), parameters)}


def _why_unusable(source: Source, indexes: list[Index]) -> str:
    if not indexes:
        return f"{source.table}.{source.column} has no unique index; give it a UniqueConstraint"
    others = ", ".join(column for column in indexes[0].columns if column != source.column)
    return f"a name in {source.table} is unique only within a scope; give its columns: {others}"


def _duplicates(source: Source, index: Index, scope_columns: list[str]) -> str:
    """Returns a query for the names whose key is in one index.

    The same key expressions are computed over the table's rows and over a row of the name and the
    scope, so the planner can use the index. As in the extension, a null in the scope matches null,
    and the new row is taken to meet a partial index's predicate.
    """
    fold = f"pg_catalog.{source.fold}" if source.fold in ("lower", "upper") else ""
    inputs = ", ".join(
        (
            f"{fold}(namecheck_asked.name)"
            if column == source.column
            else f"%(scope{scope_columns.index(column)})s"
        )
        + _literal(f"::{type_}{f' COLLATE {collation}' if collation else ''} AS {_quote(column)}")
        for column, type_, collation in zip(*index[2:], strict=True)
    )
    keys = [_literal(key) for key in index.keys]
    wanted = ", ".join(f"{key} AS key{number}" for number, key in enumerate(keys))
    matches = " AND ".join(
        f"({key} = namecheck_wanted.key{number}"
        f" OR {key} IS NULL AND namecheck_wanted.key{number} IS NULL)"
        for number, key in enumerate(keys)
    )
    return f"""
        SELECT namecheck_asked.name FROM pg_catalog.unnest(%(names)s::text[]) namecheck_asked(name),
            LATERAL (SELECT {wanted} FROM (SELECT {inputs}) new_row) namecheck_wanted,
            LATERAL (SELECT FROM {_literal(source.table)}
                     WHERE {matches} AND {_literal(index.predicate)}
                       AND {_literal(_quote(source.column))}::text
                           IS DISTINCT FROM {fold}(%(current_name)s::text)
                     LIMIT 1) duplicate"""


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(sql: str) -> str:
    """Keeps the driver from taking a percent sign for a parameter."""
    return sql.replace("%", "%%")
