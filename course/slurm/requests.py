"""The three things that can be submitted: the trainer, a Python script, and a batch script."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from course import spelling
from course.config import Config, load_config
from course.errors import CourseError
from course.files import StrPath, read_text
from course.install import datasets
from course.settings import Schema, validated
from course.slurm import profiles, python_script, script, snapshot
from course.slurm.job import Job
from course.slurm.raw_script import RawScript
from course.slurm.resources import Resources, highest_cost, resolve
from course.slurm.site import Site
from course.slurm.submission import Request
from course.slurm.submission import submit as submit_request


class _Repeat(Schema):
    repeat: int


def details(kind: str, repeat: int, **more: object) -> dict[str, Any]:
    """What run.json records of a request, and what tells it from others with the same files."""
    repeat = validated(_Repeat, {"repeat": repeat}, "The job").repeat  # NumPy's are not JSON
    return {"kind": kind, **more, "repeat": repeat}


def stem(source: StrPath) -> str:
    return re.sub(r"[^\w.-]+", "_", Path(source).stem, flags=re.ASCII).strip("._-")[:60] or "run"


def _run_name(source: StrPath, resources: Resources) -> str:
    sharing = f"-{resources.ranks}r" if resources.ranks_per_node > 1 else ""
    return f"{stem(source)}-{resources.nodes}n{sharing}"


def cost_notice(site: Site, resources: Resources) -> list[str]:
    cost = highest_cost(site, resources)
    return [f"This job costs {cost} at most."] if cost else []


def with_data(config: Config, site: Site) -> Config:
    """Have the data in place before any rank starts."""
    if config.dataset == "synthetic":
        return config.model_copy(update={"data_path": None})
    given = Path(config.data_path).expanduser().resolve() if config.data_path else None
    if config.dataset != "tfrecords":
        folder = datasets.fetch(config.dataset, given or profiles.data_dir(site))
    elif given and any(given.glob("train*-*")):
        folder = given
    else:
        raise CourseError(f"There are no shards called train-* in {given}. Check data_path.")
    return config.model_copy(update={"data_path": str(folder)})


@spelling.checks_keywords(*Config.model_fields)
def train(
    config: StrPath,
    *,
    nodes: int | None = None,
    ranks: int | None = None,
    device: str | None = None,
    cpus_per_rank: int | None = None,
    memory: str | None = None,
    time: str | None = None,
    name: str | None = None,
    again: bool = False,
    repeat: int = 0,
    alone: bool = False,
    **settings: Any,
) -> Job:
    """Submit the trainer with a shipped config or a YAML file. Other keywords override it.

    Give `nodes`, `ranks` or both. `device` is "cpu" or "gpu". `memory` ("2G") is for each rank,
    and `time` ("10min") is the job's limit.

    The same request returns the same job, unless that one failed. For another run of it, give
    another `repeat` number, which is as safe to re-run, or `again=True`, which always submits.

    `alone=True` is for timing. On the practice cluster, no other job runs beside this one.
    """
    site = profiles.site()
    checked, suggested = load_config(config, settings)
    asked = {"nodes": nodes, "ranks": ranks, "device": device, "cpus_per_rank": cpus_per_rank}
    resources = resolve(site, asked | {"memory": memory, "time": time}, suggested, alone)
    checked = with_data(checked, site)
    reads = [checked.data_path] if checked.data_path else []
    command = "code/train.py config.json"
    extras = script.checkpointing(resources, ".", checked.requeue)
    extras.untuned = checked.untuned
    request = Request(
        str(name or _run_name(config, resources)),
        site,
        lambda run: script.render(site, resources, run, command, run, reads, extras),
        snapshot.trainer() | {"config.json": f"{checked.model_dump_json(indent=2)}\n".encode()},
        details("train", repeat, resources=asdict(resources)),
        cost_notice(site, resources),
    )
    return submit_request(request, again)


def _script_at(path: StrPath) -> Path:
    """bash would try to run whatever is not called .py, so refuse what is plainly not for it."""
    source = Path(os.path.expanduser(path))
    if not os.path.isfile(source) or source.suffix.lower() == ".ipynb":
        fix = "" if os.path.isfile(source) else spelling.saved_as(source)
        raise CourseError(
            f"{source} is not a script. {fix or 'Give the path of a .py or .sh file.'}"
        )
    if re.search(r"\.ya?ml(\.txt)?$", source.name.lower()):
        raise CourseError(f"{source} is a config. Give it to train, not to submit.")
    if source.name.lower().endswith((".py.txt", ".py.rtf")):
        raise CourseError(f"{source} would be taken for a batch script. Save it as {source.stem}.")
    return source


def _unread_directives(source: Path) -> list[str]:
    """sbatch would obey them, but a Python script is run on every rank and gets our job.sh."""
    with source.open("rb") as file:
        found = b"\n#SBATCH" in b"\n" + file.read(snapshot.MAX_SCRIPT_BYTES)
    advice = "Give nodes, ranks and time when you submit it."
    return [f"The #SBATCH lines of a .py file are not read. {advice}"] if found else []


@spelling.checks_keywords()
def submit(
    path: StrPath,
    args: Sequence[object] | str = (),
    *,
    nodes: int | None = None,
    ranks: int | None = None,
    device: str | None = None,
    cpus_per_rank: int | None = None,
    memory: str | None = None,
    time: str | None = None,
    name: str | None = None,
    again: bool = False,
    repeat: int = 0,
    alone: bool = False,
) -> Job:
    """Run a Python script on every rank, in the current folder. The keywords are those of `train`.

    The job runs a copy of the script, and of the modules beside it that it imports.
    A file that does not end in .py is taken as a batch script, which asks for its own resources.
    """
    source = _script_at(path)
    asked: dict[str, Any] = {"nodes": nodes, "ranks": ranks, "device": device}
    asked |= {"cpus_per_rank": cpus_per_rank, "memory": memory, "time": time}
    if source.suffix.lower() != ".py":
        if alone or any(value is not None for value in asked.values()):
            raise CourseError(f"{source} is a batch script. Put its resources in #SBATCH lines.")
        text = read_text(source, snapshot.MAX_SCRIPT_BYTES)
        words = python_script.words(args)
        # sbatch names a job after its file. An #SBATCH line cannot hold every file name.
        plain = source.name.isprintable() and "\\" not in source.name
        raw = RawScript(text, profiles.site(), str(source), source.name if plain else "job", words)
        return _submit_raw(raw, str(name or stem(source)), again, repeat)

    site = profiles.site()
    resources = resolve(site, asked, {}, alone)
    python_script.check(source)
    command = f'"$COURSE_RUN"/code/{shlex.join([source.name, *python_script.words(args)])}'
    here = Path.cwd()
    request = Request(
        str(name or _run_name(source, resources)),
        site,
        lambda run: script.render(site, resources, run, command, here, [str(here)]),
        snapshot.job_side() | snapshot.script_and_neighbours(source),
        details("script", repeat, resources=asdict(resources)),
        [*_unread_directives(source), *cost_notice(site, resources)],
    )
    return submit_request(request, again)


def submit_text(
    text: str, name: str, again: bool = False, repeat: int = 0, source: str = "The batch script"
) -> Job:
    return _submit_raw(RawScript(text, profiles.site(), source, name), name, again, repeat)


def _submit_raw(raw: RawScript, name: str, again: bool, repeat: int) -> Job:
    programs = snapshot.named_programs("\n".join([raw.text, *raw.args]))
    facts = details("batch", repeat, folder=str(Path.cwd()), programs=programs)
    files = snapshot.batch_script(raw.text)
    request = Request(name, raw.site, raw.render, files, facts, raw.notices())
    request.job_name, request.log_name = raw.job_name, raw.log_name
    return submit_request(request, again)
