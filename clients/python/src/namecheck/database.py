"""Runs one statement at a time, and leaves nothing in the session."""

import os
import socket
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

import psycopg

from . import fork, wire
from .errors import NamecheckError
from .pool import BorrowedPool, OwnPool, Pool
from .wire import Connection, Parameters, Rows

__all__ = ["Database", "Parameters", "PooledDatabase", "Rows", "TimedDatabase"]


class Database(ABC):
    """A way to run statements."""

    @abstractmethod
    def query(self, statement: str, parameters: Parameters) -> Rows: ...

    @abstractmethod
    def close(self) -> None: ...


class PooledDatabase(Database):
    def __init__(self, source: str | Pool, connections: int, prepare: bool = False) -> None:
        self._pool = (
            OwnPool(source, connections) if isinstance(source, str) else BorrowedPool(source)
        )
        self._prepare = prepare
        self._closed = False

    def query(self, statement: str, parameters: Parameters) -> Rows:
        """Runs a statement that is safe to repeat, as it is once if the connection proves dead."""
        may_repeat = True
        while not self._closed:
            with self._pool.connection() as connection:
                try:
                    return self._execute(connection, statement, parameters)
                except psycopg.OperationalError:
                    if not (may_repeat and connection.broken):
                        raise
                    may_repeat = False
        raise NamecheckError("the client is closed")

    def _execute(self, connection: Connection, statement: str, parameters: Parameters) -> Rows:
        return wire.execute(connection, statement, parameters, self._prepare)

    def reconnect(self) -> None:
        """Has the next statement use another connection, which may lead to another server."""
        self._pool.disconnect()

    def close(self) -> None:
        self._closed = True
        self._pool.close()


class TimedDatabase(PooledDatabase):
    """For one thread. Cuts the connection of a statement that takes too long, or on closing.

    A request to cancel would not do, since the server or the network may be what hangs.
    """

    def __init__(self, source: str | Pool, timeout: float) -> None:
        super().__init__(source, connections=1)
        self.timeout = timeout
        self._forget_socket()
        fork.call_in_child(self, TimedDatabase._forget_socket)

    def _forget_socket(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    def _execute(self, connection: Connection, statement: str, parameters: Parameters) -> Rows:
        with socket.socket(fileno=os.dup(connection.fileno())) as in_use:
            timer = threading.Timer(self.timeout, self._cut)
            timer.daemon = True
            self._socket = in_use
            try:
                if self._closed:
                    raise NamecheckError("the client is closed")
                timer.start()
                return super()._execute(connection, statement, parameters)
            finally:
                timer.cancel()
                with self._lock:
                    self._socket = None

    def _cut(self) -> None:
        with self._lock, suppress(OSError):
            if self._socket is not None:
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        self._cut()
