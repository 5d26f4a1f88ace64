"""System checks. Those of the database only warn, so that they never stop the cure's migration."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.apps import AppConfig, apps
from django.core.checks import CheckMessage, Error, Info, Warning
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.migrations.loader import MigrationLoader

from ..database import Rows
from ..errors import NotInstalledError
from ..extension import Extension
from .client import DjangoDatabase
from .history import Column, configuration_after, steps_of
from .operations import locate
from .validators import UsernameValidator

_UNAVAILABLE = """
    SELECT table_name::text, column_name, detail FROM {schema}.namecheck_status
    WHERE state = 'unavailable' AND namespace NOT IN ('namecheck_reservation', 'namecheck_hold')"""

# From the catalog, which unlike the status shows every role the same.
_ANY_WATCHED = """
    SELECT FROM pg_catalog.pg_trigger
    JOIN pg_catalog.pg_proc function ON function.oid = tgfoid
    JOIN pg_catalog.pg_class relation ON relation.oid = tgrelid
    WHERE proname = 'namecheck_trigger'
      AND relname NOT IN ('namecheck_reservation', 'namecheck_hold')"""

# Whether the status has a column, and whether it would show it to this role.
_IS_WATCHED = """
    SELECT EXISTS (SELECT FROM {schema}.namecheck_status
                   WHERE table_name = pg_catalog.to_regclass(%(table)s)
                     AND column_name = %(column)s AND namespace = %(namespace)s),
           pg_catalog.pg_has_role('pg_monitor', 'USAGE')
           OR NOT EXISTS (SELECT FROM pg_catalog.pg_class
                          WHERE oid = pg_catalog.to_regclass(%(table)s)
                            AND NOT pg_catalog.pg_has_role(relowner, 'USAGE'))"""


def check_model_validators(
    app_configs: Iterable[AppConfig] | None = None, **others: Any
) -> list[CheckMessage]:
    return [
        Error(
            "UsernameValidator on a model's field would call each row's own name taken.",
            hint="Give the model's forms the UsernameFormMixin instead.",
            obj=field,
            id="namecheck.E001",
        )
        for app in app_configs or apps.get_app_configs()
        for model in app.get_models()
        for field in model._meta.local_fields
        if any(isinstance(validator, UsernameValidator) for validator in field.validators)
    ]


def check_watched_columns(
    databases: Iterable[str] | None = None, **others: Any
) -> list[CheckMessage]:
    return [
        message
        for alias in databases or ()
        if connections[alias].vendor == "postgresql"
        for message in _check_database(alias)
    ]


def _check_database(alias: str) -> Iterator[CheckMessage]:
    """Compares the extension's status with what the applied migrations have watched."""
    loader = MigrationLoader(connections[alias], ignore_no_migrations=True)
    graph = loader.graph
    plan = dict.fromkeys(key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf))
    here = [key for key in plan if router.allow_migrate(alias, key[0])]
    applied = [key for key in here if key in loader.applied_migrations]
    extension = Extension(DjangoDatabase(alias))

    def watched_after(keys: list[tuple[str, str]]) -> list[Column]:
        watches = configuration_after(steps_of(graph.nodes[key] for key in keys)).watches
        return [column for column, arguments in watches.items() if arguments is not None]

    def query(statement: str, **parameters: object) -> Rows:
        try:
            return extension.query(statement, **parameters)
        except NotInstalledError:
            return []

    if not watched_after(list(plan)) and alias == DEFAULT_DB_ALIAS and not query(_ANY_WATCHED):
        yield Warning(
            "No column is watched, so checking a name will raise an error.",
            hint="Add a migration with namecheck.django.operations.Watch.",
            id="namecheck.W001",
        )

    for table, name, detail in dict.fromkeys(query(_UNAVAILABLE)):
        yield Warning(
            f"{table}.{name} is unavailable in the database {alias!r}.",
            hint=detail,
            id="namecheck.W003",
        )

    columns = watched_after(applied)
    models = graph.make_state(applied, real_apps=loader.unmigrated_apps).apps if columns else None
    for column in columns:
        table, name = locate(models, column)
        rows = query(_IS_WATCHED, table=table, column=name, namespace=column.namespace)
        is_watched, is_visible = rows[0] if rows else (False, True)
        if not is_visible:
            yield Info(
                f"This role cannot see whether {table}.{name} is watched.",
                hint="Check as the table's owner, or as a member of pg_monitor.",
                id="namecheck.I001",
            )
        elif not is_watched:
            yield Warning(
                f"A migration watches {table}.{name}, but the database {alias!r} does not.",
                hint=f"Repeat Watch({column.model!r}, {column.field!r}) in a new migration.",
                id="namecheck.W002",
            )
