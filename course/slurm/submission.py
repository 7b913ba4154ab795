"""Hand a request to sbatch, exactly once."""

import hashlib
import json
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from course import runs
from course.errors import CourseError, log_tail
from course.files import locked, require_room, runs_dir, shown, writing
from course.runs import Run
from course.slurm import claims, commands, diagnosis, parsing, state, workstation
from course.slurm.job import Job
from course.slurm.practice import cluster, places
from course.slurm.site import Site
from course.units import counted

# After these, the controller may have taken the job all the same.
_UNCERTAIN = (commands.TIMED_OUT, "Zero Bytes were transmitted", "receive failure")
_NOT_FOR_LOGIN_NODES = "This runs right here, though there is a Slurm. On a login node, cancel it."


@dataclass
class Request:
    name: str
    site: Site
    render: Callable[[Path], str]  # job.sh, given the run's folder
    files: dict[str, bytes]
    details: dict[str, Any]
    notices: Sequence[str] = ()
    job_name: str | None = None  # a user's batch script keeps its own. Others are named by the tag
    log_name: str = "slurm.out"

    def fingerprint(self) -> str:
        """The same for two requests only if they would run the same."""
        files = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        everything = [self.name, self.site.name, self.render(Path("/run")), files, self.details]
        return hashlib.sha256(json.dumps(everything, sort_keys=True).encode()).hexdigest()[:16]


def earlier_runs(request: Request) -> Iterator[Run]:
    """The runs of this very request, newest first."""
    fingerprint = request.fingerprint()
    for run, record in reversed(runs.all_runs()):
        if record.get("fingerprint") == fingerprint and not (record["by_hand"] or run.original()):
            yield run


def settle(job: Job) -> None:
    """If the last try was killed while sbatch ran, find out whether Slurm got the job.

    The caller holds the runs' lock, so no other try is under way.
    """
    record = job._run.record()
    if record.get("sent", True) or record["job_id"] or record["outcome"]:
        return
    sure_at = min(record["submitted_at"], time.time()) + state.SUBMIT_GRACE_S
    left_s = max(0, sure_at - time.time())
    print(f"The last try was cut short. Looking for its job, for up to {left_s:.0f} s.", flush=True)
    job._queue.look(fresh=True)
    while job.state == "UNKNOWN" and time.time() <= sure_at:
        time.sleep(0.25)
    if job.state == "UNKNOWN":
        job._queue.look(fresh=True)


def _earlier_job(request: Request) -> Job | None:
    for run in earlier_runs(request):
        settle(job := Job(run, request.site))
        if job.state == "COMPLETED" or not (job.done or _cancelled(run)):
            return job
    return None


def _cancelled(run: Run) -> bool:
    return bool(run.record()["cancel_asked"])


def _check_job_limit(site: Site) -> None:
    if not site.limits.jobs:
        return
    active = [run.folder.name for run, _ in runs.all_runs() if Job(run, site)._counts_at(site)]
    if len(active) >= site.limits.jobs:
        raise CourseError(
            f"The site {site.name} allows you {counted(site.limits.jobs, 'job')} at a time. "
            f"Wait for, or cancel, one of: {', '.join(active)}."
        )


def _refusal(said: str) -> CourseError:
    found = diagnosis.first_match(diagnosis.REFUSALS, said)
    why = f": {found[0].what}. {found[0].fix}" if found else "."
    return CourseError(f"Slurm refused the job{why}\n{log_tail(said, 5)}")


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name, flags=re.ASCII):
        raise CourseError(
            f"{name[:100]!r} cannot name a run. Use up to 80 of A-Z, a-z, 0-9, _, . and -, "
            "starting with a letter or digit."
        )


def new_tag(folder: Path) -> str:
    """What tells this job from any other, since Slurm's ids are reused."""
    return f"{folder.name}.{secrets.token_hex(3)}"


