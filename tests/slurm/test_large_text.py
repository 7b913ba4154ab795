"""Huge logs and scripts neither hang a command nor fill the memory."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import course
from course.slurm.requests import submit_text

pytestmark = pytest.mark.slurm

GIGABYTE = 2**30
# Reports its own peak, which unlike getrusage's does not start from that of its parent.
COMMAND = """import atexit, re, sys
from course.cli import main
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", status())[1], file=sys.stderr))
main()
"""


def command(*words):
    """Its exit code, if it ends within a time that only a hang would reach, and stays small."""
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, *words],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        timeout=90,
    )
    assert 1024 * int(done.stderr.split()[-1]) < GIGABYTE / 3
    return done.returncode


def test_logs():
    lines = {
        "bar": "\rmean_absolute_error: 0.43" * 200_000,
        "one_line": "srun: error: execve() Extension : 1: $'" * 200_000,
        "many_lines": "".join(f"{n}\n" for n in range(1_000_000)),
    }
    jobs = []
    for name, text in lines.items():
        Path(name).write_text(text)
        jobs += [submit_text(f"cat {name}; exit {code}", name) for code in (0, 1)]
    assert [command("wait", job.name) for job in jobs] == [0, 1] * 3
    os.truncate(jobs[0].folder / "slurm.out", GIGABYTE)
    assert command("jobs") == command("logs", "bar") == 0


def test_scripts():
    Path("installer.sh").touch()
    os.truncate("installer.sh", GIGABYTE)
    Path("word.sh").write_text(f"#SBATCH --hold\necho {'a' * 990_000} installer.sh\n")
    Path("directive.sh").write_text(f"#SBATCH --comment={'a' * 990_000}\ntrue\n")
    assert (command("submit", "word.sh"), command("submit", "directive.sh")) == (0, 2)
    first = course.submit("word.sh")
    os.truncate("installer.sh", GIGABYTE + 1)
    assert first.name == "word" != course.submit("word.sh").name
