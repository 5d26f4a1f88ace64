"""Knows a table's index or constraint by the name that Citus gives it on a shard."""

import re

from .hashtext import hashtext
from .violation import Violation

# Citus numbers shards from 102008, so `users_name_2` is another index and no shard's.
_SHARD_SUFFIX = re.compile(r"_[0-9]{6,}\Z")
_MAX_NAME_BYTES = 63


def is_shards_constraint(violation: Violation, name: str) -> bool:
    """Says whether an error is about a shard's copy of the named constraint.

    If the error gives a table, that must be the shard.
    """
    if not (found := _SHARD_SUFFIX.search(violation.constraint)):
        return False
    suffix = found[0]
    may_be_shard = violation.table is None or violation.table.endswith(suffix)
    return may_be_shard and violation.constraint == _name_on_shard(name, suffix)


def _name_on_shard(name: str, suffix: str) -> str:
    """Appends a shard's suffix as Citus does. A name that leaves no room is cut, and hashed."""
    encoded = name.encode()
    if len(encoded) + len(suffix) <= _MAX_NAME_BYTES:
        return name + suffix
    end = f"_{hashtext(encoded) & 0xFFFFFFFF:08x}{suffix}"
    return encoded[: _MAX_NAME_BYTES - len(end)].decode(errors="ignore") + end
