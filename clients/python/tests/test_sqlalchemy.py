"""Runs the manual's recipe for SQLAlchemy and Alembic as printed, with each driver."""

import asyncio
import re
import runpy
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

import psycopg2
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from servers import SOCKET, Database, Server
from sqlalchemy import URL, NullPool, create_engine, event, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from namecheck import verdict_from_error
from namecheck.alembic import include_object

PAGE = (Path(__file__).parents[3] / "docs" / "frameworks.md").read_text()
SECTION = re.search(r"\n## SQLAlchemy\n(.*?)\n## ", PAGE, re.DOTALL)[1]
APP, UPGRADE = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)

ENV = """
from alembic import context
from namecheck.alembic import include_object

with context.config.attributes["engine"].connect() as connection:
    metadata = context.config.attributes["metadata"]
    context.configure(connection, target_metadata=metadata, include_object=include_object)
    with context.begin_transaction():
        context.run_migrations()
"""
DRIVERS = ["psycopg", "psycopg2", "asyncpg", "pg8000"]


def url(database: Database, driver: str) -> URL:
    folder = str(database.folder)
    place = {"unix_sock": f"{folder}/{SOCKET}"} if driver == "pg8000" else {"host": folder}
    return URL.create(f"postgresql+{driver}", "alchemist", database=database.name, query=place)


@pytest.fixture(scope="module")
def app(server: Server, tmp_path_factory: pytest.TempPathFactory) -> Iterator[SimpleNamespace]:
    """The recipe's module, migrated by a role that only owns its database."""
    folder, superuser = tmp_path_factory.mktemp("alembic"), server.new_database()
    superuser.sql(
        f"CREATE ROLE alchemist LOGIN; ALTER DATABASE {superuser.name} OWNER TO alchemist"
    )
    database = superuser.as_role("alchemist")
    (folder / "app.py").write_text(APP)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATABASE_URL", database.conninfo)
        app = SimpleNamespace(**runpy.run_path(str(folder / "app.py")), database=database)

    app.engine = create_engine(url(database, "psycopg2"), poolclass=NullPool)
    attributes = {"engine": app.engine, "metadata": app.Base.metadata}
    app.config = Config(folder / "alembic.ini", attributes=attributes)
    command.init(app.config, str(folder / "alembic"))
    app.config = Config(folder / "alembic.ini", attributes=attributes)
    (folder / "alembic" / "env.py").write_text(ENV)
    command.revision(app.config, autogenerate=True)
    revision = Path(command.revision(app.config).path)
    revision.write_text(
        revision.read_text().replace("    pass", textwrap.indent(UPGRADE, "    "), 1)
    )
    command.upgrade(app.config, "head")
    with app.names:
        yield app


def in_session(app: SimpleNamespace, driver: str, work: Callable[[Session], None]) -> None:
    async def run_async() -> None:
        engine = create_async_engine(url(app.database, driver), poolclass=NullPool)
        async with AsyncSession(engine) as session:
            await session.run_sync(work)

    if driver == "asyncpg":
        asyncio.run(run_async())
    else:
        with Session(create_engine(url(app.database, driver), poolclass=NullPool)) as session:
            work(session)


def test_autogenerate_finds_nothing(app: SimpleNamespace) -> None:
    command.check(app.config)


@pytest.mark.parametrize("include_schemas", [False, True])
def test_autogenerate_drops_only_the_applications_own(
    app: SimpleNamespace, include_schemas: bool
) -> None:
    with app.engine.connect() as connection:

        def dropped(**options: object) -> set[str]:
            options["include_schemas"] = include_schemas
            context = MigrationContext.configure(connection, opts=options)
            return {item.name for _, item in compare_metadata(context, app.Base.metadata)}

        connection.exec_driver_sql("""
            CREATE TABLE namecheck_log ();
            CREATE INDEX plain ON users (upper(username));
            CREATE INDEX scoped ON users (id, username_skeleton(username, '.'))""")
        assert {"namecheck_rule", "scoped", "users_username_lookalike_key_idx"} < dropped()
        assert dropped(include_object=include_object) == {"namecheck_log", "plain"}


@pytest.mark.parametrize("driver", DRIVERS)
def test_signing_up(app: SimpleNamespace, driver: str) -> None:
    def work(session: Session) -> None:
        assert app.sign_up(session, "Admin").reason == "reserved"
        for name, rival, reason in [
            (f"bob.{driver}", "INSERT INTO users (username) VALUES (%s)", "taken"),
            (f"eve.{driver}", "SELECT namecheck_reserve(ARRAY[%s])", "reserved"),
            (f"joe.{driver}", "SELECT username_hold(%s, 'token')", "held"),
        ]:

            def come_between(*_: object, rival: str = rival, name: str = name) -> None:
                app.database.sql(rival, name)

            event.listen(session, "before_flush", come_between, once=True)
            verdict = app.sign_up(session, name)
            assert (verdict.reason, verdict.message) == app.names.check(name)[1:3]
            assert verdict.reason == reason
        assert app.sign_up(session, f" Carol.{driver}").username == f"carol.{driver}"
        session.commit()

    in_session(app, driver, work)
    assert app.names.check(f"carol.{driver}").reason == "taken"


@pytest.mark.parametrize("driver", DRIVERS)
def test_errors_that_are_not_about_the_name(app: SimpleNamespace, driver: str) -> None:
    def work(session: Session) -> None:
        for statement in ["INSERT INTO users VALUES (0, 'one'), (0, 'two')", "SELECT 1 / 0"]:
            with pytest.raises(DBAPIError) as raised, session.begin_nested():
                session.execute(text(statement))
            assert verdict_from_error(raised.value, column="username") is None

    in_session(app, driver, work)


def test_psycopg2_alone(app: SimpleNamespace) -> None:
    connection = psycopg2.connect(app.database.conninfo)
    with pytest.raises(psycopg2.Error) as raised:
        connection.cursor().execute("INSERT INTO users (username) VALUES ('admin')")
    connection.close()
    assert verdict_from_error(raised.value).reason == "reserved"
    assert verdict_from_error(psycopg2.OperationalError("no server")) is None
