"""Why sbatch refuses a job, from what it prints."""

from course.slurm.diagnosis.cause import Cause
from course.slurm.diagnosis.waits import BUDGET_SPENT

_PROFILE = "in the site's profile or your script"
REFUSALS = [
    Cause(
        r"reservation is invalid",
        "the reservation does not exist, or has ended",
        f"Correct or remove the reservation {_PROFILE}; `scontrol show reservation` lists them.",
    ),
    Cause(
        r"reservation not usable now",
        "the reservation has ended or has not begun",
        f"Check its hours with `scontrol show reservation`, or remove it {_PROFILE}.",
    ),
    Cause(
        r"Access denied to requested reservation",
        "the reservation is not open to you",
        "Ask the instructor to add your user or account to it.",
    ),
    Cause(
        r"Invalid account",
        "the account is wrong, or may not use this partition",
        f"Correct the account {_PROFILE}; `sacctmgr show associations user=$USER` lists yours.",
    ),
    Cause(  # the three causes that CSC's and LUMI's guides give for AssocMaxSubmitJobLimit
        r"Assoc(Max|Grp)SubmitJob",
        "the account is missing, has no budget left, or has too many jobs in the queue",
        f"Check the account {_PROFILE}, and its budget. Waiting helps only if "
        "`squeue --account=ACCOUNT` lists many jobs; each task of an array counts as one.",
    ),
    BUDGET_SPENT._replace(
        what="it needs more than is left of the account's budget",
        fix="Ask for less time or fewer nodes, or use another account.",
    ),
    Cause(
        r"MaxSubmitJobsPerAccount|QOSGrpSubmitJobs",
        "the account or QOS has as many jobs in the queue as the site allows, counting all users",
        "Wait for one to end, or cancel one of yours.",
    ),
    Cause(
        r"MaxSubmit",
        "you have as many jobs in the queue as the site allows",
        "Wait for one to end, or cancel one.",
    ),
    Cause(
        r"violates accounting/QOS policy",
        "it goes over a limit on your jobs, their size or their time",
        "Ask for less, or wait for your other jobs.",
    ),
    Cause(
        r"[Ii]nvalid partition",
        "there is no such partition",
        f"Correct the partition {_PROFILE}; `sinfo` lists them.",
    ),
    Cause(r"Invalid qos", "there is no such QOS for you", f"Correct the qos {_PROFILE}."),
    Cause(r"are mutually exclusive", "two of its options exclude each other", "Keep one of them."),
    Cause(
        r"time limit is invalid|Invalid --time",
        "its time limit is unreadable or too long",
        "Ask for less, written as HH:MM:SS; `sinfo` shows each partition's limit.",
    ),
    Cause(
        r"Invalid generic resource|Invalid GRES",
        "the site has no such GPUs or resources",
        f"Correct the GPU request {_PROFILE}.",
    ),
    Cause(
        r"node configuration is not available|Memory specification|More processors|Node count spec",
        "no nodes can meet its request",
        "Ask for fewer nodes, cores, GPUs or memory; `sinfo -N -l` shows what there is.",
    ),
    Cause(r"DOS line breaks", "the script has Windows line ends", "Save it with LF line ends."),
    Cause(
        r"Unable to contact slurm controller",
        "the controller cannot be reached",
        "Try again in a few minutes.",
    ),
]
