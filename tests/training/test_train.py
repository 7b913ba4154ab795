"""The trainer, through real sbatch, srun, MPI and Horovod."""

import io
import json
import re
import zipfile
from contextlib import suppress
from types import SimpleNamespace
from typing import get_args

import h5py
import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import course
from course.inputs.config import Tuning
from course.local.practice import processes
from course.slurm import commands

pytestmark = pytest.mark.slurm

# Batch norm, augmentation, momentum, warm-up and decay all take part. 101 is no multiple of 2 or 4.
SMALL = {"train_examples": 200, "val_examples": 101, "epochs": 2, "local_batch_size": 16}
SMALL |= {"learning_rate": 0.005, "log_every": 2}
# The toy model starts quickly. Each step has four batches, however they are divided among ranks.
TOY = {"train_examples": 128, "log_every": 2}
ROUNDING = 1e-4
WITHOUT_DEPENDENCIES = """
sys.modules.update(dict.fromkeys(["pydantic", "typer", "filelock", "httpx", "ipywidgets"]))
sys.meta_path = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
import course
print("course is", course.__file__, "The user chose", os.environ["KERAS_BACKEND"])
"""


def weights(job):
    """Trained weights only: batch norm's running statistics depend on how batches are grouped."""
    found = {}

    def collect(name, item):
        running = "batch_normalization" in name and name[-1] in "23"
        if isinstance(item, h5py.Dataset) and name.startswith("layers") and not running:
            found[name] = item[()].ravel()

    with zipfile.ZipFile(job.folder / "model.keras") as archive:
        h5py.File(io.BytesIO(archive.read("model.weights.h5"))).visititems(collect)
    return np.concatenate([found[name] for name in sorted(found)])


def fingerprints(job):
    return re.search(r"each rank's weights: ([0-9a-f ]+)", job.output)[1].split()


def header(job):
    return json.loads((job.folder / "metrics.jsonl").read_text().splitlines()[0])


def edit(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def run_edited(job, old, new):
    """Edit a held job's copy of the trainer, and let the job run."""
    edit(job.folder / "code/train.py", old, new)
    commands.run("practice", "scontrol", "release", job.id)
    return job.wait(200)


def assert_ranks_agree(job, ranks):
    assert fingerprints(job) == fingerprints(job)[:1] * ranks, "the ranks differ"


def assert_same_training(job, serial):
    np.testing.assert_allclose(weights(job), weights(serial), atol=ROUNDING, rtol=0)
    np.testing.assert_allclose(job.series("loss"), serial.series("loss"), atol=ROUNDING)


def train(config="fashion_resnet", **settings):
    return course.train(config, **SMALL | settings).wait(300)


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory, until):
    """One job that several tests read, with its peak memory and the addresses of its sockets."""
    seen = SimpleNamespace(peak_bytes=0, addresses=set())

    def measure():
        for process in processes.of_jobs():
            with suppress(psutil.NoSuchProcess):
                seen.peak_bytes = max(seen.peak_bytes, process.memory_info().rss)
                seen.addresses.update(c.laddr.ip for c in process.net_connections() if c.laddr)
        return seen.job.done

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_RUNS", str(tmp_path_factory.mktemp("runs")))
        patch.setenv("COURSE_SITE", "practice")
        seen.job = course.train("fashion_resnet", nodes=2, **SMALL)
        until(measure, 300)
        seen.job.wait()
    return seen


def test_two_ranks_equal_one_process_with_accumulate(two_ranks):
    assert_ranks_agree(two_ranks.job, 2)
    assert_same_training(two_ranks.job, train(accumulate=2))


def test_a_run_reports_its_ranks_and_validates_every_example(two_ranks):
    job = two_ranks.job
    assert job.series("val_examples") == ([6, 12], [101, 101])
    assert [header(job)[name] for name in ("ranks", "hosts", "devices")] == [2, "n1,n2", "CPU"]
    assert header(job)["global_batch_size"] == 32 and "6 steps of 32 images" in job.output
    best = max(job.series("val_accuracy")[1])
    assert f"Best validation accuracy: {best:.2%}" in job.output.splitlines()[-1]


def test_a_rank_needs_under_a_gigabyte_and_stays_on_loopback(two_ranks):
    assert 100e6 < two_ranks.peak_bytes < 1e9
    assert two_ranks.addresses == {"127.0.0.1"}


