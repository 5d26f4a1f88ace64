"""Throwaway servers, a pooler and a load balancer, all on private sockets under NC_RUN."""

import itertools
import os
import pwd
import select
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

RUN = Path(os.environ["NC_RUN"])
SOCKET = ".s.PGSQL.5432"

# PostgreSQL and PgBouncer refuse to run as root, so NC_RUN may belong to another user.
OWNER = pwd.getpwuid(RUN.stat().st_uid)
AS_OWNER = {"user": OWNER.pw_uid, "group": OWNER.pw_gid} if os.geteuid() == 0 else {}

numbers = itertools.count()


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def run(*command):
    subprocess.run(command, cwd=RUN, check=True, stdout=subprocess.DEVNULL, **AS_OWNER)


def new_folder():
    folder = RUN / str(next(numbers))
    run("mkdir", "-m", "700", folder)
    return folder


class Server:
    """A new server, or a standby of another. `more` are further lines for postgresql.conf."""

    def __init__(self, primary=None, more=()):
        self.folder = new_folder()
        if primary:
            source = f"host={primary.folder} user=postgres"
            run("pg_basebackup", "-D", self.folder, "-d", source, "-RN", "--checkpoint=fast")
            (self.folder / f"{SOCKET}.lock").unlink()
        else:
            run("initdb", "-D", self.folder, "-N", "-Atrust", "-Upostgres", "--locale=C.UTF-8")
        with open(self.folder / "postgresql.conf", "a") as settings:
            print(
                "listen_addresses = ''",
                f"unix_socket_directories = '{self.folder}'",
                "shared_preload_libraries = 'namecheck'",
                "fsync = off",
                "max_prepared_transactions = 4",
                "wal_retrieve_retry_interval = 100ms",
                *more,
                sep="\n",
                file=settings,
            )
        self.control("start")

    def control(self, *arguments):
        run("pg_ctl", "-D", self.folder, "-l", f"{self.folder}.log", *arguments)

    def stop(self):
        if (self.folder / "postmaster.pid").exists():
            self.control("stop", "-m", "immediate")

    def new_database(self):
        name = f"test{next(numbers)}"
        Database(self.folder, "postgres").sql(f"CREATE DATABASE {name}")
        return Database(self.folder, name)


class Database:
    def __init__(self, folder, name, user="postgres"):
        self.folder, self.name = folder, name
        self.conninfo = f"host={folder} dbname={name} user={user}"

    def at(self, folder):
        return Database(folder, self.name)

    def as_role(self, user):
        return Database(self.folder, self.name, user)

    def connect(self):
        return psycopg.connect(self.conninfo, autocommit=True)

    def sql(self, statement, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def value(self, statement, *parameters):
        return self.sql(statement, *parameters)[0][0]

    def client_pids(self):
        query = "SELECT pid FROM pg_stat_activity WHERE application_name = %s AND datname = %s"
        return {pid for (pid,) in self.sql(query, "namecheck", self.name)}


@contextmanager
def pgbouncer(database):
    """Yields the database as seen through a pooler with one backend, in transaction mode."""
    folder = new_folder()
    (folder / "users").write_text('"postgres" ""\n')
    (folder / "ini").write_text(
        f"[databases]\n* = host={database.folder}\n"
        f"[pgbouncer]\npool_mode = transaction\ndefault_pool_size = 1\nlisten_port = 5432\n"
        f"unix_socket_dir = {folder}\nauth_type = trust\nauth_file = {folder}/users\n"
    )
    with subprocess.Popen(["pgbouncer", "-q", folder / "ini"], cwd=RUN, **AS_OWNER) as pooler:
        try:
            wait_until((folder / SOCKET).exists)
            yield database.at(folder)
        finally:
            pooler.kill()


class Balancer:
    """Passes each new connection to the next of its servers."""

    def __init__(self, *folders):
        self.folder = new_folder()
        self.folders = list(folders)
        self._turns = itertools.count()
        self._peers = {}
        self._frozen = set()
        self.swallowed = threading.Event()
        self._closed = False
        self._listener = socket.create_server(str(self.folder / SOCKET), family=socket.AF_UNIX)
        self._thread = threading.Thread(target=self._relay)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._closed = True
        self._thread.join()
        for each in [self._listener, *self._peers]:
            each.close()

    def freeze(self):
        """Loses all that the present connections send from now on, as a broken network would."""
        self._frozen = set(self._peers)

    def cut(self):
        for each in list(self._peers):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _relay(self):
        while not self._closed:
            for ready in select.select([self._listener, *self._peers], [], [], 0.02)[0]:
                if ready is self._listener:
                    self._accept()
                elif ready in self._peers:
                    self._pass_on(ready)

    def _accept(self):
        client, server = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
        server.connect_ex(str(self.folders[next(self._turns) % len(self.folders)] / SOCKET))
        self._peers |= {client: server, server: client}

    def _pass_on(self, sender):
        with suppress(OSError):
            if data := sender.recv(1 << 16):
                if sender in self._frozen:
                    self.swallowed.set()
                else:
                    self._peers[sender].sendall(data)
                return
        receiver = self._peers.pop(sender)
        self._peers.pop(receiver).close()
        receiver.close()
