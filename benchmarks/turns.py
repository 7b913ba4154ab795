"""Let jobs take turns on the cores, a second or two each, so that noise affects all equally.

A job that waits for its turn is frozen with SIGSTOP, as Slurm does when it suspends one.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import course
from course.local.practice import processes

LOOK_S = 0.25
STALL_S = 90


class Runner:
    """A job that trains until it is cancelled, and whatever runs beside it."""

    def __init__(self, job: course.Job, turn_s: float = 1) -> None:
        self.job, self.turn_s = job, turn_s
        self.company: list[psutil.Process] = []
        self.longest_gap_s = 0.0
        self._read: dict[Path, int] = {}
        self.first_line = self._lines(seconds=0)[0][0]
        self.ranks = [
            process
            for process, folder in processes.with_variable("COURSE_RUN")
            if folder == str(job.folder) and process.name().startswith("python")
        ]

    def _new_lines(self, path: Path) -> list[dict[str, float]]:
        with path.open("rb") as file:
            file.seek(self._read.get(path, 0))
            *lines, rest = file.read().split(b"\n")
            self._read[path] = file.tell() - len(rest)
        return [row for row in map(json.loads, lines) if "step" in row and "val_loss" not in row]

    def _lines(self, seconds: float) -> list[list[dict[str, float]]]:
        """New lines that span `seconds`. Ranks that send no messages have a file each."""
        found: dict[Path, list[dict[str, float]]] = {}
        deadline = time.monotonic() + STALL_S
        while time.monotonic() < deadline and not self.job.run.events().exit_code:
            time.sleep(LOOK_S)
            for path in self.job.folder.glob("metrics*.jsonl"):
                found.setdefault(path, []).extend(self._new_lines(path))
            spans = [rows[-1]["time"] - rows[0]["time"] if rows else -1 for rows in found.values()]
            if spans and min(spans) >= seconds:
                return list(found.values())
        raise course.JobFailed(f"{self.job.name} stalled or failed.\n{self.job.output[-2000:]}")

    def freeze(self) -> None:
        for process in self.ranks + self.company:
            process.suspend()

    def thaw(self) -> None:
        for process in self.ranks + self.company:
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def turn(self) -> float:
        """Run for one turn. Returns steps a second, from the job's first line in it to its last."""
        for path in self._read:
            self._new_lines(path)
        self.thaw()
        rates = []
        for rows in self._lines(self.turn_s):
            times = [row["time"] for row in rows]
            rates.append((rows[-1]["step"] - rows[0]["step"]) / (times[-1] - times[0]))
            gaps = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]
            self.longest_gap_s = max(self.longest_gap_s, *gaps)
        self.freeze()
        return sum(rates) / len(rates)


@contextmanager
def running(job: course.Job, turn_s: float = 1) -> Iterator[Runner]:
    """Wait for the job's first line, and freeze it."""
    runner = None
    try:
        runner = Runner(job, turn_s)
        runner.freeze()
        yield runner
    finally:
        if runner:
            runner.thaw()
        job.cancel()
        while (job.folder / "events.log").exists() and job.run.events().exit_code is None:
            time.sleep(0.1)
