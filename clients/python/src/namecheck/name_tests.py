"""The tests of a name that the core leaves to Python: patterns, and the application's predicate."""

import inspect
import logging
import re
from collections.abc import Callable, Sequence

Predicate = Callable[[str], object]

# From core/client/client.h.
_PREDICATE = -1
_PASSED, _FAILED, _UNKNOWN = 1, 0, -1

_log = logging.getLogger("namecheck")


class NameTests:
    """What the core calls. A pattern of None is one that Python could not compile."""

    def __init__(
        self, patterns: Sequence[re.Pattern[str] | None], predicate: Predicate | None = None
    ) -> None:
        self._patterns = patterns
        self._predicate = predicate

    def __call__(self, number: int, name: str) -> int:
        if number == _PREDICATE:
            # Only the database knows which condition a name breaks, and so what to say.
            return _PASSED if self._meets_predicate(name) else _UNKNOWN
        # A mirror's core may be ahead of these tests. The mirror then discards the answer.
        if number >= len(self._patterns) or (pattern := self._patterns[number]) is None:
            return _UNKNOWN
        return _PASSED if pattern.fullmatch(name) else _FAILED

    def _meets_predicate(self, name: str) -> bool:
        if (predicate := self._predicate) is None:
            return False
        result = predicate(name)
        if isinstance(result, bool) or not _is_unfinished(result):
            return bool(result)

        if inspect.iscoroutine(result):
            result.close()
        self._predicate = None
        _log.warning(
            "checks go to the database: the predicate must return True or False, not a %s",
            type(result).__name__,
        )
        return False


def require_plain_function(predicate: object) -> None:
    """Refuses a predicate whose result would count as true of every name."""
    if not callable(predicate) or any(
        inspect.iscoroutinefunction(function)
        or inspect.isasyncgenfunction(function)
        or inspect.isgeneratorfunction(function)
        for function in (predicate, type(predicate).__call__)
    ):
        raise TypeError("predicate must be a function that returns True or False, and is not async")


def _is_unfinished(result: object) -> bool:
    return inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result)
