"""Remembers for `cache_ttl` which names were taken, even if they are freed meanwhile."""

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
        # The expiry and verdict for each name and language, the oldest first.
        self._entries: OrderedDict[tuple[str, str], tuple[float, Verdict]] = OrderedDict()

    def get(self, name: str, language: str) -> Verdict | None:
        with self._lock:
            expiry, verdict = self._entries.get((name, language), (0.0, None))
        return verdict if clock.now() < expiry else None

    def offer(self, name: str, language: str, verdict: Verdict, asked_at: float) -> None:
        """Keeps the verdict if it says "taken"."""
        if verdict.reason != "taken" or len(name) + len(language) > _LONGEST_NAME:
            return
        with self._lock:
            cached = verdict._replace(decided_by="cache")
            self._entries[name, language] = (asked_at + self._seconds, cached)
            self._entries.move_to_end((name, language))
            if len(self._entries) > _MOST_NAMES:
                self._entries.popitem(last=False)
