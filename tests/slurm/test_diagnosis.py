"""Each cause is named with its fix: from a real job where that is cheap, else from its log."""

import subprocess
import sys
from pathlib import Path

import pytest

import course
from course.slurm import diagnosis

PYTHON = sys.executable
HOG = f"""{PYTHON} -c 'import time; held = b"x" * 400_000_000; time.sleep(60)'"""

# The script, a phrase of the cause, and a phrase of the fix.
REAL = {
    "memory": (f"#SBATCH --mem=100M\nsrun {HOG}", "more memory", "--mem"),
    "memory, and the script goes on": (
        f"#SBATCH --mem=100M\nsrun {HOG}\necho done",
        "more memory",
        "--mem",
    ),
    "inherited memory options": (
        "SLURM_MEM_PER_NODE=10 SLURM_MEM_PER_CPU=10 srun true",
        "exclude each other",
        "SLURM_MEM_PER_",
    ),
    "Windows line ends": (
        r"printf 'cd .\r\n\r\n' > $TMPDIR/dos.sh; bash $TMPDIR/dos.sh",
        "Windows line ends",
        "LF",
    ),
    "reservation": (
        "sbatch --reservation=last_year --wrap=true",
        "reservation that does not exist",
        "scontrol show reservation",
    ),
    "too many tasks": ("srun --ntasks=3 true", "more than the job has", "#SBATCH"),
    "too many nodes": ("srun --nodes=3 true", "more than the job has", "#SBATCH"),
    "execve": ("srun ./absent", "could not find a program", "name and path"),
    "command": ("absent", "could not find a program", "name and path"),
    "command in sh": ("#!/bin/sh\nabsent", "could not find a program", "name and path"),
    "not executable": ("touch plain; srun ./plain", "may not run", "chmod +x"),
    "script": (f"{PYTHON} absent.py", "could not find its script", "path"),
    "file": ("cat $TMPDIR/absent", "could not find a file", "$TMPDIR"),
    "import": (f"srun {PYTHON} -c 'import absent'", "Python package", "environment"),
    "module": ("module load absent", "module that does not exist", "module spider"),
    "module, and then the import": (
        f"module load absent\nsrun {PYTHON} -c 'import absent'",
        "module that does not exist",
        "module spider",
    ),
    "no module command": ("#!/bin/sh\nmodule load x", "no `module` command", "#!/bin/bash"),
    "full disk": ("echo x > /dev/full", "disk or your quota is full", "scratch"),
    "labelled exception": (f"srun --label {PYTHON} -c 1/0", "raised an exception", "traceback"),
    "a signal with no trap": ("kill -USR1 $$; sleep 9", "failed (exit code 138)", "log is empty"),
    "nothing said": ("exit 3", "failed (exit code 3)", "log is empty"),
    "nothing known": ("echo oops; exit 3", "failed (exit code 3)", "log should say"),
}


def submitted(script, name="broken"):
    Path(f"{name}.sh").write_text(script)
    return course.submit(f"{name}.sh")


def explained(job, capsys):
    """The explanation without the log's tail, which would hold most phrases by itself."""
    job.wait(timeout=150, check=False)
    capsys.readouterr()
    job.explain()
    lines = capsys.readouterr().out.partition("The log ends:")[0].splitlines()
    return lines[0], lines[-1]


@pytest.mark.slurm
@pytest.mark.parametrize("case", REAL)
def test_a_real_failure_is_named_with_its_fix(case, capsys):
    script, what, fix = REAL[case]
    headline, advice = explained(submitted(script), capsys)
    assert what in headline
    assert fix in advice


@pytest.mark.slurm
@pytest.mark.long
def test_real_time_limits(capsys):
    """Side by side, as each takes over a minute."""
    slow = submitted("#SBATCH --time=1\nsrun sleep 300", "slow")
    crash = f"[ $SLURM_PROCID = 0 ] && exec {PYTHON} -c 1/0; sleep 300"
    hung = submitted(f"#SBATCH --time=1 --ntasks=2\nsrun bash -c '{crash}'", "hung")
    headline, advice = explained(slow, capsys)
    assert "ran out of time at its limit of 1 min" in headline
    assert "--time" in advice
    headline, advice = explained(hung, capsys)
    assert "raised an exception, and then ran out of time" in headline
    assert "--time" not in advice


