"""Start, list and cancel jobs on a machine that has no scheduler.

Every process of a job carries the job's ticket in its environment, and that is how we find it.
So there is no daemon, and no pid file that could come to name a stranger.
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from course.errors import CourseError, log_tail
from course.runs import Run
from course.slurm import commands
from course.slurm.parsing import Entry
from course.slurm.practice import processes
from course.slurm.resources import Resources
from course.units import slurm_seconds

VARIABLE = "COURSE_TICKET"
KEEPER = "course.slurm.keeper"


class Ticket(NamedTuple):
    submitted_at: float  # first, so that tickets sort as a queue
    name: str
    folder: str
    cores: int
    alone: bool  # it is timed, or it uses the GPUs
    limit_s: float


def refusal(what: str) -> CourseError:
    return CourseError(
        f"{what} needs Slurm, and this site has no scheduler. "
        "For a Slurm on this machine, run: course site use practice"
    )


def tickets() -> dict[Ticket, list[psutil.Process]]:
    """This user's jobs that wait or run, with their processes."""
    found: dict[Ticket, list[psutil.Process]] = {}
    for process, text in processes.with_variable(VARIABLE):
        with suppress(ValueError, TypeError):
            found.setdefault(Ticket(*json.loads(text)), []).append(process)
    return found


def _keepers(among: list[psutil.Process]) -> list[psutil.Process]:
    found = []
    for process in among:
        with suppress(psutil.Error):
            found += [process] if KEEPER in process.cmdline() else []
    return found


def start(run: Run, changes: Sequence[str]) -> None:
    """Leave the run to a keeper, whose pid is the job's id. Of `changes`, --time applies."""
    record = run.record()
    asked = Resources(**record["request"]["resources"])
    options = dict(change.split("=", 1) for change in changes)
    ticket = Ticket(
        time.time(),
        record["job_name"],
        str(run.folder),
        asked.ranks * asked.cpus_per_rank,
        asked.alone or asked.device == "gpu",
        slurm_seconds(options.get("--time", "")) or asked.time_s,
    )
    result = subprocess.run(
        [sys.executable, "-P", "-m", KEEPER],
        env=commands.environment() | {VARIABLE: json.dumps(ticket)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        start_new_session=True,  # out of reach of the kernel's interrupt and restart
    )
    if result.returncode:
        raise CourseError(f"The job could not be started.\n{log_tail(result.stderr, 5)}")
    run.update(job_id=result.stdout.split()[-1], submitted_at=time.time(), sent=True)


def entries() -> list[Entry]:
    """What squeue would say."""
    found = []
    for ticket, its in tickets().items():
        facts = (ticket.limit_s, ticket.name, f"{ticket.folder}/job.sh")
        if job_id := Run(Path(ticket.folder)).events().job_id:
            found.append(Entry(job_id, "RUNNING", "", *facts))
        else:
            found += [Entry(str(process.pid), "PENDING", "Cores", *facts) for process in its]
    return found


def cancel(name: str) -> None:
    for ticket, its in tickets().items():
        if ticket.name == name:
            # The keeper ends the rest, and notes why. If it was killed, that falls to us.
            processes.end(_keepers(its))
            processes.end(its)
