"""A program for a Python with no GIL. Threads use the core at once, while others write and fork."""

import os
import random
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

from typing_people import DOCUMENT, LISTED, vary, word

from namecheck import Namecheck, Policy

warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
assert not sys._is_gil_enabled()

rng = random.Random(1)
typed = ["alice", *(vary(rng, rng.choice([word(rng), rng.choice(LISTED)])) for _ in range(500))]
policy = Policy(DOCUMENT)
names = Namecheck(sys.argv[1], mirror=True, max_lag=1, max_connections=2)
names.ready(60)


def answers(own: Policy) -> list[object]:
    return [
        (names.check(name)[:3], names.normalize(name), own.check(name), policy.check(name))
        for name in typed
    ]


def work(number: int) -> None:
    for turn in range(3):
        assert answers(Policy(DOCUMENT)) == expected
        assert all(map(policy.check, names.suggest("alice") + policy.suggest("علی")))
        held = f"held{number}x{turn}"
        assert names.hold(held, held)
        assert names.check(held).reason == "held"


expected = answers(policy)
with ThreadPoolExecutor(8) as threads:
    workers = [threads.submit(work, number) for number in range(8)]
    for _ in range(10):
        if not (pid := os.fork()):
            signal.alarm(60)
            os._exit(not policy.check("maria"))
        assert os.waitpid(pid, 0)[1] == 0
    for worker in workers:
        worker.result()
assert names.stats().mirror_answers > 0
assert not sys._is_gil_enabled()
names.close()
