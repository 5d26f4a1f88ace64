"""Clients that must download at the same moment spread out."""

import os
import random

import pytest
from servers import wait_until

from namecheck import clock
from namecheck.mirror import follower

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

DAY = 86400


@pytest.fixture
def waiting(db, client, monkeypatch):
    """Makes clients to which the filter seems so large that they put it off for very long."""
    monkeypatch.setattr(follower, "_SPREAD_BYTES", 1e-9)
    monkeypatch.setattr(follower, "_LONGEST_SPREAD", 1e5 * DAY)

    def make():
        names = client(db, mirror=True)
        wait_until(lambda: names._mirror._download_at > clock.now())
        return names

    return make


def test_clients_whose_application_seeds_the_generator(waiting):
    times = []
    for _ in range(3):
        random.seed(1)
        state = random.getstate()
        names = waiting()
        assert random.getstate() == state
        assert names.check("bob").decided_by == "filter"
        assert (names.stats().state, names.stats().downloaded_bytes) == ("downloading", 0)
        times.append(names._mirror._download_at)
    assert max(times) - min(times) > DAY


def test_children_that_are_forked_before_the_download(waiting):
    mirror = waiting()._mirror
    parents = mirror._download_at
    if not (pid := os.fork()):
        os._exit(mirror._download_at == parents)
    assert os.waitpid(pid, 0)[1] == 0
