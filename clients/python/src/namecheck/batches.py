"""Lets the checks of several threads share one query.

A few queries may run at once, so a lone check never waits. Any further checks queue. A thread
whose query ends passes its turn to the first of them, which then asks for all that have queued.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import psycopg

from . import fork

Question = TypeVar("Question")
Answer = TypeVar("Answer")
AskAll = Callable[[list[Question]], Sequence[Answer | None]]

_LARGEST_BATCH = 256


class _Waiter(Generic[Question, Answer]):
    def __init__(self, question: Question) -> None:
        self.question = question
        self.answer: Answer | None = None
        self.has_turn = False
        # Released once the waiter has the turn, or another thread's query has ended.
        self.asleep = threading.Lock()
        self.asleep.acquire()


class Batches(Generic[Question, Answer]):
    def __init__(self, queries: int) -> None:
        self._queries = queries
        self._reset()
        fork.call_in_child(self, Batches._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._free_turns = self._queries
        self._queue: deque[_Waiter[Question, Answer]] = deque()

    def ask(self, question: Question, ask_all: AskAll[Question, Answer]) -> Answer | None:
        """Returns the answer, or None if the caller must ask alone.

        That is so whenever a shared query fails, since the error may be another caller's.
        """
        me: _Waiter[Question, Answer] = _Waiter(question)
        batch = [me]
        try:
            with self._lock:
                if self._free_turns:
                    self._free_turns -= 1
                    me.has_turn = True
                    me.asleep.release()
                else:
                    self._queue.append(me)
            me.asleep.acquire()
            if me.has_turn:
                self._run(batch, ask_all)
            return me.answer
        finally:
            # Also after a signal or a greenlet's timeout, so that no other thread waits for ever.
            self._leave(me)
            for other in batch[1:]:
                other.asleep.release()

    def _run(
        self, batch: list[_Waiter[Question, Answer]], ask_all: AskAll[Question, Answer]
    ) -> None:
        """Adds the queued checks to the batch, and asks for their answers."""
        with self._lock:
            while self._queue and len(batch) < _LARGEST_BATCH:
                batch.append(self._queue.popleft())
        try:
            answers = ask_all([waiter.question for waiter in batch])
        except (psycopg.Error, UnicodeError):
            if len(batch) == 1:
                raise
        else:
            for waiter, answer in zip(batch, answers, strict=True):
                waiter.answer = answer

    def _leave(self, waiter: _Waiter[Question, Answer]) -> None:
        with self._lock:
            if not waiter.has_turn:
                if waiter.answer is None and waiter in self._queue:
                    self._queue.remove(waiter)
            elif self._queue:
                successor = self._queue.popleft()
                successor.has_turn = True
                successor.asleep.release()
            else:
                self._free_turns += 1
