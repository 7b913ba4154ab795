"""What the cores do during a step, sampled by Linux's `perf`: ./run python -m benchmarks.native

It needs perf, and the right to sample every process (root, or kernel.perf_event_paranoid=0).
"""

import io
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, redirect_stdout, suppress
from statistics import median
from typing import Any

import psutil

from benchmarks import field, rivals
from benchmarks.turns import Runner
from course.files import runs_dir
from tools.sandbox import sandbox

PARTS = (
    "The threads that compute",
    "Linux's kernel, in the threads that compute",
    "The threads that communicate",
    "Linux's kernel, in the threads that communicate",
    "Other processes",
)
TURNS, TURN_S, SAMPLES_PER_S = 7, 2, 400
Profile = dict[str, float]


def _communicates(name: str, pid: int, thread: int) -> bool:
    """TensorFlow names its threads. Horovod's keeps Python's name, and UCX's is called async."""
    return thread != pid and (name in ("python", "async") or "gloo" in name)


def _samples(runner: Runner, report: str) -> Counter[str]:
    counts, ranks = Counter[str](), {rank.pid for rank in runner.ranks}
    for name, pid, thread, mode in re.findall(r"(\S+) +(\d+)/(\d+) +([KU])", report):
        if int(pid) in ranks:
            counts[PARTS[2 * _communicates(name, int(pid), int(thread)) + (mode == "K")]] += 1
        elif int(pid):  # 0 is the idle task
            counts[PARTS[4]] += 1
    return counts


def _sleeps(runner: Runner) -> int:
    total = 0
    for thread in (thread for rank in runner.ranks for thread in rank.threads()):
        with suppress(psutil.NoSuchProcess):
            total += psutil.Process(thread.id).num_ctx_switches().voluntary
    return total


def _turn(runner: Runner) -> Profile:
    """Milliseconds of one core, for one step."""
    data, cores = runs_dir() / "perf.data", ",".join(map(str, os.sched_getaffinity(0)))
    record = f"perf record -qBN --synth=task -e cpu-clock -F {SAMPLES_PER_S} -C {cores} -o".split()
    before, began = _sleeps(runner), time.monotonic()
    with subprocess.Popen([*record, data, "sleep", str(TURN_S)]):
        step_ms = 1000 / runner.turn()
        steps = 1000 * (time.monotonic() - began) / step_ms
    script = ["perf", "script", "-i", str(data), "-F", "comm,pid,tid,misc"]
    counts = _samples(runner, subprocess.check_output(script, text=True))
    found = {part: step_ms * counts[part] / (2 * SAMPLES_PER_S * TURN_S) for part in PARTS}
    found |= {"Idle": step_ms - sum(found.values()), "The whole step": step_ms}
    return found | {"Times that a rank's threads sleep": (_sleeps(runner) - before) / 2 / steps}


def table(model: str, columns: dict[str, tuple[str, dict[str, Any]]]) -> str:
    """The jobs take turns, as in `./run bench`."""
    with ExitStack() as stack, redirect_stdout(io.StringIO()):
        longer_s = TURN_S + 0.5  # perf needs a moment to start
        jobs = [field.contender(name, model, longer_s, **more) for name, more in columns.values()]
        runners = [stack.enter_context(job) for job in jobs]
        rounds = [[_turn(runner) for runner in runners] for _ in range(TURNS)]
    lines = [f"| {model} (ms) | {' | '.join(columns)} |"]
    for row in rounds[0][0]:
        cells = [f"{median(each[row] for each in job):.1f}" for job in zip(*rounds, strict=True)]
        lines.append(f"| {row} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    if not shutil.which("perf"):
        sys.exit("This needs Linux's perf. On Debian, install the package linux-perf.")
    with sandbox():
        field.use_two_cores()
        with redirect_stdout(io.StringIO()):
            network, note = rivals.link("resnet")
        on_link = {
            "No communication": ("silent", {}),
            "`fast`": ("trainer", {"network": network, "step": "fast"}),
            "`buckets`": ("trainer", {"network": network}),
            "DDP": ("ddp", {"network": network, "arguments": ["0.02"]}),
        }
        print(f"The link is {note}.\n{table('resnet', on_link)}", flush=True)
        no_link = {
            "No communication": ("silent", {}),
            "Without `wakeups`": ("trainer", {"untuned": "wakeups"}),
            "The trainer": ("trainer", {}),
        }
        print(table("cnn", no_link))


if __name__ == "__main__":
    main()
