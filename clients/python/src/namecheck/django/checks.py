"""System checks. Those of the database only warn, so that they never stop the cure's migration."""

from collections.abc import Iterable, Iterator
from time import time
from typing import Any

from django.apps import AppConfig, apps
from django.core.checks import CheckMessage, Error, Info, Warning
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.migrations.loader import MigrationLoader

from ..database import Rows
from ..errors import NamecheckError, NotInstalledError
from ..extension import Extension
from .database import DjangoDatabase
from .document import document_of
from .history import Column, configuration_after, locate, plan_of, steps_of
from .policy_only import is_policy_only, policy_of, stated_configuration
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

# An option that is unset or false, as text.
_OFF = ("none", "false", "f", "off", "no", "n", "0")

_NOTHING_WATCHED = Warning(
    "No column is watched, so checking a name will raise an error.",
    hint="Add a migration with namecheck.django.operations.Watch.",
    id="namecheck.W001",
)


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
        if connections[alias].vendor == "postgresql" and not is_policy_only()
        for message in _check_database(alias)
    ]


def check_policies(**others: Any) -> list[CheckMessage]:
    """With no extension, no migration's SQL would find a policy to be invalid, so this does."""
    if not is_policy_only():
        return []
    watches = stated_configuration().watches
    namespaces = sorted({key.namespace for key, watch in watches.items() if watch is not None})
    if not namespaces:
        return [_NOTHING_WATCHED]
    return [message for namespace in namespaces for message in _check_policy(namespace)]


def _check_policy(namespace: str) -> Iterator[CheckMessage]:
    try:
        policy_of(namespace)
    except NamecheckError as error:
        message = f"The policy of the namespace {namespace!r} cannot be used: {error}"
        yield Error(message, hint=getattr(error, "hint", None), id="namecheck.E002")
        return
    document = document_of(stated_configuration(), namespace, time())
    for option in ("lookalikes", "cooldown"):
        if str(document.get(option)).strip().lower() not in _OFF:
            yield Warning(
                f"The namespace {namespace!r} has the option {option}, which needs the extension.",
                hint="With NAMECHECK_POLICY_ONLY, names are not compared with similar or old ones.",
                id="namecheck.W004",
            )


def _check_database(alias: str) -> Iterator[CheckMessage]:
    """Compares the extension's status with what the applied migrations have watched."""
    loader = MigrationLoader(connections[alias], ignore_no_migrations=True)
    graph = loader.graph
    plan = plan_of(graph)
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

    if not watched_after(plan) and alias == DEFAULT_DB_ALIAS and not query(_ANY_WATCHED):
        yield _NOTHING_WATCHED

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
