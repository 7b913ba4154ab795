"""A job: a run folder, and what Slurm says about it."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from course import units
from course.errors import CourseError, JobFailed
from course.files import shown
from course.run_record import DamagedRun
from course.runs import Run
from course.slurm import diagnosis, explanation, state
from course.slurm.queue import Queue
from course.slurm.site import Site

GIVE_UP_AFTER_S = 900  # of no answer from Slurm and no new line from the job
_WORDS = {
    "RUNNING": "running",
    "COMPLETING": "ending",
    "CONFIGURING": "starting",
    "COMPLETED": "completed",
    "TIMEOUT": "out of time",
    "NODE_FAIL": "lost a node",
}


class Job:
    """Get one from `course.train`, `course.submit`, `course.load` or `course.jobs`."""

    def __init__(self, run: Run, site: Site) -> None:
        self._first_record = record = run.record()
        self._run, self._site_name = run, site.name
        self._queue = Queue(record["scheduler"], site.poll_interval, record["cluster"])

    @property
    def folder(self) -> Path:
        return self._run.folder

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def script(self) -> Path:
        return self.folder / "job.sh"

    @property
    def id(self) -> str | None:
        """Slurm's id, or None while Slurm has not confirmed the submission."""
        job_id: str | None = self._run.record()["job_id"]
        return job_id

    def _state(self, stale_s: float = 0) -> state.State:
        """`stale_s` accepts an older answer from Slurm than the site's polling interval does."""
        queue = replace(self._queue, poll_interval=max(self._queue.poll_interval, stale_s))
        return state.current(self._run, queue, self._site_name)

    @property
    def state(self) -> str:
        """Slurm's word for it, such as PENDING, RUNNING, COMPLETED or TIMEOUT; LOST; or UNKNOWN."""
        return self._state().name

    @property
    def done(self) -> bool:
        return self._state().final

    @property
    def output(self) -> str:
        """What the job has printed so far."""
        return self._run.log()

    def series(self, name: str, against: str = "step") -> tuple[list[float], list[float]]:
        """The x and y values logged so far, such as `steps, losses = job.series("loss")`."""
        return self._run.metrics.refresh().series(name, against)

    def summary(self) -> dict[str, Any]:
        """The state, the last loss, the throughput and the best validation accuracy, so far."""
        return {"state": self.state, **self._run.metrics.refresh().summary()}

    def _counts_at(self, site: Site) -> bool:
        """Whether it is one of the jobs that the site's cap counts."""
        record = self._run.record()
        counts = record["site"] == site.name and not record["cancel_asked"]
        return counts and not self.done and not self._run.original()

    def _title(self) -> str:
        return f"Job {self.id or '?'} ({self.name})"

    def _status(self) -> str:
        original = self._run.original()
        copied = f" (this is a copy of {shown(original.folder)})" if original else ""
        return self._state_in_words() + copied

    def _state_in_words(self) -> str:
        now = self._state()
        if now.name == "PENDING":
            events = self._run.events()
            again = "back in the queue, " if events.started_at and not events.is_array else ""
            return self._obstacle() or again + diagnosis.waiting(now.reason)
        if now.name == "UNKNOWN":
            return self._obstacle() or f"state unknown, still trying ({now.reason})"
        if now.name == "COMPLETED" and self._failed_step():
            return "completed, but a step failed"
        words = _WORDS.get(now.name, now.name.lower().replace("_", " "))
        return f"{words} ({explanation.task_names(now)})" if now.failed_tasks else words

    def _obstacle(self) -> str | None:
        """Why waiting would be in vain, if it would."""
        now = self._state()
        if now.reason == state.OTHER_SITE:
            return f"was submitted at the site {self._run.record()['site']}. Follow it from there."
        if now.name == "PENDING" and (
            hit := diagnosis.first_match(diagnosis.NEVER_STARTS, now.reason)
        ):
            return f"cannot start: it {hit[0].what} ({now.reason}). {hit[0].fix}"
        return None

    def _position(self) -> str:
        metrics = self._run.metrics.refresh()
        epoch, total = metrics.last("epoch"), metrics.header.get("epochs")
        if epoch is None or not math.isfinite(epoch) or not total:
            return ""
        return f"epoch {min(int(epoch) + 1, total)} of {total}"

    def __repr__(self) -> str:
        return f"<{self._title()}: {self._status()}>"

    def _failed_step(self) -> str | None:
        return explanation.failed_step(self._run, self._title())

    def _explanation(self) -> str:
        now = self._state()
        if not now.final or now.name == "COMPLETED":
            return (now.final and self._failed_step()) or f"{self._title()}: {self._status()}"
        if now.failed_tasks:
            return explanation.failed_array(self._run, self._title(), now)
        return explanation.failure(self._run, self._title(), now, self._position())

    def explain(self) -> None:
        """Print what the job is waiting for, or why it failed and what to do."""
        print(self._explanation())

    def wait(self, timeout: float | None = None, check: bool = True) -> Self:
        """Wait for the end, for `timeout` seconds at most. Interrupting leaves the job running.

        Raises JobFailed if the job can never start, or if it failed and `check` is true.
        """
        began = heard = dotted = time.monotonic()
        said, rows, started_at = "", 0, time.time()
        try:
            while not (now := self._state()).final:
                moment = time.monotonic()
                obstacle = now.name != "RUNNING" and self._obstacle()
                if obstacle and self._queue.look().asked_at < started_at:
                    self._queue.look(fresh=True)  # the user may have just cleared it
                elif obstacle:
                    raise JobFailed(f"{self._title()} {obstacle}")
                if timeout is not None and moment - began >= timeout:
                    raise TimeoutError(f"{self._title()} has not ended after {timeout:g} s.")
                if now.name != "UNKNOWN" or self._run.metrics.refresh().rows_read > rows:
                    heard, rows = moment, self._run.metrics.rows_read
                elif moment - heard > GIVE_UP_AFTER_S:
                    raise JobFailed(
                        f"No news of {self._title()} for {units.spoken_time(GIVE_UP_AFTER_S)} "
                        f"({now.reason}). It may still be running: wait again when Slurm is back."
                    )
                if (status := self._status()) != said:
                    opening = "... " if said else f"{self._title()}: "
                    print(opening + status, end=" ", flush=True)
                    said = status
                elif moment - dotted > 3:
                    print(".", end="", flush=True)
                    dotted = moment
                time.sleep(0.25)
        finally:
            if said:
                print(f"... {self._status()}" if self.done and self._status() != said else "")
        if check and now.name != "COMPLETED":
            raise JobFailed(self._explanation())
        if now.name == "COMPLETED" and (warning := self._failed_step()):
            print(warning)
        return self

    def _has_failed(self) -> bool:
        return self.done and self.state != "COMPLETED"

    def _what_is_left(self) -> list[str]:
        """Options that tell sbatch which part of the job to run again."""
        return []

    def resume(self, time: str | None = None) -> Self:
        """Continue a job that stopped early, from its checkpoint, with a new `time` limit if given.

        It stays the same run, in the same folder. A job that runs or has completed is left alone.
        """
        from course.slurm.resuming import resume  # which imports this file

        resume(self, time)
        return self

    def cancel(self) -> None:
        """Cancel the job, unless it has ended. Its folder stays."""
        try:
            record, original = self._run.record(), self._run.original()
        except DamagedRun:  # the folder may have been deleted, but we still know the job
            record, original = self._first_record, None
        if record["outcome"]:
            return
        title = f"Job {record['job_id'] or '?'} ({self.name})"
        answer = self._queue.look(fresh=True)
        error = answer.error
        own = state.own_entries(answer.entries, record)
        if any(not entry.final for entry in own):
            if original:
                raise CourseError(
                    f"{self.name} is only a copy, so job {record['job_id']} was not cancelled. "
                    f"To stop that job, cancel the run that it writes to: {shown(original.folder)}"
                )
            error = self._queue.cancel(own[0])
            with suppress(DamagedRun):
                self._run.update(cancel_asked=not error)
        if error:
            raise CourseError(f"{title} was not cancelled: {error}. Try again soon.")
