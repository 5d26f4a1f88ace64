"""The protocol's three calls, repeated where a load balancer sends one to another server."""

from collections.abc import Iterator
from typing import Any

from ..database import TimedDatabase
from ..extension import Extension
from ..pool import Pool
from .copy import Copy
from .forms import Json
from .replies import PROTOCOL, BadReply, Status, split_status

_TRIES = 6

# Cutting a connection does not end a wait for a lock, so the server must give up first, or its
# backends would pile up behind a long migration. The setting ends with the statement's transaction.
_SELECT = (
    "SELECT {{schema}}.namecheck_mirror_{call}"
    " WHERE pg_catalog.set_config('lock_timeout', %(lock_timeout)s, true) IS NOT NULL"
)
_DESCRIBE = "describe(%(protocol)s::int, %(namespace)s, %(cursor)s, %(unfinished)s::int[])"
_READ = "read(%(cursor)s, %(filter)s::int, %(start)s::bigint, %(length)s::int, %(namespace)s)"
_POLL = "poll(%(cursor)s, %(namespace)s)"


class Server:
    def __init__(self, source: str | Pool, namespace: str, timeout: float) -> None:
        self._database = TimedDatabase(source, timeout)
        self._extension = Extension(self._database)
        self._namespace = namespace
        self._lock_timeout = f"{min(timeout / 2, 60):.3f}s"
        self._has_met_another = False

    def describe(self, copy: Copy | None) -> Json:
        """Describes the namespace, by preference on the server that the copy came from."""
        for _ in self._tries():
            description: Json = self._call(
                _DESCRIBE,
                protocol=PROTOCOL,
                cursor=copy.cursor if copy else None,
                unfinished=copy.unfinished() if copy else [],
            )
            if not isinstance(description, dict) or description.get("protocol") != PROTOCOL:
                raise BadReply(f"a description is not of protocol {PROTOCOL}")
            if not (copy and self._has_met_another) or any(
                shape["keep"] for shape in description.get("filters", ())
            ):
                break
        return description

    def read(
        self, cursor: bytes, number: int, start: int, length: int
    ) -> tuple[Status, memoryview]:
        status, piece = self._ask(_READ, cursor=cursor, filter=number, start=start, length=length)
        if status == Status.CURRENT and len(piece) != length:
            raise BadReply(f"a piece has {len(piece)} bytes in place of {length}")
        return status, piece

    def poll(self, cursor: bytes) -> tuple[Status, memoryview]:
        return self._ask(_POLL, cursor=cursor)

    def close(self) -> None:
        self._database.close()

    def _ask(self, call: str, **arguments: object) -> tuple[Status, memoryview]:
        for _ in self._tries():
            status, body = split_status(self._call(call, **arguments))
            if status != Status.OTHER_SERVER:
                break
            self._has_met_another = True
        return status, body

    def _tries(self) -> Iterator[None]:
        """Yields for each try. A balancer may choose by connection, so later ones get new ones."""
        for number in range(_TRIES):
            if number >= _TRIES // 2:
                self._database.reconnect()
            yield

    def _call(self, call: str, **arguments: object) -> Any:
        return self._extension.query(
            _SELECT.format(call=call),
            namespace=self._namespace,
            lock_timeout=self._lock_timeout,
            **arguments,
        )[0][0]
