"""Migration operations. Going back restores what the earlier migrations had set.

No argument is keyword-only, because squashmigrations leaves those out.
"""

import json
import os
from abc import abstractmethod
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.apps.registry import Apps
from django.contrib.postgres.operations import CreateExtension
from django.db import router
from django.db.backends.base.schema import BaseDatabaseSchemaEditor as SchemaEditor
from django.db.migrations.operations.base import Operation, OperationCategory
from django.db.migrations.state import ProjectState

from ..errors import NotInstalledError
from ..extension import Extension
from .database import DjangoDatabase
from .document import DEFAULT_RULES, listed_in, read_document
from .history import (
    Arguments,
    Column,
    Configuration,
    Document,
    EntryKey,
    ListCall,
    Recorded,
    configuration_after,
    entry_key,
    locate,
    quote,
    steps_before,
)
from .policy_only import is_policy_only

__all__ = [
    "Allow",
    "ApplyPolicy",
    "Block",
    "CreateNamecheck",
    "DropRules",
    "Reserve",
    "SetOption",
    "SetRules",
    "Unblock",
    "Unreserve",
    "Unwatch",
    "Watch",
]

# A function's name without "namecheck_", and its arguments other than the namespace.
Call = tuple[str, Arguments]

# The call "amend" edits the present document and applies it. That returns a part of the policy to
# an earlier document's preset, whose contents only the extension knows, and leaves the rest alone.
_AMEND = """SELECT {prefix}namecheck_apply(
    (policy - %s::text[]) || %s::jsonb
        || jsonb_build_object('unreserved', (policy -> 'unreserved') - %s::text[]), namespace)
    FROM CAST(%s AS text) namespace, {prefix}namecheck_policy(namespace) policy"""


def _amend(document: Document, keys: Iterable[str] = (), names: Iterable[str] = ()) -> Call:
    """Gives keys the values that they have in `document`, and reserves the preset's of `names`."""
    values = {key: document[key] for key in keys if key in document}
    return "amend", {"keys": list(keys), "values": json.dumps(values), "names": list(names)}


