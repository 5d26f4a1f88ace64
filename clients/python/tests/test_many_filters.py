"""Many small filters, as a sharded table has."""

from collections.abc import Callable

import pytest
from mirrors import wrap
from servers import Database, wait_until

from namecheck import Namecheck

TABLES = 40
POLLS = "SELECT last_value FROM polls"


@pytest.fixture
def many(empty: Database) -> Database:
    """A database whose tables' filters are built, with a sequence to count polls by."""
    for number in range(TABLES):
        empty.sql(f"""
            CREATE TABLE t{number} (name text UNIQUE); INSERT INTO t{number} VALUES ('n{number}');
            SELECT namecheck_watch('t{number}', 'name')""")
    empty.sql("CREATE SEQUENCE polls; SELECT namecheck_rebuild()")
    wait_until(lambda: empty.value("SELECT namecheck_mirror_describe(2) ->> 'state' = 'ready'"))
    return empty


def test_a_download_does_not_poll_between_filters(
    many: Database, mirror: Callable[..., Namecheck]
) -> None:
    wrap(many, "poll", "CASE WHEN nextval('polls') > 0 THEN reply END")
    names = mirror(many, max_lag=600)
    assert names.stats().downloads >= TABLES
    assert many.value(POLLS) <= 2
    assert names.certainly_available("unused")
    assert not any(names.certainly_available(f"n{number}") for number in range(TABLES))


def test_several_are_read_between_polls_that_outlast_their_interval(
    many: Database, client: Callable[..., Namecheck]
) -> None:
    wrap(many, "poll", "CASE WHEN nextval('polls') || pg_sleep(0.11)::text > '' THEN reply END")
    names = client(many, mirror=True, max_lag=0.3)
    wait_until(lambda: names.stats().downloads >= TABLES)
    assert many.value(POLLS) < TABLES / 2