def make_ready(site: Site) -> None:
    _check_job_limit(site)
    if site.scheduler == "practice":
        require_room(places.state_dir())  # where Slurm keeps each job's script
        cluster.start()
        for notice in cluster.out_of_service():
            print(notice)


def _tagged_script(run: Run) -> list[str]:
    """The words for sbatch that name job.sh, and give the tag to both squeue and the job."""
    record, script = run.record(), run.folder / "job.sh"
    if (tag := record.get("tag", record["job_name"])) == record["job_name"]:
        return [f"--job-name={tag}", str(script)]
    # The job's name and comment are the user's. But squeue also shows the script's path.
    link = script.with_name(state.link_name(tag))
    with writing(link):
        link.symlink_to(script.name)
    return [str(link), f"--course-tag={tag}"]


def sbatch(
    run: Run, site: Site, changes: Sequence[str] = (), log_name: str = "slurm.out"
) -> list[str]:
    """Submit the run's script. Returns what the user should be told."""
    claims.claim(run.folder, site.scheduler)
    if site.scheduler == "none":
        workstation.start(run, changes)
        return [_NOT_FOR_LOGIN_NODES] if commands.find("slurm", "sbatch") else []
    log = f"{str(run.folder).replace('%', '%%')}/{log_name}"
    # A script's own --error may name a folder that does not exist.
    options = ["--parsable", f"--output={log}", f"--error={log}", *changes]
    result = commands.run(site.scheduler, "sbatch", *options, *_tagged_script(run))
    found = parsing.submitted(result.stdout) if result.returncode == 0 else None
    if result.returncode and not any(sign in result.stderr for sign in _UNCERTAIN):
        raise _refusal(result.stderr or result.stdout)
    job_id, cluster_name = found or (None, None)
    run.update(job_id=job_id, cluster=cluster_name, submitted_at=time.time(), sent=True)
    if cluster_name:
        claims.claim(run.folder, site.scheduler, cluster_name)
    notices = result.stderr.splitlines()
    if not found:
        notices.append("sbatch gave no job id, so the job is looked up by name, not sent again.")
    return notices


def submit(request: Request, again: bool) -> Job:
    site = request.site
    check_name(request.name)
    if site.scheduler == "slurm" and not commands.find("slurm", "sbatch"):
        raise CourseError(
            f"The site {site.name} needs sbatch, which is not on PATH here. "
            "Load Slurm's module, or run Jupyter on a login node."
        )
    with locked(runs_dir() / ".lock", timeout_s=600):
        if not again and (job := _earlier_job(request)):
            print(f"Already submitted, so not sent again. {job._title()}: {job._status()}.")
            return job
        request.render(runs_dir() / request.name)  # refuse a bad path before making anything
        make_ready(site)
        folder = runs.new_folder(request.name, claims.in_use)
        tag = new_tag(folder)
        try:
            run = runs.create(
                folder,
                request.files | {"job.sh": request.render(folder).encode()},
                name=folder.name,
                request=request.details,
                fingerprint=request.fingerprint(),
                site=site.name,
                scheduler=site.scheduler,
                job_name=request.job_name or tag,
                tag=tag,
            )
            notices = sbatch(run, site, log_name=request.log_name)
        except CourseError:
            shutil.rmtree(folder)  # it holds only copies
            claims.release(folder)
            raise

    job = Job(run, site)
    announce(job, site, [*request.notices, *notices])
    return job


def announce(job: Job, site: Site, notices: list[str]) -> None:
    if job.id is None:
        job._queue.look(fresh=True)
        job._state()
    for name, value in sorted(commands.environment().items()):
        if name.startswith("SBATCH_"):
            notices.append(f"{name}={value} is in your environment, and overrides job.sh.")
    sent = f"Submitted job {job.id}" if job.id else "Sent the job, unconfirmed,"
    print(*notices, f"{sent} to {site.name}. Its folder: {shown(job.folder)}", sep="\n")
