"""From a refused write's error to the verdict that a check would have given."""

import re
from collections.abc import Collection

from . import core
from .arguments import language_text
from .shard_names import is_shards_constraint
from .verdict import Verdict
from .violation import CHECK_VIOLATION, read_violation

# For an installation without the C module.
_TAKEN = Verdict(False, "taken", "That name is taken.", "index")
_BAD_FORMAT = Verdict(
    False, "bad_format", "That name is not in a format that is allowed. Try another.", "rules"
)
_DECIDED_BY = {
    "bad_character": "rules",
    "too_short": "rules",
    "too_long": "rules",
    "bad_separator": "rules",
    "mixed_scripts": "rules",
    "bad_format": "rules",
    "reserved": "reserved",
    "blocked": "reserved",
    "held": "held",
    "taken": "index",
    "too_similar": "index",
}

# The key in a duplicate's detail, such as `Key (lower(name::text))=(bob) already exists.`
_KEY = re.compile(r"\((.*?)\)=\(")
# Its strings, casts and functions, which are passed over, and its columns.
_KEY_PARTS = re.compile(r"""'[^']*'|::[\w ]+|(?:\w+|"[^"]*")\(|"((?:[^"]|"")+)"|([\w$]+)""")


def verdict_from_error(
    error: BaseException,
    *,
    column: str | None = None,
    constraints: str | Collection[str] = (),
    language: str | None = None,
) -> Verdict | None:
    """Returns the verdict for a write that was refused because of its name, or else None.

    The table's own indexes and checks may be about anything, such as an e-mail address. So they
    count only if they are among `constraints`, or if a duplicate's key has the `column`. Their
    messages are in the `language`; those of the policy follow the setting `namecheck.language`.
    """
    spoken = language_text(language)
    violation = read_violation(error)
    if violation is None:
        return None

    prefix, _, reason = violation.constraint.partition("_")
    if prefix == "namecheck" and reason in _DECIDED_BY:
        if column is not None and violation.column not in (None, column):
            return None
        return Verdict(False, reason, violation.detail, _DECIDED_BY[reason])

    is_named = any(
        each == violation.constraint or is_shards_constraint(violation, each)
        for each in ([constraints] if isinstance(constraints, str) else constraints)
    )
    if violation.sqlstate == CHECK_VIOLATION:
        return _translated(_BAD_FORMAT, core.BAD_FORMAT, spoken) if is_named else None
    is_duplicate = is_named or column in _key_columns(violation.detail)
    return _translated(_TAKEN, core.TAKEN, spoken) if is_duplicate else None


def _translated(english: Verdict, answer: int, language: str) -> Verdict:
    if not core.IS_BUILT:
        return english
    return english._replace(message=core.verdict_of(answer, language).message)


def _key_columns(detail: str) -> set[str]:
    key = _KEY.search(detail)
    parts = _KEY_PARTS.findall(key[1]) if key else []
    return {quoted.replace('""', '"') or plain for quoted, plain in parts if quoted or plain}
