"""Matches a form's patterns and words. The searching is left to `re`, which runs in C."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby

Search = Callable[[bytes], object]

# Grouping choices by more of their first characters than this gains little.
_GROUPED_CHARACTERS = 3


def _any_of(texts: Iterable[bytes], depth: int = _GROUPED_CHARACTERS) -> bytes:
    """Returns an expression for any of the texts, grouped so that few need be tried at a place."""
    ordered = sorted(set(texts))
    if depth == 0 or len(ordered) == 1:
        choices = [re.escape(text) for text in ordered]
    else:
        choices = [
            re.escape(first) + _any_of((text[1:] for text in group), depth - 1)
            for first, group in groupby(ordered, lambda text: text[:1])
        ]
    return b"(?:%b)" % b"|".join(choices)


def pattern_searches(patterns: list[str]) -> list[Search]:
    """Returns functions, one of which finds something in each text that a pattern matches."""
    by_stars: dict[tuple[bool, bool], list[bytes]] = {}
    for pattern in patterns:
        text = pattern.removeprefix("*").removesuffix("*").encode()
        if b"*" in text:
            raise ValueError("a pattern has a * inside")
        by_stars.setdefault((pattern.startswith("*"), pattern.endswith("*")), []).append(text)

    searches: list[Search] = []
    for (open_start, open_end), texts in by_stars.items():
        expression = re.compile(_any_of(texts) + (b"" if open_end else rb"\Z"))
        searches.append(expression.search if open_start else expression.match)
    return searches


class Words:
    """Words that count only between two edges, which the classes of a name's characters give."""

    def __init__(self, words: list[str], classes: str, spell: Callable[[bytes], bytes]) -> None:
        if len(classes) != 128:
            raise ValueError("a form does not have 128 classes")
        self._words = {word.encode() for word in words}
        self._longest = max(map(len, self._words))
        self._classes = classes
        self._spell = spell
        # Finds a word regardless of edges. Most texts have none, and need no closer look.
        self.search: Search = re.compile(_any_of(self._words)).search

    def has_word(self, name: bytes) -> bool:
        classes = [self._classes[code] for code in name]
        inner = (
            at for at in range(1, len(name)) if classes[at] == "^" or classes[at] != classes[at - 1]
        )
        edges = [0, *inner, len(name)]
        for place, start in enumerate(edges):
            for end in edges[place + 1 :]:
                text = self._spell(name[start:end])
                if text in self._words:
                    return True
                if len(text) > self._longest:
                    break
        return False
