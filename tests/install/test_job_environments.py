"""The trainer, through Slurm, in Pythons that are not the notebook's and lack this package.

The tests keep what they build in the cache's test-environments/. No test has a GPU.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import course
from course.files import cache_dir
from course.install import apptainer

ROOT = Path(__file__).resolve().parents[2]
SMALL = {"train_examples": 256, "val_examples": 64, "epochs": 2, "local_batch_size": 16}
SMALL |= {"learning_rate": 0.005, "log_every": 2, "nodes": 2}
ISOLATED = ["unset PYTHONPATH", "export PYTHONNOUSERSITE=1"]
DESCRIBE = """
import ctypes, json
import horovod.tensorflow as hvd
import tensorflow as tf
hvd.init()
total = hvd.allreduce(tf.ones(4_000_000), op=hvd.Sum)  # MPI sends a large message another way
# The check that TensorFlow makes before it uses a GPU, which itself needs none. 1 is its "OK".
status = ctypes.c_size_t()
tsl = ctypes.CDLL(f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")
tsl._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.byref(status))
loaded = {line.split()[-1] for line in open("/proc/self/maps")}
facts = {name: [p for p in loaded if f"/lib{name}.so" in p] for name in ("mpi", "nccl")}
facts |= {"ranks": float(total[-1]), "cuda": status.value == 1, "built": hvd.nccl_built()}
if hvd.rank() == 0:
    print("facts", json.dumps(facts))