def test_a_run_that_is_killed_twice_resumes_to_the_same_weights(two_ranks, kill_and_resume):
    job = kill_and_resume("fashion_resnet", while_saving=8, before_saving=12, nodes=2, **SMALL)
    # At the very end of the first epoch, and in the middle of the second.
    assert re.findall(r"Resuming from the checkpoint of step (\d+)", job.output) == ["6", "10"]
    assert fingerprints(job) == fingerprints(two_ranks.job)
    for name in ("loss", "learning_rate", "val_loss"):
        assert job.series(name) == two_ranks.job.series(name)
    assert job.output.splitlines()[-1] == two_ranks.job.output.splitlines()[-1]  # the best epoch

    board = EventAccumulator(str(job.folder / "tensorboard"), {"tensors": 0})
    shown = [(e.step, e.tensor_proto.float_val[0]) for e in board.Reload().Tensors("loss")]
    np.testing.assert_allclose(np.transpose(shown), job.series("loss"), rtol=1e-6)


def train_with_exact_sums(profile, **settings):
    """MPI adds four gradients in another order than `accumulate`, and training magnifies that
    rounding. So edit both to add in float64, where the order does not matter.
    """
    profile(extends="practice", cpu={"sbatch": ["--hold"]})
    job = course.train("fashion_resnet", **SMALL | {"train_examples": 640} | settings)
    steps = job.folder / "code/course/training/steps.py"
    for old, new in (
        ("tf.zeros(w.shape)", "tf.zeros(w.shape, 'float64')"),
        ("tf.zeros([]), tf.zeros([])", "tf.zeros([], 'float64'), tf.zeros([], 'float64')"),
        ("a + b for", "a + tf.cast(b, 'float64') for"),
        ("total / count for total", "tf.cast(total / count, 'float32') for total"),
    ):
        edit(steps, old, new)
    exact = "return tf.cast(hvd.allreduce(tf.cast(tensor, 'float64')), 'float32')  # "
    return run_edited(job, "return hvd.allreduce(tensor, ", exact)


@pytest.mark.parametrize("network", ["1Gbit", pytest.param(None, marks=pytest.mark.long)])
def test_four_ranks_equal_one_process_for_twenty_steps(profile, network, namespaces):
    job = train_with_exact_sums(profile, nodes=4, network=network)
    assert ("sent in buckets" in job.output) == bool(network)
    assert_ranks_agree(job, 4)
    assert_same_training(job, train_with_exact_sums(profile, accumulate=4))
    assert job.series("val_examples") == ([10, 20], [101, 101])


@pytest.mark.long
def test_four_unedited_ranks_equal_one_process_until_the_rounding_grows():
    job = train(nodes=4, train_examples=100)  # two steps
    assert_ranks_agree(job, 4)
    assert_same_training(job, train(accumulate=4, train_examples=100))


@pytest.mark.long
def test_buckets_resume_exactly_on_a_ring(kill_and_resume, monkeypatch, namespaces):
    """A ring adds each part of a message in another order, so messages must never be fused."""
    monkeypatch.setenv("MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM", "ring")
    run = SMALL | {"nodes": 3, "network": "100Mbit", "train_examples": 288}
    unbroken = train(**run)
    job = kill_and_resume("fashion_resnet", while_saving=8, before_saving=12, **run)
    assert "sent in buckets" in job.output and fingerprints(job) == fingerprints(unbroken)
    assert job.series("loss") == unbroken.series("loss")


@pytest.mark.long
@pytest.mark.parametrize("step", ["buckets", "plain", "timed"])
def test_the_other_kinds_of_step_train_the_same_resnet(step, two_ranks):
    job = train(nodes=2, step=step)
    assert_ranks_agree(job, 2)
    assert_same_training(job, two_ranks.job)


@pytest.mark.long
def test_the_compiled_step_equals_one_process_and_resumes_exactly(kill_and_resume):
    job = train(nodes=2, step="compiled")
    assert_ranks_agree(job, 2)
    assert_same_training(job, train(accumulate=2, step="compiled"))
    resumed = kill_and_resume("fashion_resnet", 8, 12, nodes=2, step="compiled", **SMALL)
    assert fingerprints(resumed) == fingerprints(job)


@pytest.mark.long
def test_two_ranks_equal_one_process_with_all_tunings_off():
    off = " ".join(get_args(Tuning))
    job = train(nodes=2, untuned=off)
    assert_ranks_agree(job, 2)
    assert_same_training(job, train(accumulate=2, untuned=off))


@pytest.mark.long
def test_the_small_cnn_learns_in_one_epoch():
    job = course.train("fashion_cnn", nodes=2, epochs=1).wait(300)
    assert job.summary()["best_val_accuracy"] > 0.8
    assert job.series("val_examples")[1] == [10_000]


