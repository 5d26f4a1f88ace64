"""Policy documents: the file that a migration applies, and the one that migrations add up to."""

import json
import math
from importlib import import_module
from pathlib import Path
from typing import Any

from django.db.migrations.loader import MigrationLoader

from ..errors import PolicyError
from ..policy import Policy
from .history import Configuration, Document, EntryKey, ListCall, entry_key

# The rules, with the values that namecheck_set_rules gives those that are left out.
DEFAULT_RULES = {"min_length": 3, "max_length": 30, "alphabet": "a-z0-9", "separators": "._-"}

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
        for entry in _entries(document, key):
            listed[entry_key(namespace, parameter, str(entry))] = call
    return listed


def _entries(document: Document, key: str) -> list[Any]:
    entries = document.get(key)
    return [] if entries is None else entries if isinstance(entries, list) else [entries]


def document_of(configuration: Configuration, namespace: str, now: float) -> Document:
    """Returns a namespace's last document, with the changes of the operations that came after."""
    document = configuration.documents.get(namespace, {}) | configuration.options_of(namespace)
    if namespace in configuration.rules:
        rules = configuration.rules[namespace]
        document |= dict.fromkeys(DEFAULT_RULES) if rules is None else DEFAULT_RULES | rules

    changes = {key: call for key, call in configuration.entries.items() if key[0] == namespace}
    for name, (parameter, _) in _LISTS.items():
        document[name] = [
            entry
            for entry in _entries(document, name)
            if entry_key(namespace, parameter, str(entry)) not in changes
        ]
    for key, call in changes.items():
        entry, function, arguments = configuration.spellings[key], call[0], dict(call[1])
        if function == "reserve" and now < _expiry(call):
            document["reserved"].append(entry)
        elif function in ("reserve", "unreserve") and _is_in_preset(entry, document.get("preset")):
            document["unreserved"].append(entry)
        elif function == "block":
            is_anywhere = arguments["match"] == "anywhere"
            document["blocked_anywhere" if is_anywhere else "blocked"].append(entry)
        elif function == "allow":
            document["allowed"].append(entry)
    return document


def next_expiry(configuration: Configuration, now: float) -> float:
    """Returns when document_of() will next give another result."""
    expiries = map(_expiry, configuration.entries.values())
    return min((each for each in expiries if each > now), default=math.inf)


def _expiry(call: ListCall) -> float:
    expires_at = dict(call[1]).get("expires_at")
    return math.inf if expires_at is None else float(expires_at.timestamp())


def _is_in_preset(entry: str, preset: str | None) -> bool:
    """Only the core knows a preset's entries, and it refuses to unreserve any other."""
    try:
        Policy({"preset": preset, "unreserved": [entry]})
    except PolicyError:
        return False
    return True
