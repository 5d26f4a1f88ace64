"""Compiles a PostgreSQL regular expression for Python, or refuses it if it would differ there."""

import re
import sys
import unicodedata
from functools import cache
from itertools import groupby

# Options in front of the pattern. With s and t, PostgreSQL's defaults, nothing changes.
_OPTIONS = re.compile(r"(?:\*\*\*:)?(?:\(\?([a-z]+)\))?")
_TOKEN = re.compile(
    r"""  \[\[:[<>]:\]\]
        | \[ \^? \]? (?: \[([:.=]).*?\1\] | \\. | [^\]\\] )* \]
        | \\x[0-9A-Fa-f]+ | \\. | \(\?\#[^)]*\) | \(\?<?.? | [*+?}]\+ | \{, | . """,
    re.DOTALL | re.VERBOSE,
)
_IN_BRACKETS = re.compile(r"\[([:.=]).*?\1\]|\\x[0-9A-Fa-f]+|\\.|.", re.DOTALL)

_WORD_START, _WORD_END = r"\b(?=\w)", r"\b(?<=\w)"
_OUTSIDE = {
    "$": r"\Z",
    "{,": r"\{,",
    r"\y": r"\b",
    r"\Y": r"\B",
    r"\m": _WORD_START,
    r"\M": _WORD_END,
    "[[:<:]]": _WORD_START,
    "[[:>:]]": _WORD_END,
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
}
_INSIDE = {
    "[:digit:]": "0-9",
    "[:xdigit:]": "0-9A-Fa-f",
    "[:ascii:]": r"\x00-\x7f",
    "[:blank:]": r" \t",
    "[:space:]": r"\s",
    "[:word:]": r"\w",
    r"\d": "0-9",
    **{character: "\\" + character for character in "[&|~"},
}
# The Unicode categories of the other classes. In the database, the locale decides these.
_LETTERS = ("L", "Nl", "Mc", "Mn")
_CATEGORIES = {
    "[:alpha:]": _LETTERS,
    "[:alnum:]": (*_LETTERS, "Nd"),
    "[:lower:]": ("Ll",),
    "[:upper:]": ("Lu",),
    "[:punct:]": ("P", "S"),
    "[:cntrl:]": ("Cc",),
}
_ESCAPES = {r"\b": r"\x08", r"\B": r"\\", r"\e": r"\x1b"}
_GROUPS = ("(?:", "(?=", "(?!", "(?<=", "(?<!")


def compile_pattern(source: str) -> re.Pattern[str]:
    """Raises re.error for what Python cannot express, and for what only Python could."""
    front = _OPTIONS.match(source)
    assert front is not None
    options = front[1] or ""
    if unknown := set(options) - set("cist"):
        raise re.error(f"the option (?{min(unknown)}) needs the database")
    ignores_case = options.rfind("i") > options.rfind("c")
    translated = _TOKEN.sub(_translate, source[front.end() :])
    return re.compile(translated, re.DOTALL | (re.IGNORECASE if ignores_case else 0))


def _translate(found: re.Match[str]) -> str:
    token = found[0]
    if token in _OUTSIDE:
        return _OUTSIDE[token]
    if token.startswith("[") and len(token) > 1:
        return f"[{_IN_BRACKETS.sub(_translate_in_brackets, token[1:-1])}]"
    if token.startswith("(?") and not token.startswith((*_GROUPS, "(?#")):
        raise re.error(f"PostgreSQL has no {token}")
    if len(token) == 2 and token[0] in "*+?" and token[1] == "+":
        raise re.error(f"PostgreSQL has no {token}")
    return _translate_escape(token)


def _translate_in_brackets(found: re.Match[str]) -> str:
    if found[0] in _INSIDE:
        return _INSIDE[found[0]]
    if found[0] in _CATEGORIES:
        return _ranges(_CATEGORIES[found[0]])
    if found[1]:
        raise re.error(f"{found[0]} needs the database; list the characters instead")
    return _translate_escape(found[0])


@cache
def _ranges(categories: tuple[str, ...]) -> str:
    """Returns the characters of these Unicode categories, as they are written in brackets."""
    runs = groupby(
        range(sys.maxunicode + 1),
        lambda code: unicodedata.category(chr(code)).startswith(categories),
    )
    members = (list(codes) for is_member, codes in runs if is_member)
    return "".join(f"\\U{codes[0]:08x}-\\U{codes[-1]:08x}" for codes in members)


def _translate_escape(token: str) -> str:
    if token.startswith(r"\x") and len(token) > 2:
        return r"\U" + token[2:].zfill(8)
    return _ESCAPES.get(token, token)
