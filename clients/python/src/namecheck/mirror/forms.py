"""Turns a description's rules and forms into one function that tests a name."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Any

from xxhash import xxh3_64_intdigest

from .bloom import Filter
from .hashtext import hashtext
from .lists import Words, pattern_searches
from .routes import split_into_spans

try:
    from ._speedups import compile_form as compile_in_c
except ImportError:
    compile_in_c = None  # type: ignore[assignment]

Json = dict[str, Any]

_ASCII = 128
_RULES_VERSION = 1
_REPEATED = re.compile(rb"(.)(?=\1)", re.DOTALL)


def compile_test(description: Json, filters: list[Filter]) -> Callable[[str], bool]:
    """Returns a function that is true only of available names, while the filters are current."""
    if not description["forms"] or any(
        len(form["characters"]) != _ASCII for form in description["forms"]
    ):
        raise ValueError("the forms are incomplete")

    # NUL is left out, as no name in the database can have one.
    usable = [
        code
        for code in range(1, _ASCII)
        if all(form["characters"][code] is not None for form in description["forms"])
    ]
    rules = description["rules"]
    letters, separators = _split_by_rules(usable, rules) if rules else (usable, [])
    letter, separator = _one_of(letters), _one_of(separators)
    is_well_formed = re.compile(f"{letter}++(?:{separator}{letter}++)*+").fullmatch
    shortest, longest = 1, int(description["max_length"])
    if rules:
        shortest, longest = int(rules["min_length"]), min(longest, rules["max_length"])
    forms = [_compile_form(form, letters + separators, filters) for form in description["forms"]]

    def is_available(name: str) -> bool:
        if not (is_well_formed(name) and shortest <= len(name) <= longest):
            return False
        encoded = name.encode()
        for passes in forms:  # noqa: SIM110 (all() would take a third longer)
            if not passes(encoded):
                return False
        return True

    return is_available


def _split_by_rules(codes: list[int], rules: Json) -> tuple[list[int], list[int]]:
    """Returns those of the characters that are in the alphabet, and those that are separators."""
    if rules["version"] != _RULES_VERSION:
        raise ValueError(f"the rules are of version {rules['version']}")
    separators = {ord(separator) for separator in rules["separators"]}
    letters = {
        code
        for code in range(_ASCII)
        if code not in separators and any(low <= code <= high for low, high in rules["ranges"])
    }
    if rules["ignore_case"]:
        letters |= {ord(chr(code).swapcase()) for code in letters} - separators
    return sorted(letters.intersection(codes)), sorted(separators.intersection(codes))


def _one_of(codes: Iterable[int]) -> str:
    listed = "".join(f"\\x{code:02x}" for code in codes)
    return f"[{listed}]" if listed else r"[^\s\S]"


def _compile_form(form: Json, codes: list[int], filters: list[Filter]) -> Callable[[bytes], bool]:
    """Returns a function that applies a form's tests to a name made of these characters."""
    entries = {code: form["characters"][code].encode("ascii") for code in codes}
    numbered = dict(enumerate(filters))
    uses = [(numbered[use["filter"]], int(use["xor"], 16)) for use in form["filters"]]
    spans = split_into_spans(form["filters"])
    searches = pattern_searches(form["patterns"])

    if compile_in_c is not None:
        listed = frozenset(word.encode() for word in form["words"])
        return compile_in_c(
            xxh3_64_intdigest,
            tuple(entries.get(code, b"") for code in range(_ASCII)),
            tuple((each.bits, each.shift, each.probes, xor) for each, xor in uses),
            tuple((start, tuple(places)) for start, places in spans.items()),
            tuple(searches),
            listed,
            max(map(len, listed), default=0),
            form["classes"].encode() if listed else b"",
            form["squeeze"],
        )

    spell = _compile_spelling(entries, form["squeeze"])
    probers = [each.prober(xor) for each, xor in uses]
    by_span = [[probers[place] for place in places] for places in spans.values()]
    later_starts = list(spans)[1:]
    words = Words(form["words"], form["classes"], spell) if form["words"] else None

    def passes(name: bytes) -> bool:
        text = spell(name)
        hashed = xxh3_64_intdigest(text)
        span = bisect_right(later_starts, hashtext(text)) if later_starts else 0
        for may_contain in by_span[span]:
            if may_contain(hashed):
                return False
        for search in searches:
            if search(text):
                return False
        return not (words and words.search(text) and words.has_word(name))

    return passes


def _compile_spelling(entries: dict[int, bytes], squeeze: bool) -> Callable[[bytes], bytes]:
    """Returns a function that replaces each character of a name by its entry, and may squeeze.

    bytes.translate() is quick, but gives at most one byte for each. So a character with a longer
    entry first becomes a byte outside ASCII, which is then replaced.
    """
    table = bytearray(range(256))
    dropped = bytes(code for code, entry in entries.items() if not entry)
    longer = []
    for code, entry in entries.items():
        if len(entry) == 1:
            table[code] = entry[0]
        elif entry:
            table[code] = code + _ASCII
            longer.append((bytes([code + _ASCII]), entry))
    translation = bytes(table)

    def spell(name: bytes) -> bytes:
        text = name.translate(translation, dropped)
        for stand_in, entry in longer:
            text = text.replace(stand_in, entry)
        return _REPEATED.sub(b"", text) if squeeze else text

    return spell
