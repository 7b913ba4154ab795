"""The `polling` and `wakeups` tunings: keep Horovod's thread out of the way of the computing.

Nothing tells Horovod's thread that a gradient is ready. It wakes up to look, and then polls MPI
until the other ranks answer. On a CPU, each wake-up takes a core away from the computing.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BUSY = 0.75  # the share of its cores' time that a rank uses if nothing holds it up
INTERVAL_S = 0.05

_threads: set[int] = set()
_clocks: deque[tuple[float, float]] = deque(maxlen=3)  # wall time and CPU time


def _set_timer_slack(nanoseconds: int) -> None:
    """Linux may extend a sleep by this much. New threads inherit it, and 0 restores the default."""
    with suppress(OSError):
        Path(f"/proc/{threading.get_native_id()}/timerslack_ns").write_text(str(nanoseconds))


@contextmanager
def set_up(nice: int, short_sleeps: bool) -> Iterator[None]:
    """Around `hvd.init()`: make MPICH sleep between polls, and set the new threads' priority.

    The lowest priority would be fastest on an idle machine, but any busy process would starve it.
    """
    os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
    before = set(os.listdir("/proc/self/task"))
    if short_sleeps:  # through shared memory, an answer comes sooner than the usual 50 µs
        _set_timer_slack(15_000)
    yield
    if short_sleeps:
        _set_timer_slack(0)
    _threads.update(map(int, set(os.listdir("/proc/self/task")) - before))
    for thread in _threads:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread, nice)


def adapt(cores: int) -> None:
    """Call this between steps, if they send nothing until the backward pass has ended.

    Under Linux's SCHED_BATCH, a thread that wakes up does not interrupt another. So Horovod's
    thread runs when the step stops to wait for it. But it would also wait for any other busy
    program, at every poll. So use that policy only while this rank gets its cores' whole time.
    """
    if _clocks and time.monotonic() < _clocks[-1][0] + INTERVAL_S:
        return
    _clocks.append((time.monotonic(), time.process_time()))
    # Look at two intervals, so that one pause, as for a checkpoint, changes nothing.
    pairs = zip(_clocks, list(_clocks)[1:])
    busy = any(end[1] - start[1] > BUSY * cores * (end[0] - start[0]) for start, end in pairs)
    for thread in _threads:
        with suppress(OSError):
            policy = os.SCHED_BATCH if busy else os.SCHED_OTHER
            os.sched_setscheduler(thread, policy, os.sched_param(0))
