"""Run a stopped job's script again, in its own folder, where it finds its checkpoint."""

from course.errors import CourseError
from course.files import locked, runs_dir
from course.slurm import moving, profiles, script, submission
from course.slurm.job import Job
from course.slurm.resources import node_class, resolve
from course.units import slurm_time


def _changes(job: Job, time: str | None) -> list[str]:
    """What sbatch must be told beyond job.sh."""
    site, record = profiles.site(), job._run.record()
    resources = record["request"]["resources"]
    nodes, per_node = resources["nodes"], resources["ranks_per_node"]
    changes: script.Options = {}
    # A job that was submitted by hand may have had another size than its script asks for.
    ranks = job._run.metrics.refresh().header.get("ranks", 0)
    if record["by_hand"] and ranks and ranks % per_node == 0:
        changes["nodes"] = nodes = ranks // per_node
    if time is not None:
        time_s = resolve(site, {"time": time, "device": resources["device"]}, {}).time_s
        changes["time"] = slurm_time(time_s)
        kind = node_class(site, resources["device"])
        changes |= script.placement(kind, time_s, nodes, nodes * per_node)
    return [f"--{name}={value}" for name, value in changes.items() if value]


def resume(job: Job, time: str | None) -> None:
    site, record = profiles.site(), job._run.record()
    if record.get("request", {}).get("kind") not in ("train", "script", "search"):
        raise CourseError(f"{job.name} is not training or a Python script. Submit it again.")
    if record["site"] != site.name:
        raise CourseError(f"{job.name} ran at the site {record['site']}. Resume it there.")
    changes = _changes(job, time)
    if record["cancel_asked"]:
        job.wait(check=False)
    with locked(runs_dir() / ".lock", timeout_s=600):
        if not job._has_failed():
            print(f"Nothing to resume. {job._title()}: {job._status()}.")
            return
        moving.update_paths(job._run)
        submission.make_ready(site)
        changes += job._what_is_left()
        with job._run.reopened(submission.new_tag(job.folder)):
            notices = submission.sbatch(job._run, site, changes)
    submission.announce(job, site, notices)
