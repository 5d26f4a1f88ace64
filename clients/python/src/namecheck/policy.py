"""A policy with no database."""

import json
import re
from collections.abc import Mapping
from typing import Any

from . import core
from .arguments import language_text
from .errors import PolicyError
from .name_tests import NameTests
from .patterns import compile_pattern
from .verdict import Verdict, refuse_unsendable


class Policy:
    """Applies a policy document, given as a mapping or as JSON text. Threads may share it.

    It knows nothing of rows or holds, so a name that it calls available may be taken.
    """

    def __init__(self, document: Mapping[str, Any] | str, *, language: str | None = None) -> None:
        if isinstance(document, Mapping):
            document = json.dumps(dict(document))
        elif not isinstance(document, str):
            raise TypeError(f"a policy is a mapping or JSON text, not {type(document).__name__}")
        self._language = language_text(language)
        self._core = core.new_client(document)
        patterns = [_compile(source) for source in core.info(self._core)["patterns"]]
        self._tests = NameTests(patterns) if patterns else None

    def check(self, name: str, *, language: str | None = None) -> Verdict:
        """Says whether the rules, lists and patterns allow the name."""
        if (verdict := refuse_unsendable(name)) is not None:
            return verdict
        language = language_text(language) or self._language
        answer = self._core.check(name, "", language, 0, self._tests)
        return core.verdict_of(answer, language)

    def normalize(self, name: str) -> str:
        """Tidies what was typed. Check and store the result."""
        if refuse_unsendable(name) is not None:
            return name
        reply = self._core.normalize(name)
        assert isinstance(reply, bytes)
        return reply.decode()

    def suggest(self, name: str, *, count: int = 5, language: str | None = None) -> list[str]:
        """Returns up to `count` names like this one that the policy allows."""
        if refuse_unsendable(name) is not None:
            return []
        language = language_text(language) or self._language
        reply = self._core.suggest(name, "", language, count, core.seed(), self._tests)
        assert isinstance(reply, bytes)
        return list(json.loads(reply))


def _compile(source: str) -> re.Pattern[str]:
    try:
        return compile_pattern(source)
    except (re.error, OverflowError, RecursionError) as error:
        raise PolicyError(f"invalid policy at the pattern {source!r}: {error}", "2201B") from None
