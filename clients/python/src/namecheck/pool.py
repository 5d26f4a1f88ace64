"""Where connections come from: a few of the client's own, or the application's pool."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from queue import SimpleQueue
from typing import Protocol

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus

from . import fork
from .errors import NamecheckError
from .wire import Connection

_CONNECT_TIMEOUT = 10


class Pool(Protocol):
    """What the client needs of a `psycopg_pool.ConnectionPool`."""

    @property
    def closed(self) -> bool: ...

    def connection(self) -> AbstractContextManager[Connection]: ...


class OwnPool:
    """Opens connections as threads need them. Unlike psycopg_pool's, it outlives a fork."""

    def __init__(self, conninfo: str, size: int) -> None:
        self._conninfo = make_conninfo(
            conninfo, client_encoding="UTF8", fallback_application_name="namecheck"
        )
        if "connect_timeout" not in conninfo and "PGCONNECT_TIMEOUT" not in os.environ:
            self._conninfo += f" connect_timeout={_CONNECT_TIMEOUT}"
        self._size = size
        self._closed = False
        # By process, so that a forked child neither uses nor closes what its parent has.
        self._by_pid: dict[int, tuple[SimpleQueue[None], list[Connection]]] = {}

    def _own(self) -> tuple[SimpleQueue[None], list[Connection]]:
        """Returns this process's permits to use a connection, and the connections that are idle."""
        pid = os.getpid()
        if pid not in self._by_pid:
            # A semaphore would do, but is many times slower.
            permits: SimpleQueue[None] = SimpleQueue()
            for _ in range(self._size):
                permits.put(None)
            self._by_pid.setdefault(pid, (permits, []))
        return self._by_pid[pid]

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        permits, idle = self._own()
        permits.get()
        connection = None
        try:
            connection = self._idle_or_new(idle)
            yield connection
        finally:
            if connection is not None:
                self._put_back(connection, idle)
            permits.put(None)

    def _idle_or_new(self, idle: list[Connection]) -> Connection:
        try:
            return idle.pop()
        except IndexError:
            pass
        with fork.delayed():
            return psycopg.connect(self._conninfo, autocommit=True)

    def _put_back(self, connection: Connection, idle: list[Connection]) -> None:
        is_usable = connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_usable:
            idle.append(connection)
        else:
            connection.close()
        # If the server has dropped one connection, it has likely dropped them all.
        if self._closed or not is_usable:
            self.disconnect()

    def disconnect(self) -> None:
        """Closes the idle connections."""
        _, idle = self._own()
        with suppress(IndexError):
            while True:
                idle.pop().close()

    def close(self) -> None:
        self._closed = True
        self.disconnect()


class BorrowedPool:
    """The application's pool, whose connections are not ours to close."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._is_parents = False
        fork.call_in_child(self, BorrowedPool._after_fork)

    def _after_fork(self) -> None:
        self._is_parents = not self._pool.closed

    def connection(self) -> AbstractContextManager[Connection]:
        if self._is_parents:
            raise NamecheckError(
                "the pool was opened before a fork, so its connections are the parent's; "
                "give Namecheck a connection string, or open the pool in the child"
            )
        return self._pool.connection()

    def disconnect(self) -> None:
        """Does nothing: the pool hands out its connections in turn anyway."""

    def close(self) -> None:
        """Leaves the pool open."""
