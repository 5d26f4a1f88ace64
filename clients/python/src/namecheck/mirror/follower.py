"""The thread that keeps a copy current, and decides until when it may answer."""

import logging
import random
import threading
import traceback
from collections.abc import Callable
from typing import Literal, NamedTuple

from .. import clock, fork
from ..errors import MirrorError, NamecheckError
from ..pool import Pool
from ..verdict import Verdict, driver_error
from .copy import Copy
from .replies import BadReply, Status
from .server import Server

State = Literal["off", "starting", "downloading", "ready", "waiting", "failed", "closed"]

_POLLS_PER_LAG = 3
_PIECE_BYTES = 1 << 20
# A download waits for up to a second for each this many bytes, so that clients spread out.
_SPREAD_BYTES = 20 << 20
_LONGEST_SPREAD = 30.0
_FIRST_BACK_OFF = 0.02
# So many calls in a row must reach only other servers before ours counts as gone.
_MOST_MISSES = 4

_LASTING_ERRORS = {
    "42501": "this role may not mirror",
    "42622": "the namespace's name is not valid",
    "42883": "the extension is too old to be mirrored; run ALTER EXTENSION namecheck UPDATE",
    "0A000": "the server does not know this client's protocol",
}
_BAD_CURSOR = ("22023", "0A000")
_UNSEEN = object()

# Not the module's own generator: an application may seed that, and alike in all its processes.
_random = random.SystemRandom()
_log = logging.getLogger("namecheck")


class Limits(NamedTuple):
    max_lag: float
    max_memory_bytes: int
    taken_bytes: int


class _NotYet(Exception):
    """The copy cannot answer, for an everyday reason that will pass."""


