"""Settings that make training fast. Each tuning is explained where it is set.

That is here, or in batch_norm.py, buckets.py and polling.py. None of them changes the arithmetic,
beyond rounding. `untuned`, in a site's profile or in a config, turns them off by name.
"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from course.training import polling


def is_on(name: str) -> bool:
    return name not in os.environ.get("COURSE_UNTUNED", "").split(",")


def on_cpu() -> bool:
    import tensorflow as tf

    return not tf.config.list_physical_devices("GPU")


def choose_kernels() -> None:
    """onednn: TensorFlow has fast convolutions for CPUs, but uses them only on some processors."""
    name = "TF_ENABLE_ONEDNN_OPTS"  # TensorFlow reads this once, when it is imported
    # `untuned` overrides the variable, because a job inherits it from the notebook that submits.
    os.environ[name] = os.environ.get(name, "1") if is_on("onednn") else "0"


@contextmanager
def importing() -> Iterator[None]:
    """imports: pause the garbage collector, which would scan the new modules again and again."""
    if is_on("imports"):
        gc.disable()
    yield  # a failed import ends the trainer, so there is nothing to restore
    if is_on("imports"):
        gc.freeze()  # later collections skip the objects that exist now
        gc.enable()


def threads() -> int:
    """threads: this rank's share of the cores. By default, every rank would use the whole node."""
    usable = len(os.sched_getaffinity(0))
    share = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("TF_NUM_INTRAOP_THREADS")
    return min(usable, int(share or 0) or usable) if is_on("threads") else usable


def sends_flat() -> bool:
    """flat: pack the gradients into one message, or a few. See buckets.py.

    On a GPU, Horovod's own tensor fusion does the packing.
    """
    return is_on("flat") and on_cpu()


def spans_nodes() -> bool:
    """Whether messages cross a network. The practice cluster's nodes are one machine."""
    if links := os.environ.get("COURSE_LINKS"):  # two namespaces, and then one for each link
        return len(links.split()) > 3
    one_machine = "COURSE_SHARED_CORES" in os.environ
    return int(os.environ.get("SLURM_JOB_NUM_NODES") or 1) > 1 and not one_machine


def overlaps() -> bool:
    """buckets: send during the backward pass. Within a node there is nothing to hide, because the
    cores that compute would also have to copy the messages.
    """
    return is_on("buckets") and spans_nodes()


@contextmanager
def tuned(flat: bool = True) -> Iterator[None]:
    """`with course.tuned(): hvd.init()` sets up TensorFlow's threads and Horovod's for speed.

    Give `flat=False` if your step has an allreduce for each tensor.
    """
    import tensorflow as tf

    if is_on("threads"):
        tf.config.threading.set_intra_op_parallelism_threads(threads())
        # Even on one core, it takes a second thread to start an allreduce while the first computes.
        tf.config.threading.set_inter_op_parallelism_threads(2 if overlaps() else min(2, threads()))
    if flat and sends_flat() and not overlaps():
        # Horovod collects tensors for 1 ms, to fuse them. A single message need not wait.
        os.environ.setdefault("HOROVOD_CYCLE_TIME", "0.1")
    if not (is_on("polling") and on_cpu()):
        yield
        return
    # To overlap, Horovod's thread must get the core at once, in the middle of the computing.
    with polling.set_up(nice=0 if overlaps() else 10, short_sleeps=not spans_nodes()):
        yield


def between_steps() -> None:
    """wakeups: for steps that send nothing until their backward pass has ended."""
    if is_on("wakeups"):
        polling.adapt(threads())