"""


def long_job(test):
    return pytest.mark.long(pytest.mark.slurm(test))


def cached(name):
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    return (cache_dir() / "test-environments").resolve() / name


def from_conda(name, *packages):
    if not ((prefix := cached(name)) / "ready").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
        subprocess.run(["micromamba", "create", *options, "-p", prefix, *packages], check=True)
        (prefix / "ready").touch()
    return prefix


def build(*arguments, **env):
    # Without the course's own environment, whose MPI and compiler would be mistaken for a site's.
    env = os.environ | {"PATH": f"{Path(shutil.which('micromamba') or '/').parent}:/usr/bin"} | env
    return subprocess.run([ROOT / "gpu/build", *arguments], env=env, capture_output=True, text=True)


def assert_ready_for_gpus(libraries):
    """All that can be checked without one. MPI and NCCL must be those under `libraries`."""
    Path("describe.py").write_text(DESCRIBE)
    said = course.submit("describe.py", nodes=2).wait(300).output
    assert "UCX  ERROR" not in said
    found = json.loads(re.search(r"facts (.*)", said)[1])
    assert (found["cuda"], bool(found["built"]), found["ranks"]) == (True, True, 2)
    assert [Path(p).is_relative_to(libraries) for p in found["mpi"] + found["nccl"]] == [True, True]


def learnt_weights(job):
    first, second = re.search(r"each rank's weights: ([0-9a-f ]+)", job.output)[1].split()
    assert first == second
    losses = job.series("loss")[1]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
    assert (job.folder / "model.keras").exists()
    return first


def train(config="fashion_cnn", **settings):
    job = course.train(config, **SMALL | settings).wait(300)
    learnt_weights(job)
    return job


@pytest.fixture
def old_module(profile):
    prefix = from_conda("old", "python=3.9", "horovod=0.28.1=*mpich*", "tensorflow=2.15.*=cpu*")
    assert subprocess.call([prefix / "bin/python", "-Ic", "import course"]) == 1
    profile(extends="practice", cpu={"setup": [*ISOLATED, f"export PATH={prefix}/bin:$PATH"]})


@pytest.mark.slurm
def test_on_python_3_9_and_tensorflow_2_15_a_run_resumes_exactly(old_module):
    # It leaves a checkpoint from its last epoch, from which the same script then goes on.
    job = train("fashion_resnet", optimizer="adam", log_every=3, checkpoint_every="0.001s")
    header = json.loads((job.folder / "metrics.jsonl").read_text().splitlines()[0])
    assert header["python"].startswith("3.9.") and header["tensorflow"].startswith("2.15.")
    board = EventAccumulator(str(job.folder / "tensorboard"), {"tensors": 0})
    assert [event.step for event in board.Reload().Tensors("loss")] == job.series("loss")[0]
    assert_resumes_to_the_same_weights(job)


def assert_resumes_to_the_same_weights(job):
    Path("again").mkdir()
    for name in ("config.json", "checkpoints"):
        subprocess.run(["cp", "-r", job.folder / name, "again"], check=True)
    said = course.submit(
        job.folder / "code/train.py", [Path("again/config.json").resolve()], nodes=2
    )
    said = said.wait(300).output
    assert "Resuming from" in said and f"weights: {learnt_weights(job)}" in said


@long_job
@pytest.mark.parametrize(
    "settings",
    [
        {"step": "plain", "precision": "mixed_float16", "optimizer": "adam"},  # as on a GPU
        {"step": "compiled", "precision": "mixed_float16", "optimizer": "adam"},
        {"step": "buckets"},
        {"step": "timed", "accumulate": 2, "compression": "fp16", "optimizer": "nesterov"},
    ],
)
def test_the_other_steps_on_tensorflow_2_15(old_module, settings):
    assert_resumes_to_the_same_weights(train(**settings, checkpoint_every="0.001s"))


@long_job
def test_the_gpu_environment_on_cpus(profile):
    done = build(prefix := cached("gpu"))
    assert done.returncode == 0, done.stderr
    assert f"python: {prefix}/bin/python" in done.stdout
    profile(extends="practice", cpu={"python": f"{prefix}/bin/python", "setup": ISOLATED})
    assert_ready_for_gpus(prefix)
    train(step="plain")


def small_debian(folder):
    """A base for the recipe that needs no container registry."""
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", folder], check=True)
    shutil.copy(shutil.which("micromamba"), folder / "usr/local/bin")
    for name in ("etc/ssl/certs/ca-certificates.crt", "etc/pip.conf"):  # to reach the mirrors
        if Path("/", name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path("/", name), folder / name)
    return folder


@long_job
@pytest.mark.skipif(
    os.getuid() or not shutil.which("debootstrap"), reason="needs root, debootstrap"
)
def test_the_apptainer_recipe_on_cpus(profile, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"])  # so that it is restored
    apptainer.add_to_path()
    if not (image := cached("gpu.sif")).exists():
        base = [
            "--build-arg=BOOTSTRAP=localimage",
            f"--build-arg=BASE={small_debian(tmp_path / 'base')}",
        ]
        command = ["apptainer", "build", *base, "--mksquashfs-args=-noD -noF", image]
        subprocess.run([*command, "gpu/apptainer.def"], cwd=ROOT, check=True)
    profile(extends="practice", cpu={"container": {"image": str(image)}, "setup": ISOLATED})
    assert_ready_for_gpus("/opt/gpu")
    train()


@long_job
def test_the_gpu_environment_on_a_sites_open_mpi_and_nccl(profile):
    site = from_conda("modules", "openmpi=5", "nccl", "cuda-version=12.9")
    path = f"{site}/bin:{Path(shutil.which('micromamba')).parent}:/usr/bin"
    done = build(prefix := cached("gpu-site"), "--site-mpi", PATH=path, HOROVOD_NCCL_HOME=str(site))
    assert done.returncode == 0, done.stderr
    setup = [*ISOLATED, f"export PATH={site}/bin:$PATH"]
    setup += ["export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"]
    kind = {"python": f"{prefix}/bin/python", "setup": setup}

    options = ["--bind-to none", "--mca btl_tcp_if_include lo"]  # the nodes are one machine
    profile(extends="practice", cpu=kind | {"launcher": "mpirun", "launcher_options": options})
    assert_ready_for_gpus(site)
    train()

    profile(extends="practice", cpu=kind)  # Open MPI 5 cannot speak to srun's PMI-2
    with pytest.raises(course.JobFailed, match="did not form one world"):
        course.train("hello", nodes=2).wait(300)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Usage"),
        (["--site-mpi"], "Usage"),
        (["new", "--mpi"], "Usage"),
        (["a b"], "spaces"),
        (["mine"], "holds something else"),
        (["new", "--site-mpi"], "Load the site's MPI"),
    ],
)
def test_the_gpu_build_refuses_before_it_changes_anything(arguments, advice):
    Path("mine").mkdir()
    done = build(*arguments, CXX="no-such-compiler")
    assert done.returncode == 2 and advice in done.stderr
    assert list(Path().rglob("*")) == [Path("mine")]


def test_the_gpu_build_refuses_a_folder_that_holds_no_nccl(tmp_path):
    done = build("new", HOROVOD_NCCL_HOME=str(tmp_path))
    assert done.returncode == 2 and "no include/nccl.h" in done.stderr
    assert not Path("new").exists()