class Mirror:
    def __init__(
        self,
        source: str | Pool,
        namespace: str,
        limits: Limits,
        predicate: Callable[[str], object] | None,
    ) -> None:
        max_lag, max_memory_bytes, _ = limits
        self._server = Server(source, namespace, timeout=max(2.0, 10 * max_lag))
        self._namespace = namespace
        self._max_lag = max_lag
        self._max_memory_bytes = max_memory_bytes
        self._predicate = predicate
        self._first_conditions = _UNSEEN

        self._copy: Copy | None = None
        self._must_describe = True
        self._needs_predicate = False
        self._download_at = self._poll_at = 0.0
        self._misses = self._failures = 0

        # The copy that may answer, the predicate that it needs, and until when. Other threads
        # take no lock, so this is only ever replaced whole.
        self._confirmed: tuple[Copy, Callable[[str], object] | None, float] | None = None
        self._confirmed_at: float | None = None
        self._problem: NamecheckError | None = None
        self._warned_of: str | None = None
        self._closed = False
        self.downloads = self.downloaded_bytes = 0

        self._start()
        fork.call_in_child(self, Mirror._start_in_child)

    def check(self, name: str, scope: str, language: str, flags: int) -> Verdict | None:
        """Returns "available" if that is certain, or else None."""
        if (confirmed := self._confirmed) and not scope and not language:
            copy, predicate, deadline = confirmed
            # The clock comes last, in case the process is paused on the way.
            if (
                copy.is_available(name)
                and (predicate is None or predicate(name))
                and clock.now() < deadline
            ):
                return copy.verdict
        return None

    def normalize(self, name: str) -> str | None:
        return None

    def suggest(self, name: str, scope: str, language: str, count: int) -> list[str] | None:
        return None

    def prepare_to_remember(self) -> Callable[[bytes], object] | None:
        return None

    def doubt(self, name: str, scope: str) -> None:
        """Leaves the client's own holds to the next poll."""

    def wait_until_ready(self, timeout: float | None) -> None:
        def is_ready() -> bool:
            state, problem = self.state, self._problem
            if state == "closed":
                raise NamecheckError("the client is closed")
            if isinstance(problem, MirrorError):
                raise MirrorError(str(problem), problem.sqlstate)
            return state == "ready"

        with self._changed:
            if not self._changed.wait_for(is_ready, timeout):
                raise TimeoutError(f"the mirror is not ready: {self._problem or self.state}")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._confirmed = None
            self._changed.notify_all()
        self._server.close()
        # An attempt to connect cannot be cut short. The thread then ends by itself.
        self._thread.join(1.0)

    @property
    def state(self) -> State:
        confirmed, copy = self._confirmed, self._copy
        if self._closed:
            return "closed"
        if confirmed and clock.now() < confirmed[2]:
            return "ready"
        if self._problem:
            return "failed" if isinstance(self._problem, MirrorError) else "waiting"
        if copy is None:
            return "starting"
        return "waiting" if copy.is_whole else "downloading"

    @property
    def detail(self) -> str | None:
        problem = self._problem
        return str(problem) if problem else None

    @property
    def lag(self) -> float | None:
        return None if self._confirmed_at is None else clock.now() - self._confirmed_at

    def size(self) -> tuple[int, int]:
        copy = self._copy
        return copy.size if copy else 0, 0

    def _start_in_child(self) -> None:
        """Goes on with the parent's copy. If that lacks pieces, each child picks its own time."""
        if self._copy and not self._copy.is_whole:
            self._download_at = _time_to_download(self._copy.new_bytes)
        self._start()

    def _start(self) -> None:
        self._changed = threading.Condition()
        if not self._closed:
            self._thread = threading.Thread(target=self._run, name="namecheck", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        while not self._closed:
            try:
                pause = self._step()
            except Exception as error:  # noqa: BLE001 (the thread must outlive any error)
                pause = self._give_up_for_now(error)
            with self._changed:
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closed, pause)
        self._confirmed = self._copy = None

    def _step(self) -> float:
        """Does what is due, and returns how long to wait before the next step."""
        if self._copy is None or self._must_describe:
            self._describe()
            return 0
        copy = self._copy
        if clock.now() >= self._poll_at:
            self._poll(copy)
        number = copy.next_to_download()
        if number is None or self._misses:
            return self._poll_at - clock.now()
        if clock.now() < self._download_at:
            return min(self._poll_at, self._download_at) - clock.now()
        self._read_piece(copy, number)
        return 0

    def _describe(self) -> None:
        self._confirmed = None
        try:
            description = self._server.describe(self._copy)
            if description["state"] == "waiting":
                raise _NotYet(description["detail"])
            if description["state"] != "ready":
                raise MirrorError(f"the server cannot mirror this: {description['detail']}")
            self._consider_conditions(description["conditions"])
            # Whatever comes of this description, filters that it does not keep are freed.
            previous, self._copy = self._copy, None
            self._copy = copy = Copy(description, previous, self._max_memory_bytes)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise BadReply(f"a description is malformed: {error!r}") from None

        self._download_at = max(self._download_at, _time_to_download(copy.new_bytes))
        self._poll_at = self._misses = 0
        self._problem = None
        self._must_describe = False

    def _consider_conditions(self, conditions: object) -> None:
        """Raises an error unless the predicate stands for these conditions, or there are none."""
        if self._first_conditions is _UNSEEN:
            self._first_conditions = conditions
        self._needs_predicate = conditions is not None
        if self._needs_predicate and self._predicate is None:
            raise MirrorError("names must meet a pattern or a CHECK, so a predicate is needed")
        if self._needs_predicate and conditions != self._first_conditions:
            raise MirrorError("the pattern or a CHECK has changed, so the predicate is out of date")

    def _poll(self, copy: Copy) -> None:
        asked_at = clock.now()
        self._poll_at = asked_at + self._max_lag / _POLLS_PER_LAG
        status, body = self._server.poll(copy.cursor)
        if not self._is_current(status):
            return
        copy.apply_poll(body)
        if copy.is_whole:
            predicate = self._predicate if self._needs_predicate else None
            self._problem = self._warned_of = None
            self._failures = 0
            self._confirmed_at = asked_at
            with self._changed:
                if not self._closed:
                    self._confirmed = (copy, predicate, asked_at + self._max_lag)
        else:
            # The download gets a whole interval, or a slow poll would be due again at once.
            self._poll_at = clock.now() + self._max_lag / _POLLS_PER_LAG

    def _read_piece(self, copy: Copy, number: int) -> None:
        wanted = copy.filters[number]
        length = min(_PIECE_BYTES, wanted.size - wanted.received)
        status, piece = self._server.read(copy.cursor, number, wanted.received, length)
        if not self._is_current(status):
            return
        wanted.add_piece(piece)
        self.downloaded_bytes += length
        if wanted.is_whole:
            self.downloads += 1
        if copy.is_whole:
            self._poll_at = 0

    def _is_current(self, status: Status) -> bool:
        """Acts on a reply's status. One from another server only fails to confirm the copy."""
        self._misses = self._misses + 1 if status == Status.OTHER_SERVER else 0
        if status == Status.OUT_OF_DATE or self._misses >= _MOST_MISSES:
            self._must_describe = True
            raise _NotYet("the copy is out of date")
        return status == Status.CURRENT

    def _give_up_for_now(self, error: Exception) -> float:
        """Stops answering, says why once, and returns a wait that grows with each failure."""
        self._confirmed = None
        cause = driver_error(error)
        sqlstate = cause.sqlstate if cause else None
        if sqlstate in _BAD_CURSOR:
            self._copy = None
        self._problem = _problem_of(error, sqlstate)
        self._must_describe |= isinstance(self._problem, MirrorError)
        # The error's frames would keep old filters in memory until the next garbage collection.
        traceback.clear_frames(error.__traceback__)

        if not isinstance(error, _NotYet) and self._warned_of != self.detail and not self._closed:
            self._warned_of = self.detail
            _log.warning("checks in %r go to the database: %s", self._namespace, self.detail)

        longest = min(_FIRST_BACK_OFF * 2 ** min(self._failures, 16), 5 * self._max_lag)
        self._failures += 1
        return _random.uniform(longest / 2, longest)


def _time_to_download(size: int) -> float:
    return clock.now() + _random.uniform(0, min(size / _SPREAD_BYTES, _LONGEST_SPREAD))


def _problem_of(error: Exception, sqlstate: str | None) -> NamecheckError:
    """Returns a MirrorError if waiting cannot cure this error, and else a NamecheckError."""
    if sqlstate in _LASTING_ERRORS:
        return MirrorError(f"{_LASTING_ERRORS[sqlstate]}: {error}", sqlstate)
    if isinstance(error, NamecheckError):
        return MirrorError(str(error))
    return NamecheckError(str(error) or repr(error))
