"""The core's copy of a namespace, with what Python must know of its description."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from functools import partial
from typing import Any

from .. import core
from ..name_tests import NameTests, Predicate
from .server import Request


class Progress(IntEnum):
    CURRENT = 0
    LOADING = 1
    MUST_DOWNLOAD = 2
    OTHER_SERVER = 3
    WAITING = 4
    UNSUPPORTED = 5


class Description:
    """What a check needs beside the core. Each new description makes a new one of these."""

    def __init__(self, info: dict[str, Any], predicate: Predicate | None) -> None:
        self.language: str = info["language"]
        self.conditions: str | None = info["conditions"]
        patterns = [_compile(source) for source in info["patterns"]]
        has_tests = patterns or self.conditions is not None
        self.tests = NameTests(patterns, predicate) if has_tests else None


class Copy:
    def __init__(self, taken_bytes: int) -> None:
        self.core = core.new_client(taken_bytes)
        # None from just before the core reads a description until the mirror has accepted it.
        self.description: Description | None = None

    def info(self) -> dict[str, Any]:
        return core.info(self.core)

    def request(self, poll_is_due: bool) -> tuple[Request, list[Any]]:
        kind, arguments = self.core.request(poll_is_due)
        return Request(kind), json.loads(arguments)

    def feed(self, request: Request, result: bytes) -> Progress:
        if request == Request.DESCRIBE:
            self.description = None
        return Progress(self.core.feed(result))

    def prepare_to_remember(self) -> Callable[[bytes], object]:
        """Returns a function that takes the taken names of a query that is sent after this call."""
        return partial(self.core.remember, self.core.ticket())


def _compile(source: str) -> re.Pattern[str] | None:
    with suppress(re.error, OverflowError, RecursionError):
        return re.compile(source, re.DOTALL)
    return None
