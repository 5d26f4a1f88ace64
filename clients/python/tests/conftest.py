from contextlib import ExitStack

import pytest
from clusters import citus_cluster
from mirrors import MAX_LAG, USERS
from servers import Database, Server

from namecheck import Namecheck


@pytest.fixture(scope="session")
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def cluster():
    """The databases of a Citus coordinator and its two workers."""
    with citus_cluster() as nodes:
        yield nodes


@pytest.fixture
def empty(server):
    """A database with only the extension."""
    database = server.new_database()
    database.sql("CREATE EXTENSION namecheck")
    return database


@pytest.fixture
def db(empty):
    """A database whose table of users is watched, and has alice."""
    empty.sql(USERS)
    empty.sql("SELECT namecheck_rebuild()")
    return empty


@pytest.fixture
def client():
    """Makes clients, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda source, **options: stack.enter_context(
            Namecheck(source.conninfo if isinstance(source, Database) else source, **options)
        )


@pytest.fixture
def mirror(client):
    """Makes clients whose mirrors are ready."""

    def make(source, max_lag=MAX_LAG, **options):
        names = client(source, mirror=True, max_lag=max_lag, **options)
        names.ready(60)
        return names

    return make