class _Operation(Operation, Recorded):
    """Sets one part of a namespace's configuration: forwards to its own value, back to the last."""

    category = OperationCategory.ALTERATION

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace

    @abstractmethod
    def calls(self, app_label: str, apps: Apps, wanted: Configuration) -> Iterable[Call]:
        """Returns the calls that give this operation's part the value that it has in `wanted`."""

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        """Changes no model."""

    def database_forwards(
        self, app_label: str, editor: SchemaEditor, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        if _applies(app_label, editor):
            wanted = configuration_after([(self, app_label)])
            self._run(editor, self.calls(app_label, to_state.apps, wanted))

    def database_backwards(
        self, app_label: str, editor: SchemaEditor, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        if _applies(app_label, editor):
            wanted = configuration_after(steps_before(self))
            self._run(editor, self.calls(app_label, to_state.apps, wanted))

    def _run(self, editor: SchemaEditor, calls: Iterable[Call]) -> None:
        _create_deferred_indexes(editor)
        prefix = _schema_prefix(editor)
        for function, others in calls:
            arguments = others | {"namespace": self.namespace}
            listed = ", ".join(f"{name} => %s" for name in arguments)
            statement = (
                _AMEND.format(prefix=prefix)
                if function == "amend"
                else f"SELECT {prefix}namecheck_{function}({listed})"
            )
            editor.execute(statement, [*arguments.values()])


def _applies(app_label: str, editor: SchemaEditor) -> bool:
    """Passes over the same databases as CreateExtension does, and all if there is no extension."""
    connection = editor.connection
    is_allowed: bool = router.allow_migrate(connection.alias, app_label)
    return is_allowed and connection.vendor == "postgresql" and not is_policy_only()


class CreateNamecheck(CreateExtension):
    """Creates the extension, unless NAMECHECK_POLICY_ONLY is set."""

    def __init__(self) -> None:
        super().__init__("namecheck")

    def database_forwards(self, app_label: str, editor: SchemaEditor, *states: Any) -> None:
        if _applies(app_label, editor):
            super().database_forwards(app_label, editor, *states)

    def database_backwards(self, app_label: str, editor: SchemaEditor, *states: Any) -> None:
        if _applies(app_label, editor):
            super().database_backwards(app_label, editor, *states)


def _create_deferred_indexes(editor: SchemaEditor) -> None:
    """Creates a new table's indexes, which Django would leave to the end of the migration."""
    for statement in [each for each in editor.deferred_sql if "FOREIGN KEY" not in str(each)]:
        editor.deferred_sql.remove(statement)
        editor.execute(statement, None)


def _schema_prefix(editor: SchemaEditor) -> str:
    try:
        return Extension(DjangoDatabase(editor.connection.alias)).find_schema() + "."
    except NotInstalledError:
        # sqlmigrate has only printed the CREATE EXTENSION.
        if editor.collect_sql:
            return ""
        raise NotInstalledError(
            "namecheck is not installed in this database; put CreateNamecheck() first,"
            " or set NAMECHECK_POLICY_ONLY if it cannot be installed"
        ) from None


def _given(**arguments: object) -> Arguments:
    """Leaves out what is None, so that the extension's defaults apply."""
    return {name: value for name, value in arguments.items() if value is not None}


class _ColumnOperation(_Operation):
    def __init__(self, model: str, field: str, namespace: str, arguments: Arguments | None) -> None:
        super().__init__(namespace)
        self.model, self.field, self.arguments = model, field, arguments

    def _column(self, app_label: str) -> Column:
        app, _, model = self.model.rpartition(".")
        return Column(self.namespace, f"{app or app_label}.{model.lower()}", self.field)

    def record(self, app_label: str, configuration: Configuration) -> None:
        configuration.watches[self._column(app_label)] = self.arguments

    def calls(self, app_label: str, apps: Apps, wanted: Configuration) -> Iterable[Call]:
        column = self._column(app_label)
        table_name, column_name = locate(apps, column)
        place = {"table_name": table_name, "column_name": column_name}
        arguments = wanted.watches.get(column)
        if arguments is None:
            return [("unwatch", place)]
        # namecheck_watch keeps a fold or an index that is left out, so these are always stated.
        index = quote(arguments["index_name"]) if "index_name" in arguments else "-"
        stated = {"index_name": index, "fold": arguments.get("fold", "none")}
        return [("watch", place | arguments | stated)]

    def describe(self) -> str:
        return f"{type(self).__name__} {self.model}.{self.field} in namespace {self.namespace}"


class Watch(_ColumnOperation):
    """Watches a field. `model` is one of this app, or a label such as AUTH_USER_MODEL.

    It states the whole watch, so what it leaves out goes back to its default.
    """

    def __init__(
        self,
        model: str,
        field: str,
        namespace: str = "default",
        index_name: str | None = None,
        fold: str | None = None,
        false_positive_rate: float | None = None,
        capacity: int | None = None,
        counting: bool | None = None,
    ) -> None:
        arguments = _given(
            index_name=index_name,
            fold=fold,
            false_positive_rate=false_positive_rate,
            capacity=capacity,
            counting=counting,
        )
        super().__init__(model, field, namespace, arguments)


class Unwatch(_ColumnOperation):
    def __init__(self, model: str, field: str, namespace: str = "default") -> None:
        super().__init__(model, field, namespace, None)


def _rules_call(arguments: Arguments | None) -> Call:
    return ("drop_rules", {}) if arguments is None else ("set_rules", arguments)


class _RulesOperation(_Operation):
    def __init__(self, namespace: str, arguments: Arguments | None) -> None:
        super().__init__(namespace)
        self.arguments = arguments

    def record(self, app_label: str, configuration: Configuration) -> None:
        configuration.rules[self.namespace] = self.arguments

    def calls(self, app_label: str, apps: Apps, wanted: Configuration) -> Iterable[Call]:
        if self.namespace in wanted.documents and self.namespace not in wanted.rules:
            return [_amend(wanted.documents[self.namespace], keys=DEFAULT_RULES)]
        return [_rules_call(wanted.rules.get(self.namespace))]

    def describe(self) -> str:
        verb = "Drop" if self.arguments is None else "Set"
        return f"{verb} the rules of namespace {self.namespace}"


class SetRules(_RulesOperation):
    """Replaces all of the rules. Those that are not given get their defaults."""

    def __init__(
        self,
        namespace: str = "default",
        min_length: int | None = None,
        max_length: int | None = None,
        alphabet: str | None = None,
        separators: str | None = None,
    ) -> None:
        arguments = _given(
            min_length=min_length, max_length=max_length, alphabet=alphabet, separators=separators
        )
        super().__init__(namespace, arguments)


class DropRules(_RulesOperation):
    def __init__(self, namespace: str = "default") -> None:
        super().__init__(namespace, None)


class SetOption(_Operation):
    """Sets an option, or with None resets it."""

    def __init__(
        self, option: str, value: str | bool | timedelta | None, namespace: str = "default"
    ) -> None:
        super().__init__(namespace)
        self.option = option
        if isinstance(value, timedelta):
            value = f"{value.total_seconds():f} seconds"
        self.value = None if value is None else str(value)

    def record(self, app_label: str, configuration: Configuration) -> None:
        configuration.options[self.namespace, self.option] = self.value

    def calls(self, app_label: str, apps: Apps, wanted: Configuration) -> Iterable[Call]:
        key = self.namespace, self.option
        if self.namespace in wanted.documents and key not in wanted.options and key[1] != "owner":
            return [_amend(wanted.documents[self.namespace], keys=[self.option])]
        return [("set_option", {"option": self.option, "value": wanted.options.get(key)})]

    def describe(self) -> str:
        return f"Set the option {self.option} of namespace {self.namespace}"


def _list_calls(entries: Iterable[tuple[str, str, ListCall]]) -> list[Call]:
    """Makes one call for all the entries that have the same parameter and ListCall."""
    grouped: dict[tuple[str, ListCall], list[str]] = {}
    for parameter, entry, call in entries:
        grouped.setdefault((parameter, call), []).append(entry)
    return [
        (function, {parameter: group, **dict(others)})
        for (parameter, (function, others)), group in grouped.items()
    ]


class _ListOperation(_Operation):
    """Gives entries to one of the functions for reservations or for words."""

    # The function that takes entries off the list, and what the list's functions call them.
    remove: str
    parameter: str

    def __init__(self, entries: list[str], namespace: str, function: str, **others: Any) -> None:
        if not isinstance(entries, list | tuple | set) or not all(
            isinstance(entry, str) for entry in entries
        ):
            raise TypeError(f"{type(self).__name__} takes a list of strings, not {entries!r}")
        super().__init__(namespace)
        self.entries = list(entries)
        self.call = (function, tuple(_given(**others).items()))

    def _spellings(self) -> dict[EntryKey, str]:
        return {entry_key(self.namespace, self.parameter, entry): entry for entry in self.entries}

    def record(self, app_label: str, configuration: Configuration) -> None:
        configuration.spellings |= self._spellings()
        configuration.entries |= dict.fromkeys(self._spellings(), self.call)

    def calls(self, app_label: str, apps: Apps, wanted: Configuration) -> Iterable[Call]:
        document = wanted.documents.get(self.namespace, {})
        stated = listed_in(document, self.namespace) | wanted.entries
        keys = [entry_key(self.namespace, self.parameter, entry) for entry in self.entries]
        yield from _list_calls(
            (self.parameter, entry, stated.get(key, (self.remove, ())))
            for key, entry in zip(keys, self.entries, strict=True)
        )
        if document.get("preset") and self.parameter == "names":
            yield _amend(document, names=[key[2] for key in keys if key not in stated])

    def describe(self) -> str:
        count = len(self.entries)
        noun = self.parameter.removesuffix("s" * (count == 1))
        return f"{type(self).__name__} {count} {noun} in namespace {self.namespace}"


class _ReservationOperation(_ListOperation):
    remove, parameter = "unreserve", "names"


class Reserve(_ReservationOperation):
    def __init__(
        self, names: list[str], namespace: str = "default", expires_at: datetime | None = None
    ) -> None:
        super().__init__(names, namespace, "reserve", expires_at=expires_at)


class Unreserve(_ReservationOperation):
    def __init__(self, names: list[str], namespace: str = "default") -> None:
        super().__init__(names, namespace, self.remove)


class _WordOperation(_ListOperation):
    remove, parameter = "unblock", "words"


class Block(_WordOperation):
    def __init__(self, words: list[str], namespace: str = "default", match: str = "word") -> None:
        if match not in ("word", "anywhere"):
            raise ValueError(f"match must be 'word' or 'anywhere', not {match!r}")
        super().__init__(words, namespace, "block", match=match)


class Allow(_WordOperation):
    def __init__(self, words: list[str], namespace: str = "default") -> None:
        super().__init__(words, namespace, "allow")


class Unblock(_WordOperation):
    def __init__(self, words: list[str], namespace: str = "default") -> None:
        super().__init__(words, namespace, self.remove)


class ApplyPolicy(_Operation):
    """Makes the policy equal to the document in a JSON file, which is beside the migration.

    The file is part of the migration: to change the policy, add a migration with a new file.
    """

    def __init__(self, file: str | os.PathLike[str], namespace: str = "default") -> None:
        super().__init__(namespace)
        self.file = os.fspath(file)

    def record(self, app_label: str, configuration: Configuration) -> None:
        """Replaces all that came before, except the owner and reservations that expire."""
        document = read_document(app_label, self.file)
        listed = listed_in(document, self.namespace)
        configuration.documents[self.namespace] = document
        configuration.rules.pop(self.namespace, None)
        configuration.options = {
            (namespace, option): value
            for (namespace, option), value in configuration.options.items()
            if namespace != self.namespace or option == "owner"
        }
        configuration.entries = {
            key: call
            for key, call in configuration.entries.items()
            if key[0] != self.namespace or ("expires_at" in dict(call[1]) and key not in listed)
        }

    def calls(self, app_label: str, apps: Apps, wanted: Configuration) -> Iterable[Call]:
        document = wanted.documents.get(self.namespace, {}) | wanted.options_of(self.namespace)
        yield "apply", {"policy": json.dumps(document, ensure_ascii=False)}
        if self.namespace in wanted.rules:
            yield _rules_call(wanted.rules[self.namespace])
        yield from _list_calls(
            (key[1], wanted.spellings[key], call)
            for key, call in wanted.entries.items()
            if key[0] == self.namespace
        )

    def describe(self) -> str:
        return f"Apply the policy in {self.file} to namespace {self.namespace}"