@pytest.fixture(scope="module")
def toy_alone(tmp_path_factory):
    """The toy model in one process, without our dependencies, for a user who prefers JAX."""
    folder = tmp_path_factory.mktemp("toy")
    (folder / "keras.json").write_text('{"backend": "torch"}')
    setup = f"export KERAS_HOME={folder} KERAS_BACKEND=jax"
    site = {"extends": "practice", "cpu": {"sbatch": ["--hold"], "setup": setup}}
    (folder / "site.yaml").write_text(json.dumps(site))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_RUNS", str(folder / "runs"))
        patch.setenv("COURSE_SITE", str(folder / "site.yaml"))
        job = course.train("hello", accumulate=4, **TOY)
        return run_edited(job, "import course\n", WITHOUT_DEPENDENCIES)


def test_a_run_needs_none_of_our_dependencies_and_ignores_the_users_keras_backend(toy_alone):
    assert f"course is {toy_alone.folder}/code/course/__init__.py" in toy_alone.output
    assert "The user chose jax" in toy_alone.output
    assert toy_alone.summary()["step"] == 4


def test_four_nodes_under_mpirun_with_the_plain_step_equal_one_process(toy_alone, profile):
    profile(extends="practice", cpu={"launcher": "mpirun"})
    job = course.train("hello", nodes=4, step="plain", **TOY).wait(200)
    assert_ranks_agree(job, 4)
    assert_same_training(job, toy_alone)
    assert header(job)["hosts"] == "n1,n2,n3,n4"
    assert not job.series("allreduce_s")[1]


def test_two_ranks_under_horovodrun_with_the_timed_step_equal_one_process(toy_alone, profile):
    profile(extends="practice", cpu={"launcher": "horovodrun"})
    job = course.train("hello", ranks=2, nodes=1, accumulate=2, step="timed", **TOY).wait(200)
    assert_ranks_agree(job, 2)
    assert_same_training(job, toy_alone)
    parts = [job.series(f"{p}_s")[1] for p in ("data_wait", "compute", "allreduce", "update")]
    assert all(parts) and np.all(np.sum(parts, axis=0) <= job.series("step_time_s")[1])


def test_two_ranks_with_the_compiled_step_equal_one_process(toy_alone):
    job = course.train("hello", nodes=2, accumulate=2, step="compiled", **TOY).wait(200)
    assert_ranks_agree(job, 2)
    assert_same_training(job, toy_alone)


def test_without_the_allreduce_both_comparisons_fail(toy_alone, profile):
    profile(extends="practice", cpu={"sbatch": ["--hold"]})
    job = course.train("hello", nodes=2, accumulate=2, **TOY)
    run_edited(job, "return hvd.allreduce(tensor, ", "return tensor  # ")
    with pytest.raises(AssertionError, match="the ranks differ"):
        assert_ranks_agree(job, 2)
    with pytest.raises(AssertionError, match="Not equal"):
        assert_same_training(job, toy_alone)


def test_tasks_that_do_not_form_one_world_fail(profile):
    # Each task is cut off from Slurm's PMI, as Open MPI 5 is under a plain srun.
    profile(extends="practice", cpu={"launcher_options": ["--mpi=none"]})
    with pytest.raises(course.JobFailed, match="Slurm has 2 tasks, Horovod 1"):
        course.train("hello", nodes=2).wait(200)


@pytest.mark.long
def test_a_gpu_that_tensorflow_cannot_see_fails(profile):
    profile(extends="practice", cpu={"setup": "export SLURM_GPUS_ON_NODE=1 COURSE_GPUS=1"})
    with pytest.raises(course.JobFailed, match="TensorFlow sees none"):
        course.train("hello").wait(200)


def test_divergence_ends_the_job():
    with pytest.raises(course.JobFailed, match="(?s)diverged.*learning_rate"):
        course.train("hello", nodes=2, learning_rate=1e38).wait(200)


@pytest.mark.long
def test_resnet_50_takes_steps_on_synthetic_data():
    tiny = {"image_size": 32, "local_batch_size": 2, "train_examples": 4, "learning_rate": 1e-4}
    assert course.train("resnet50_synthetic", **tiny).wait(300).summary()["step"] == 2


@pytest.mark.long
def test_the_resnet_config_passes_92_percent():
    assert course.train("fashion_resnet", nodes=2).wait(1800).summary()["best_val_accuracy"] > 0.92
