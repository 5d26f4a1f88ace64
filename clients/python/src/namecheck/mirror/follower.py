"""The thread that keeps a copy current, and decides until when it may answer."""

import json
import logging
import math
import threading
import traceback
from collections.abc import Callable
from typing import Literal, NamedTuple

from .. import clock, core, fork
from ..errors import MirrorError, NamecheckError, PolicyError
from ..name_tests import Predicate
from ..pool import Pool
from ..verdict import Verdict, driver_error
from .copy import Copy, Description, Progress
from .server import Request, Server

State = Literal["off", "starting", "downloading", "ready", "waiting", "failed", "closed"]

_POLLS_PER_LAG = 3
# A download waits for up to a second for each this many bytes, so that clients spread out.
_SPREAD_BYTES = 20 << 20
_LONGEST_SPREAD = 30.0
_FIRST_BACK_OFF = 0.02
# A call that reaches another server is repeated at once, in rounds. A balancer may choose by
# connection, so some get a new one.
_MISSES_PER_ROUND = 6
_MISSES_PER_CONNECTION = 3
# The most suggestions that the core's arguments can ask for.
_LARGEST_COUNT = 2**31 - 1

_LASTING_ERRORS = {
    "42501": "this role may not mirror",
    "42622": "the namespace's name is not valid",
    "42883": "the extension is too old to be mirrored; run ALTER EXTENSION namecheck UPDATE",
    "0A000": "the server does not know this client's protocol",
}
_BAD_CURSOR = "22023"
_UNSEEN = object()

_log = logging.getLogger("namecheck")


class Limits(NamedTuple):
    max_lag: float
    max_memory_bytes: int
    taken_bytes: int


class _NotYet(Exception):
    """The copy cannot answer, for an everyday reason that will pass."""


