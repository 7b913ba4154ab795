"""Each tuning is on by default, can be turned off, and leaves a GPU what it needs."""

import json
import os
import threading
from collections import deque
from pathlib import Path
from types import SimpleNamespace
from typing import get_args
from unittest import mock

import pytest

import course
from course.inputs.config import Tuning
from course.training import polling, tuning

NAMES = get_args(Tuning)
PROBE = """
import gc, types
from tensorflow.python.util import _pywrap_util_port

assert gc.isenabled()
with course.tuned():
    hvd.init()
adapted = []
tuning.polling.adapt = adapted.append
tuning.between_steps()
os.environ["COURSE_LINKS"] = "user switch link link"
model = tf.keras.Sequential([tf.keras.Input([2, 2, 1]), tf.keras.layers.BatchNormalization()])
steps.batch_norm.fuse(model)
graph = tf.function(lambda x: model(x, training=True)).get_concrete_function(tf.ones([1, 2, 2, 1]))
priorities = {os.getpriority(os.PRIO_PROCESS, int(t)) for t in os.listdir("/proc/self/task")}
print(json.dumps({
    "onednn": _pywrap_util_port.IsMklEnabled(),
    "threads": tf.config.threading.get_intra_op_parallelism_threads() == 1,
    "polling": len(priorities) == 2,
    "wakeups": bool(adapted),
    "flat": steps.is_packed(types.SimpleNamespace(step="auto")),
    "buckets": tuning.overlaps(),
    "batch_norm": "FusedBatchNorm" in str(graph.graph.as_graph_def()),
    "imports": gc.get_freeze_count() > 1000,
}))
"""


@pytest.mark.slurm
@pytest.mark.parametrize("untuned", [NAMES[::2], NAMES[1::2]])  # each is once on, and once off
def test_a_site_turns_off_the_tunings_that_it_names(profile, untuned):
    profile(extends="practice", cpu={"untuned": ", ".join(untuned).upper()})
    trainer = Path(tuning.__file__).with_name("train.py").read_text()
    Path("probe.py").write_text(trainer.partition("\ndef ")[0] + PROBE)  # the trainer's imports
    found = json.loads(course.submit("probe.py").wait(200).output.splitlines()[-1])
    assert found == {name: name not in untuned for name in NAMES}


def test_an_unknown_tuning_is_refused_with_the_known_ones():
    with pytest.raises(course.CourseError, match="untuned.*'onednn'.*not 'onedn'"):
        course.train("hello", untuned="onedn")


@pytest.mark.slow
@pytest.mark.parametrize("gpus", [[], ["a GPU"]])
def test_a_gpu_keeps_horovods_defaults_and_an_allreduce_for_each_tensor(monkeypatch, gpus):
    import tensorflow as tf

    from course.training import steps

    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: gpus)
    monkeypatch.setattr(tf.config, "threading", mock.Mock())
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(polling, "_threads", set())
    done = threading.Event()
    with tuning.tuned():
        (thread := threading.Thread(target=done.wait)).start()
    lowered = os.getpriority(os.PRIO_PROCESS, thread.native_id) > os.nice(0)
    done.set()
    assert lowered == bool(os.environ) == (not gpus)
    assert steps.kind(SimpleNamespace(step="auto"), [], True) == ("plain" if gpus else "fast")


def test_horovods_thread_stops_interrupting_only_while_the_rank_has_its_core(monkeypatch):
    done, clock = threading.Event(), SimpleNamespace(wall=0, cpu=0)
    stand_in = SimpleNamespace(monotonic=lambda: clock.wall, process_time=lambda: clock.cpu)
    for name, value in {"time": stand_in, "_threads": set(), "_clocks": deque(maxlen=3)}.items():
        monkeypatch.setattr(polling, name, value)
    monkeypatch.setattr(os, "environ", {})
    slack = Path(f"/proc/{threading.get_native_id()}/timerslack_ns")
    before, slacks = slack.read_text(), []

    def horovod():
        slacks.append(Path(f"/proc/{threading.get_native_id()}/timerslack_ns").read_text())
        done.wait()

    with polling.set_up(nice=10, short_sleeps=True):
        (thread := threading.Thread(target=horovod)).start()
    interrupts = []
    for share in (1, 1, 0.1, 1, 0.5, 0.5, 0.5, 1):  # a pause, and later a busy neighbour
        clock.wall, clock.cpu = clock.wall + 1, clock.cpu + 2 * share
        polling.adapt(cores=2)
        interrupts.append(os.sched_getscheduler(thread.native_id) == os.SCHED_OTHER)
    done.set()
    thread.join()
    assert interrupts == [True, False, False, False, False, True, True, False]
    assert (slacks, slack.read_text()) == (["15000\n"], before)
    assert os.sched_getscheduler(0) == os.SCHED_OTHER


def test_threads_follow_the_allocation(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)))
    for cpus, expected in (("3", 3), ("64", 8)):
        monkeypatch.setenv("SLURM_CPUS_PER_TASK", cpus)
        assert tuning.threads() == expected
