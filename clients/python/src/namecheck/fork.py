"""Lets objects repair themselves in a forked child, which has their locks but not their threads."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_LONGEST_DELAY = 1.0

_repairs: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()
_unfinished: set[threading.Event] = set()


def call_in_child(owner: T, repair: Callable[[T], None]) -> None:
    """Repairs an object after each fork while it lives, in the order of these calls."""
    _repairs[owner] = repair


@contextmanager
def delayed() -> Iterator[None]:
    """Makes a fork in another thread wait briefly for the end of this block.

    It is for calls into C libraries, such as the resolver, whose locks a child cannot replace.
    """
    finished = threading.Event()
    _unfinished.add(finished)
    try:
        yield
    finally:
        _unfinished.discard(finished)
        finished.set()


def _before_fork() -> None:
    for finished in _unfinished.copy():
        finished.wait(_LONGEST_DELAY)


def _after_fork() -> None:
    _unfinished.clear()
    for owner, repair in list(_repairs.items()):
        repair(owner)


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