@pytest.mark.slurm
@pytest.mark.slow
def test_real_ranks_that_disagree(capsys, until):
    def two_ranks(name, rank_one):
        Path(f"{name}.py").write_text(
            "import os, time\n"
            "os.environ['HOROVOD_STALL_CHECK_TIME_SECONDS'] = '1'\n"
            "import horovod.tensorflow as hvd, tensorflow as tf\n"
            "hvd.init()\n"
            f"{rank_one} if hvd.rank() else hvd.allreduce(tf.ones(1))\n"
        )
        return course.submit(f"{name}.py", ranks=2)

    headline, advice = explained(two_ranks("leaves", "None"), capsys)
    assert "one rank end while the others went on" in headline
    assert "same number of steps" in advice

    job = two_ranks("stalls", "time.sleep(300)")
    until(lambda: "subset of ranks" in job.output, 120)
    job.cancel()
    headline, advice = explained(job, capsys)
    assert "waiting for others that never came, and then was cancelled" in headline
    assert "same Horovod calls" in advice


@pytest.mark.slurm
@pytest.mark.long  # srun waits two minutes before it says so
def test_a_real_step_that_waits_for_its_own_job(capsys, until):
    holding = "srun sh -c 'touch held; sleep 300' &\nuntil [ -e held ]; do sleep 0.1; done"
    job = submitted(f"{holding}\nsrun true")
    until(lambda: "step creation" in job.output, 400)
    job.cancel()
    headline, advice = explained(job, capsys)
    assert "that its own other step held, and then was cancelled" in headline
    assert "--exact" in advice


@pytest.mark.slurm
def test_the_command_explains_and_exits_1():
    submitted("module load absent").wait(timeout=60, check=False)
    command = [PYTHON, "-m", "course", "explain", "broken"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Find its name with `module spider`" in result.stdout


@pytest.mark.slurm
@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--reservation=last_year", "the reservation does not exist"),
        ("--partition=absent", "there is no such partition"),
        ("--mem=1G --mem-per-cpu=1G", "exclude each other"),
        ("--mem=1T", "no nodes can meet its request"),
        ("--gres=gpu:1", "no such GPUs"),
    ],
)
def test_a_real_refusal_is_named(options, phrase):
    with pytest.raises(course.CourseError, match=phrase):
        submitted(f"#SBATCH {options}\ntrue")


@pytest.mark.parametrize(
    ("limit", "phrase", "says_to_wait"),
    [
        ("AssocMaxSubmitJobLimit", "the account is missing, has no budget left", False),
        ("AssocGrpSubmitJobsLimit", "the account is missing, has no budget left", False),
        ("AssocGrpBillingMinutes", "left of the account's budget", False),
        ("MaxSubmitJobsPerAccount", "counting all users", True),
        ("QOSMaxSubmitJobPerUserLimit", "you have as many jobs", True),
    ],
)
def test_a_refusal_says_to_wait_only_if_that_will_help(limit, phrase, says_to_wait):
    said = f"sbatch: error: {limit}\nsbatch: error: Job violates accounting/QOS policy"
    cause, _ = diagnosis.first_match(diagnosis.REFUSALS, said)
    assert phrase in cause.what
    assert cause.fix.startswith("Wait") == says_to_wait


@pytest.mark.slurm
def test_sbatch_itself_refuses_windows_line_ends():
    course.site()
    result = subprocess.run(["sbatch"], input=b"#!/bin/bash\r\ntrue\r\n", capture_output=True)
    cause, _ = diagnosis.first_match(diagnosis.REFUSALS, result.stderr.decode())
    assert "Windows line ends" in cause.what


@pytest.mark.slurm
@pytest.mark.parametrize(
    ("options", "phrase"),
    [("--partition=short --time=2:00:00", "more time than it may have"), ("--hold", "is held")],
)
def test_a_real_job_that_can_never_start_is_not_waited_for(options, phrase):
    with pytest.raises(course.JobFailed, match=phrase):
        submitted(f"#SBATCH {options}\ntrue").wait(timeout=60)


def test_slurms_first_reason_for_too_long_a_job_is_not_blamed_on_its_size_alone():
    cause, _ = diagnosis.first_match(diagnosis.NEVER_STARTS, "PartitionConfig")
    assert "more time than it may have" in cause.what and "size" in cause.what


