"""Keeps Alembic's autogenerate from dropping what the extension has and needs."""

import re
from typing import Any

_PRIVATE_SCHEMA = "namecheck_data"
_TABLES = {f"namecheck_{name}" for name in ("hold", "option", "reservation", "rule", "word")}
_LOOKALIKE_KEY = re.compile(r"\busername_(lookalike_key|skeleton)\(")


def include_object(
    item: Any, name: str | None, type_: str, reflected: bool, compare_to: Any
) -> bool:
    """For `context.configure`. Leaves out the extension's tables, and look-alike indexes.

    What the models declare is never left out.
    """
    if not reflected or compare_to is not None:
        return True
    if type_ == "table":
        return item.schema != _PRIVATE_SCHEMA and name not in _TABLES
    if type_ == "index":
        return not any(_LOOKALIKE_KEY.search(str(each)) for each in item.expressions)
    return True
