"""A client that is made before a fork, as under gunicorn --preload."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing

import pytest
from mirrors import MAX_LAG, answers, sign_up, unwrap, wrap
from psycopg_pool import ConnectionPool
from servers import wait_until

from namecheck import NamecheckError

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def in_child(work):
    """Forks, and asserts that the child does its work without failing or hanging."""
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    try:
        signal.alarm(60)
        work()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def test_a_child_goes_on_with_connections_of_its_own(db, mirror):
    names = mirror(db)
    assert not names.check("alice")
    parents, downloaded = db.client_pids(), names.stats().downloaded_bytes

    def work():
        sign_up(db, names, "bob")
        assert names.check("bob").reason == "taken"
        assert len(db.client_pids() - parents) == 2
        assert names.stats().downloaded_bytes == downloaded
        names.close()

    in_child(work)
    sign_up(db, names, "carol")
    assert not names.check("bob")
    wait_until(lambda: db.client_pids() == parents)


def test_a_child_does_not_share_the_copy(db, mirror):
    names = mirror(db, max_lag=600)
    in_child(lambda: names.hold("bob", "one"))
    assert names.certainly_available("bob")


def test_a_fork_while_another_thread_is_in_the_predicate(db, mirror):
    db.sql("ALTER TABLE users ADD CHECK (name <> 'x')")
    entered, forked = threading.Event(), threading.Event()

    def predicate(name):
        if name == "slow":
            entered.set()
            forked.wait()
        return True

    names = mirror(db, predicate=predicate)
    threading.Thread(
        target=wait_until, args=[lambda: names.ask_mirror("slow") or entered.is_set()]
    ).start()
    assert entered.wait(60)
    try:
        answers(names)
        in_child(lambda: sign_up(db, names, "bob"))
    finally:
        forked.set()


def test_a_fork_while_other_threads_hold_everything(db, client):
    names = client(db, mirror=True, max_lag=MAX_LAG, max_connections=1, cache_ttl=1)
    names.ready(60)
    locks = [names._cache._lock, names._mirror._changed, names._mirror._server._database._lock]
    holding, forked = threading.Event(), threading.Event()

    def hold():
        with names._database._pool.connection(), locks[0], locks[1], locks[2], names._batches._lock:
            names._batches._free_turns = 0
            holding.set()
            forked.wait()

    def work():
        assert names.check("alice").reason == "taken"
        sign_up(db, names, "bob")
        names.close()

    threading.Thread(target=hold).start()
    assert holding.wait(60)
    try:
        in_child(work)
    finally:
        forked.set()


def test_a_fork_in_the_middle_of_a_download(db, client):
    db.sql("INSERT INTO users SELECT 'user' || n FROM generate_series(1, 500) n")
    db.sql("SELECT namecheck_watch('users', 'name', capacity => 2000000)")
    db.sql("SELECT namecheck_rebuild()")
    wrap(db, "read", "CASE WHEN start = 0 THEN reply END")
    names = client(db, mirror=True, max_lag=MAX_LAG)
    wait_until(lambda: names.stats().downloaded_bytes >= 1 << 20)

    def work():
        unwrap(db, "read")
        answers(names)
        assert not any(names.certainly_available(f"user{n}") for n in range(1, 501))
        assert names.stats().downloaded_bytes == names.stats().memory_bytes

    in_child(work)
    answers(names)


def test_a_pool_must_be_opened_in_the_child(db, client):
    with ConnectionPool(db.conninfo, min_size=1, open=True) as opened:
        unopened = ConnectionPool(db.conninfo, min_size=1, open=False)
        early, late = client(opened), client(unopened)

        def work():
            with pytest.raises(NamecheckError, match="before a fork"):
                early.check("bob")
            unopened.open()
            assert late.check("bob")

        in_child(work)
        assert early.check("bob")


APPLICATION = """
import json, os
from namecheck import Namecheck

names = Namecheck(os.environ["DATABASE"], mirror=True, max_lag=0.15)
names.ready(60)
names.check("alice")
preloaded = names.stats().downloads

def application(request, respond):
    respond("200 OK", [])
    verdict = names.check(request["PATH_INFO"][1:])
    downloads = names.stats().downloads - preloaded
    return [json.dumps([os.getpid(), verdict.reason, verdict.decided_by, downloads]).encode()]
"""


def test_gunicorn(db, tmp_path):
    (tmp_path / "signup.py").write_text(APPLICATION)
    address = str(tmp_path / "socket")

    def ask(name):
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(address)
            connection.request("GET", f"/{name}")
            return json.load(connection.getresponse())

    # Workers retire after a few requests, so the master forks again and again.
    options = ["--preload", "--workers=2", "--max-requests=10"]
    command = [sys.executable, "-m", "gunicorn", *options, f"--bind=unix:{address}", "signup"]
    environment = os.environ | {"DATABASE": db.conninfo, "HOME": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as master:
        try:
            wait_until(lambda: os.path.exists(address))
            workers = set()

            def four_workers_have_answered():
                pid, reason, decided_by, downloads = ask("bob")
                assert (reason, downloads) == ("available", 0)
                assert ask("alice")[1] == "taken"
                workers.update([pid] * (decided_by == "mirror"))
                return len(workers) >= 4

            wait_until(four_workers_have_answered)
            db.sql("INSERT INTO users VALUES ('bob')")
            time.sleep(MAX_LAG)
            assert {ask("bob")[1] for _ in range(10)} == {"taken"}
            wait_until(lambda: ask("carol")[2] == "mirror")
        finally:
            master.terminate()
