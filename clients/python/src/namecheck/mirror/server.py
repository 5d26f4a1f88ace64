"""Sends the core's requests, as docs/mirror-protocol.md describes them."""

from enum import IntEnum

from ..database import TimedDatabase
from ..extension import Extension
from ..pool import Pool


class Request(IntEnum):
    DESCRIBE = 0
    READ = 1
    POLL = 2


_CURSOR = "pg_catalog.decode(%(0)s, 'hex')"
_CALLS = {
    Request.DESCRIBE: f"describe(2, %(namespace)s, {_CURSOR}, %(1)s::text::int[])::text",
    Request.READ: f"read({_CURSOR}, %(1)s::int, %(2)s::bigint, %(3)s::int, %(namespace)s)",
    Request.POLL: f"poll({_CURSOR}, %(namespace)s)",
}

# Cutting a connection does not end a wait for a lock, so the server must give up first, or its
# backends would pile up behind a long migration. The setting ends with the statement's transaction.
_SELECT = (
    "SELECT {{schema}}.namecheck_mirror_{call}"
    " WHERE pg_catalog.set_config('lock_timeout', %(lock_timeout)s, true) IS NOT NULL"
)


class Server:
    def __init__(self, source: str | Pool, namespace: str, timeout: float) -> None:
        self._database = TimedDatabase(source, timeout)
        self._extension = Extension(self._database)
        self._namespace = namespace
        self._lock_timeout = f"{min(timeout / 2, 60):.3f}s"

    def send(self, request: Request, arguments: list[object]) -> bytes:
        """Returns the result as the core takes it."""
        result = self._extension.query(
            _SELECT.format(call=_CALLS[request]),
            namespace=self._namespace,
            lock_timeout=self._lock_timeout,
            **{str(place): argument for place, argument in enumerate(arguments)},
        )[0][0]
        return result.encode() if isinstance(result, str) else result or b""

    def reconnect(self) -> None:
        self._database.reconnect()

    def close(self) -> None:
        self._database.close()
