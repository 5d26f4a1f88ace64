"""Hundreds of small filters, as a sharded table has."""

from collections.abc import Callable

import pytest
from mirrors import wrap
from servers import Database, wait_until
from shards import SHARDS, add_shards

from namecheck import Namecheck

POLLS = "SELECT last_value FROM polls"


@pytest.fixture
def sharded(empty: Database) -> Database:
    """A database whose shards' filters are built, with a sequence to count polls by."""
    add_shards(empty)
    empty.sql("CREATE SEQUENCE polls")
    wait_until(lambda: empty.value("SELECT real_describe(2) ->> 'state' = 'ready'"))
    return empty


def test_a_download_polls_before_the_first_filter_and_after_the_last(
    sharded: Database, mirror: Callable[..., Namecheck]
) -> None:
    wrap(sharded, "poll", "CASE WHEN nextval('polls') > 0 THEN reply END")
    assert mirror(sharded, max_lag=600).stats().downloads > SHARDS
    assert sharded.value(POLLS) == 2


def test_several_are_read_between_polls_that_outlast_their_interval(
    sharded: Database, client: Callable[..., Namecheck]
) -> None:
    wrap(sharded, "poll", "CASE WHEN nextval('polls') || pg_sleep(0.11)::text > '' THEN reply END")
    names = client(sharded, mirror=True, max_lag=0.3)
    wait_until(lambda: names.stats().downloads > SHARDS)
    assert sharded.value(POLLS) < SHARDS / 2
