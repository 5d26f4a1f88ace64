"""Reads the file of a policy document, for the migration operations."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from django.db.migrations.loader import MigrationLoader

from .history import Document, EntryKey, ListCall, entry_key

# For each list of a document: its functions' parameter, and the call that it stands for.
# If an entry is in two lists, the later one counts.
_LISTS: dict[str, tuple[str, ListCall]] = {
    "reserved": ("names", ("reserve", ())),
    "unreserved": ("names", ("unreserve", ())),
    "blocked": ("words", ("block", ())),
    "blocked_anywhere": ("words", ("block", (("match", "anywhere"),))),
    "allowed": ("words", ("allow", ())),
}


def read_document(app_label: str, file: str) -> Document:
    """Reads a JSON object from a path that is relative to an app's migrations."""
    package, _ = MigrationLoader.migrations_module(app_label)
    path = Path(import_module(package).__path__[0], file)
    try:
        # From bytes, json detects UTF-16 and a byte order mark, which Windows' tools write.
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_duplicates)
    except ValueError as error:
        raise ValueError(f"{path} is not a policy document: {error}") from None
    if not isinstance(document, dict):
        raise TypeError(f"{path} is not a policy document: it must be a JSON object")
    return document


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Document:
    """Refuses a repeated key, as a merge can leave, since one of its values would be lost."""
    document: Document = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"it has the key {key!r} twice")
        document[key] = value
    return document


def listed_in(document: Document, namespace: str) -> dict[EntryKey, ListCall]:
    """Returns the call that each entry of a document stands for. A preset's are not included."""
    listed = {}
    for key, (parameter, call) in _LISTS.items():
        entries = document.get(key)
        if entries is not None:
            for entry in entries if isinstance(entries, list) else [entries]:
                listed[entry_key(namespace, parameter, str(entry))] = call
    return listed
