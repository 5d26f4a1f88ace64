"""Reads from a project's migrations what they have asked of namecheck.

Django's migration state has no room for a watch or a rule. So to learn what an operation replaced,
the operations before it are gone through again, in memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.apps.registry import Apps
from django.db import migrations
from django.db.migrations.graph import MigrationGraph
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.operations.base import Operation

Arguments = dict[str, Any]
# The function that an entry of a list was given to, and its further arguments.
ListCall = tuple[str, tuple[tuple[str, Any], ...]]
# A namespace, the parameter of a list's functions, and a folded entry.
EntryKey = tuple[str, str, str]
# A policy, as namecheck_apply takes it.
Document = dict[str, Any]
# An operation, and the label of the app whose migration has it.
Step = tuple[Operation, str]


class Column(NamedTuple):
    """A model's field as one namespace's source. The model is `app_label.name`, in lower case."""

    namespace: str
    model: str
    field: str


@dataclass
class Configuration:
    """What the operations have set last. None stands for something that they removed."""

    watches: dict[Column, Arguments | None] = field(default_factory=dict)
    # By namespace.
    rules: dict[str, Arguments | None] = field(default_factory=dict)
    # By namespace and option.
    options: dict[tuple[str, str], str | None] = field(default_factory=dict)
    entries: dict[EntryKey, ListCall] = field(default_factory=dict)
    # The entries as they were last spelled.
    spellings: dict[EntryKey, str] = field(default_factory=dict)
    # By namespace. The rules, options and entries above are changes that came after it.
    documents: dict[str, Document] = field(default_factory=dict)

    def options_of(self, namespace: str) -> Document:
        """Returns a namespace's options as a document has them, which is without the owner."""
        return {
            option: value
            for (each, option), value in self.options.items()
            if each == namespace and option != "owner"
        }


def locate(apps: Apps, column: Column) -> tuple[str, str]:
    """Returns the quoted table and the column that hold a field, which may be a parent's."""
    field = apps.get_model(column.model)._meta.get_field(column.field)
    return quote(field.model._meta.db_table), field.column


def quote(name: str) -> str:
    """Quotes as Django does, which leaves a name such as `"schema"."table"` as it is."""
    return name if name.startswith('"') and name.endswith('"') else f'"{name}"'


def entry_key(namespace: str, parameter: str, entry: str) -> EntryKey:
    """The extension trims entries and folds their case, so `Admin` replaces `admin`."""
    return namespace, parameter, entry.strip().casefold()


class Recorded(ABC):
    """An operation that changes the configuration."""

    @abstractmethod
    def record(self, app_label: str, configuration: Configuration) -> None: ...


def configuration_after(steps: Iterable[Step]) -> Configuration:
    configuration = Configuration()
    for operation, app_label in steps:
        if isinstance(operation, Recorded):
            operation.record(app_label, configuration)
        else:
            configuration.watches = {
                moved: arguments
                for column, arguments in configuration.watches.items()
                if (moved := _follow(column, operation, app_label))
            }
    return configuration


def steps_before(operation: Operation) -> list[Step]:
    """Returns what precedes an operation in its migration, and in those that this depends on."""
    # The first graph lacks the migrations that a squashed one replaces.
    for use_squashed in (True, False):
        graph = MigrationLoader(None, replace_migrations=use_squashed).graph
        for key, migration in graph.nodes.items():
            if (operation, migration.app_label) in steps_of([migration]):
                steps = list(steps_of(graph.nodes[each] for each in graph.forwards_plan(key)))
                return steps[: steps.index((operation, migration.app_label))]
    raise LookupError(f"{operation!r} is in no migration, so what it replaced is not known")


def plan_of(graph: MigrationGraph) -> list[tuple[str, str]]:
    """Returns the keys of all migrations, in the order in which they would be applied."""
    return list(
        dict.fromkeys(key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf))
    )


def steps_of(plan: Iterable[migrations.Migration]) -> Iterator[Step]:
    for migration in plan:
        for operation in migration.operations:
            yield operation, migration.app_label
            if isinstance(operation, migrations.SeparateDatabaseAndState):
                for inner in operation.database_operations:
                    if isinstance(inner, Recorded):
                        yield inner, migration.app_label
                for inner in operation.state_operations:
                    yield inner, migration.app_label


def _follow(column: Column, operation: Operation, app_label: str) -> Column | None:
    """Returns what a column is called after one of Django's operations, or None if it is gone."""
    app, model = column.model.split(".")
    if app != app_label:
        return column
    match operation:
        case migrations.RenameModel() if operation.old_name_lower == model:
            return column._replace(model=f"{app}.{operation.new_name_lower}")
        case migrations.DeleteModel() if operation.name_lower == model:
            return None
        case migrations.RenameField() if operation.model_name_lower == model:
            is_ours = operation.old_name == column.field
            return column._replace(field=operation.new_name) if is_ours else column
        case migrations.RemoveField() if operation.model_name_lower == model:
            return None if operation.name == column.field else column
    return column
