"""Remembers for a moment which names were taken, as many people ask for the same ones."""

import threading
from collections import OrderedDict

from . import clock, fork
from .verdict import Verdict

_MOST_NAMES = 10_000
_LONGEST_NAME = 256


class TakenCache:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._reset()
        fork.call_in_child(self, TakenCache._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        # Each name's expiry and verdict, the oldest first.
        self._entries: OrderedDict[str, tuple[float, Verdict]] = OrderedDict()

    def get(self, name: str) -> Verdict | None:
        with self._lock:
            expiry, verdict = self._entries.get(name, (0.0, None))
        return verdict if clock.now() < expiry else None

    def offer(self, name: str, verdict: Verdict, asked_at: float) -> None:
        """Keeps the verdict if it says "taken"."""
        if verdict.reason != "taken" or len(name) > _LONGEST_NAME or not self._seconds:
            return
        with self._lock:
            self._entries[name] = (asked_at + self._seconds, verdict._replace(decided_by="cache"))
            self._entries.move_to_end(name)
            if len(self._entries) > _MOST_NAMES:
                self._entries.popitem(last=False)
