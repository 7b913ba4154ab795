"""The contenders of `./run bench`. Each gets the same model, batch, data and cores, from Slurm."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.manager import start_new_kernel

import course
from benchmarks.turns import Runner, running
from course.files import runs_dir
from course.inputs.config import load_config
from course.slurm.requests import with_data

SCRIPTS = Path(__file__).parent / "contenders"
# What the rivals' short scripts leave out is off for the trainer too.
SAME: dict[str, Any] = {"epochs": 100, "augment": False, "weight_decay": 0, "val_examples": 2}
SAME |= {"lr_decay": "none", "warmup_epochs": 0, "learning_rate": 0.005}
RGB = {"image_size": 28, "classes": 10, "train_examples": 60_000}  # as shards are read


def use_two_cores() -> None:
    """For this process, the cluster that it starts, and the jobs, whose ranks get a core each."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    setup = ["export COURSE_PIN=1", 'date +%s.%N >"$COURSE_RUN/began"']
    use_profile(setup=setup)


def use_profile(**cpu: Any) -> None:
    runs_dir().mkdir(exist_ok=True)
    profile = runs_dir() / "bench.yaml"
    profile.write_text(json.dumps({"extends": "practice", "cpu": cpu}))
    os.environ["COURSE_SITE"] = str(profile)


def _trainer(model: str, ranks: int = 2, **settings: Any) -> course.Job:
    return course.train(
        f"fashion_{model}", ranks=ranks, time="30min", again=True, **SAME | settings
    )


def script(
    model: str, name: str, *arguments: str, network: str | None = None, **settings: Any
) -> course.Job:
    config = with_data(load_config(f"fashion_{model}", SAME | settings)[0], course.site())
    (path := runs_dir() / "config.json").write_text(config.model_dump_json())
    job: dict[str, Any] = {"ranks": 2, "time": "30min", "again": True, "network": network}
    return course.submit(SCRIPTS / name, [path, *arguments], **job)


def shards(kind: str) -> Path:
    if not (folder := runs_dir() / kind).exists():
        data = with_data(load_config("fashion_cnn", {})[0], course.site()).data_path
        command = [sys.executable, SCRIPTS / "shards.py", str(data), folder, kind]
        subprocess.run(command, check=True, capture_output=True)
    return folder


def submit(name: str, model: str, *arguments: str, **settings: Any) -> course.Job:
    if name in ("trainer", "busy", "dashboard"):
        return _trainer(model, **settings)
    if name == "four ranks":
        return _trainer(model, ranks=4)
    if name == "memory":
        return _trainer(model, dataset="synthetic", **RGB)
    if name in ("raw", "png"):
        return _trainer(model, dataset="tfrecords", data_path=shards(name), **RGB)
    return script(model, f"{name.removeprefix('tuned ')}.py", *arguments, **settings)


@contextmanager
def _side_processes(name: str, job: course.Job) -> Iterator[list[int]]:
    """The processes that run beside the job."""
    if name == "busy":
        with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as process:
            try:
                yield [process.pid]
            finally:
                process.kill()
    elif name == "dashboard":  # in a real kernel, though no browser draws what it sends
        manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
        try:
            code = f"import course; course.watch({job.name!r})"
            reply = client.execute_interactive(code, output_hook=lambda message: None)
            assert reply["content"]["status"] == "ok", reply["content"]
            yield [manager.provisioner.pid]
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
    else:
        yield []


@contextmanager
def contender(
    name: str, model: str, turn_s: float = 1, arguments: Sequence[str] = (), **settings: Any
) -> Iterator[Runner]:
    job = submit(name, model, *arguments, **settings)
    with running(job, turn_s) as runner, _side_processes(name, job) as pids:
        runner.company = [psutil.Process(pid) for pid in pids]
        runner.turn()  # to warm up
        yield runner


def first_step_s(name: str, model: str) -> float:
    """From the start of job.sh to the end of the first step."""
    with running(submit(name, model, log_every=1)) as runner:
        return runner.first_line["time"] - float((runner.job.folder / "began").read_text())
