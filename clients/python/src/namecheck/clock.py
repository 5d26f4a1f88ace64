"""Monotonic seconds that run on while the process is stopped or the machine is suspended."""

import sys
import time
from collections.abc import Callable
from functools import partial

now: Callable[[], float]

# time.monotonic() stands still during a suspend on these two.
if sys.platform == "linux":
    now = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":
    now = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
else:
    now = time.monotonic