class Mirror:
    def __init__(
        self, source: str | Pool, namespace: str, limits: Limits, predicate: Predicate | None
    ) -> None:
        self._server = Server(source, namespace, timeout=max(2.0, 10 * limits.max_lag))
        self._namespace = namespace
        self._limits = limits
        self._interval = limits.max_lag / _POLLS_PER_LAG
        self._predicate = predicate
        self._first_conditions = _UNSEEN

        self._copy: Copy | None = None
        self._download_at = self._poll_at = 0.0
        self._is_downloading = False
        self._misses = self._failures = 0

        # The copy that may answer, its description, and until when. Other threads take no lock,
        # so this is only ever replaced whole.
        self._confirmed: tuple[Copy, Description, float] | None = None
        self._confirmed_at: float | None = None
        # A poll that was sent before this time confirms nothing.
        self._doubted_at = -math.inf
        self._problem: NamecheckError | None = None
        self._warned_of: str | None = None
        self._closed = False
        self.downloads = self.downloaded_bytes = 0

        self._start()
        fork.call_in_child(self, Mirror._start_in_child)

    # These three return None for "ask the database". Each looks at the description and the clock
    # after the core has answered, in case the thread was paused on the way.

    def check(self, name: str, scope: str, language: str, flags: int) -> Verdict | None:
        if confirmed := self._confirmed:
            copy, description, deadline = confirmed
            language = language or description.language
            answer = copy.core.check(name, scope, language, flags, description.tests)
            if (
                answer != core.UNKNOWN
                and copy.description is description
                and clock.now() < deadline
            ):
                layer = "cache" if answer == core.TAKEN else "mirror"
                return core.verdict_of(answer, language, layer)
        return None

    def normalize(self, name: str) -> str | None:
        if confirmed := self._confirmed:
            copy, description, deadline = confirmed
            reply = copy.core.normalize(name)
            if (
                isinstance(reply, bytes)
                and copy.description is description
                and clock.now() < deadline
            ):
                return reply.decode()
        return None

    def suggest(self, name: str, scope: str, language: str, count: int) -> list[str] | None:
        if (confirmed := self._confirmed) and isinstance(count, int) and 0 < count < _LARGEST_COUNT:
            copy, description, deadline = confirmed
            language = language or description.language
            try:
                reply = copy.core.suggest(
                    name, scope, language, count, core.seed(), description.tests
                )
            except PolicyError:
                # The database raises its own error for such arguments.
                return None
            if (
                isinstance(reply, bytes)
                and copy.description is description
                and clock.now() < deadline
            ):
                return list(json.loads(reply))
        return None

    def prepare_to_remember(self) -> Callable[[bytes], object] | None:
        confirmed = self._confirmed
        return (
            confirmed[0].prepare_to_remember() if confirmed and self._limits.taken_bytes else None
        )

    def doubt(self, name: str, scope: str) -> None:
        """Leaves a name to the database, after this client has held it."""
        copy = self._copy
        if copy is None or not copy.core.doubt(name, scope):
            with self._changed:
                self._doubted_at = clock.now()
                self._confirmed = None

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
        confirmed = self._confirmed
        if self._closed:
            return "closed"
        if confirmed and clock.now() < confirmed[2]:
            return "ready"
        if self._problem:
            return "failed" if isinstance(self._problem, MirrorError) else "waiting"
        if self._is_downloading:
            return "downloading"
        return "starting" if self._confirmed_at is None else "waiting"

    @property
    def detail(self) -> str | None:
        problem = self._problem
        return str(problem) if problem else None

    @property
    def lag(self) -> float | None:
        return None if self._confirmed_at is None else clock.now() - self._confirmed_at

    def size(self) -> tuple[int, int]:
        """Returns the bytes of the filters, and the number of taken names that are remembered."""
        if (copy := self._copy) is None:
            return 0, 0
        info = copy.info()
        return info["bytes"], info["remembered"]

    def _start_in_child(self) -> None:
        """Goes on with the parent's copy. If that lacks pieces, each child picks its own time."""
        if self._copy and self._is_downloading:
            self._download_at = _time_to_download(self._copy)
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
        """Sends the request that is due, and returns how long to wait before the next step."""
        copy = self._copy = self._copy or Copy(self._limits.taken_bytes)
        sent_at = clock.now()
        request, arguments = copy.request(poll_is_due=sent_at >= self._poll_at)
        if request == Request.READ and sent_at < self._download_at:
            return min(self._poll_at, self._download_at) - sent_at

        progress = copy.feed(request, self._server.send(request, arguments))
        if progress == Progress.WAITING:
            raise _NotYet(copy.info()["detail"])
        if progress == Progress.UNSUPPORTED:
            raise MirrorError(f"the server cannot mirror this: {copy.info()['detail']}")
        description = copy.description or self._accept_description(copy)
        if progress == Progress.OTHER_SERVER:
            return self._after_miss()

        self._misses = 0
        if progress == Progress.CURRENT:
            return self._confirm(copy, description, sent_at)
        self._confirmed = None
        if request == Request.DESCRIBE:
            self._problem = None
        elif request == Request.POLL:
            # The download gets a whole interval, or a slow poll would be due again at once.
            self._poll_at = clock.now() + self._interval
        else:
            self._count_piece(start=arguments[2], length=arguments[3])
        if progress == Progress.MUST_DOWNLOAD:
            self._download_at = max(self._download_at, _time_to_download(copy))
            self._is_downloading = True
        elif request == Request.DESCRIBE:
            # A server whose policy keeps changing must not be asked without a pause.
            return self._back_off()
        return 0

    def _accept_description(self, copy: Copy) -> Description:
        """Raises an error if the filters are too large, or the predicate cannot stand in."""
        info = copy.info()
        description = Description(info, self._predicate)
        conditions, limit = description.conditions, self._limits.max_memory_bytes
        if self._first_conditions is _UNSEEN:
            self._first_conditions = conditions

        if info["bytes"] > limit:
            raise MirrorError(
                f"the filters take {info['bytes']} bytes, and max_memory_bytes is {limit}"
            )
        if conditions is not None and self._predicate is None:
            raise MirrorError("names must meet a pattern or a CHECK, so a predicate is needed")
        if conditions is not None and conditions != self._first_conditions:
            raise MirrorError("the pattern or a CHECK has changed, so the predicate is out of date")
        copy.description = description
        return description

    def _confirm(self, copy: Copy, description: Description, sent_at: float) -> float:
        self._problem = self._warned_of = None
        self._failures = 0
        self._is_downloading = False
        with self._changed:
            if self._closed or sent_at <= self._doubted_at:
                return 0
            self._confirmed = (copy, description, sent_at + self._limits.max_lag)
        self._confirmed_at = sent_at
        self._poll_at = sent_at + self._interval
        return self._poll_at - clock.now()

    def _after_miss(self) -> float:
        """Acts on a reply from another server, which only fails to confirm the copy."""
        self._misses += 1
        if self._misses % _MISSES_PER_CONNECTION == 0:
            self._server.reconnect()
        return 0 if self._misses % _MISSES_PER_ROUND else min(self._interval, 0.3)

    def _count_piece(self, start: int, length: int) -> None:
        self.downloads += start == 0
        self.downloaded_bytes += length

    def _give_up_for_now(self, error: Exception) -> float:
        """Stops answering, says why once, and returns how long to wait."""
        self._confirmed = None
        cause = driver_error(error)
        sqlstate = cause.sqlstate if cause else None
        self._problem = _problem_of(error, sqlstate)
        if sqlstate == _BAD_CURSOR or isinstance(self._problem, MirrorError):
            self._copy = None
        # The error's frames would keep old filters in memory until the next garbage collection.
        traceback.clear_frames(error.__traceback__)

        if not isinstance(error, _NotYet) and self._warned_of != self.detail and not self._closed:
            self._warned_of = self.detail
            _log.warning("checks in %r go to the database: %s", self._namespace, self.detail)
        return self._back_off()

    def _back_off(self) -> float:
        """Returns a wait that grows until the copy is next confirmed."""
        longest = min(_FIRST_BACK_OFF * 2 ** min(self._failures, 16), 5 * self._limits.max_lag)
        self._failures += 1
        return core.system_random.uniform(longest / 2, longest)


def _time_to_download(copy: Copy) -> float:
    spread = min(copy.info()["missing"] / _SPREAD_BYTES, _LONGEST_SPREAD)
    return clock.now() + core.system_random.uniform(0, spread)


def _problem_of(error: Exception, sqlstate: str | None) -> NamecheckError:
    """Returns a MirrorError if waiting cannot cure this error, and else a NamecheckError."""
    if sqlstate in _LASTING_ERRORS:
        return MirrorError(f"{_LASTING_ERRORS[sqlstate]}: {error}", sqlstate)
    if isinstance(error, NamecheckError) and not isinstance(error, PolicyError):
        return MirrorError(str(error))
    return NamecheckError(str(error) or repr(error))