# These need cgroups, pinning, quotas, preemption, a GPU or minutes. The words are those in the
# sources of Slurm (22.05 and later), Horovod, TensorFlow and Keras.
STALLED = (
    "One or more tensors were submitted to be reduced, gathered or broadcasted by subset of ranks"
    " and are waiting for remainder of ranks for more than 60 seconds."
)
SHUT_DOWN = (
    "tensorflow.python.framework.errors_impl.UnknownError: Horovod has been shut down. This was"
    " caused by an exception on one of the ranks"
)
TIME_LIMIT = "error: *** JOB 7 ON n1 CANCELLED AT 2026-01-05T10:00:00 DUE TO TIME LIMIT ***"
LOGGED = [
    (TIME_LIMIT, "ran out of time", "--time"),
    (TIME_LIMIT.replace("TIME LIMIT", "PREEMPTION"), "more urgent job", "again"),
    ("error: Detected 1 oom-kill event(s) in StepId=7.0.", "more memory", "--mem"),
    ("error: Detected 2 oom_kill events in StepId=7.0.", "more memory", "--mem"),
    (
        "srun: error: CPU binding outside of job step allocation, allocated CPUs are: 0x3.",
        "another job's CPU binding",
        "unset SLURM_CPU_BIND",
    ),
    (
        "srun: Job 7 step creation temporarily disabled, retrying (Requested nodes are busy)",
        "its own other step",
        "--exact",
    ),
    ("OSError: [Errno 122] Disk quota exceeded: 'model.keras'", "quota is full", "scratch"),
    (STALLED, "waiting for others", "same Horovod calls"),
    (SHUT_DOWN, "one rank end", "same number of steps"),
    (
        "ImportError: Extension horovod.tensorflow has not been built: mpi_lib.so not found",
        "built without this framework",
        "course setup",
    ),
    (
        "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:\n"
        "OOM when allocating tensor with shape[512,256,56,56] and type float",
        "memory on its device",
        "local_batch_size",
    ),
    (
        "UserWarning: Your input ran out of data; interrupting training.",
        "ran out of data",
        "steps_per_epoch",
    ),
    ("The loss became NaN or infinite: training diverged.", "diverged", "learning_rate"),
    ("20/20 - 1s - accuracy: 0.1000 - loss: nan", "diverged", "learning_rate"),
]


@pytest.mark.parametrize("prefix", ["", "slurmstepd: ", "[2026-01-05T10:00:00.123] "])
@pytest.mark.parametrize(("log", "what", "fix"), LOGGED, ids=[what for _, what, _ in LOGGED])
def test_a_logged_failure_is_named_with_its_fix(log, what, fix, prefix):
    cause, line = diagnosis.failure("FAILED", f"step 1\n{prefix}{log}\nsrun: Job step aborted\n")
    assert what in cause.what
    assert fix in cause.fix
    assert log.splitlines()[-1] in line


@pytest.mark.parametrize("order", [1, -1], ids=["cause first", "echo first"])
def test_the_cause_wins_over_the_other_ranks_echo(order):
    log = "\n".join(["ValueError: bad shape", SHUT_DOWN][::order])
    assert diagnosis.failure("FAILED", log)[1] == "ValueError: bad shape"


def test_a_hang_is_not_advised_to_ask_for_more_time():
    cause, _ = diagnosis.failure("TIMEOUT", f"{STALLED}\n{TIME_LIMIT}")
    assert cause.what == "had ranks waiting for others that never came, and then ran out of time"
    assert "--time" not in cause.fix


def test_what_dying_tasks_say_is_not_the_cause_of_a_timeout():
    log = f"{TIME_LIMIT}\nBrokenPipeError: 32\nsrun: error: n1: task 0: Exited with exit code 1"
    assert diagnosis.failure("TIMEOUT", log) == (diagnosis.failure("TIMEOUT", "")[0], TIME_LIMIT)


def test_a_healthy_log_shows_no_sign():
    log = "loss: 0.31\nError rate: 0.1\nnanoseconds: 4\nCould not find cuda drivers\n"
    assert diagnosis.first_sign(log) is None


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("None", "waiting in the queue"),
        ("Priority", "waiting behind other jobs (Priority)"),
        (
            "AssocMaxJobsLimit",
            "waiting for your other jobs in its account to end. If none is running, "
            "the account may be closed or have no budget left (AssocMaxJobsLimit)",
        ),
        ("Novel, with a comma", "waiting in the queue (Novel, with a comma)"),
    ],
)
def test_a_wait_is_put_in_plain_words(reason, words):
    assert diagnosis.waiting(reason) == words


@pytest.mark.parametrize(
    ("reason", "in_vain"),
    [
        ("AssocGrpBillingMinutes", True),
        ("QOSGrpCPUMinutesLimit", True),
        ("AssocGrpWallLimit", True),
        ("AssocGrpCPURunMinutesLimit", False),  # that one clears as running jobs end
        ("QOSMaxJobsPerUserLimit", False),
    ],
)
def test_a_spent_budget_is_told_from_a_limit_that_clears(reason, in_vain):
    assert bool(diagnosis.first_match(diagnosis.NEVER_STARTS, reason)) == in_vain
