"""Say in plain words why a job was refused, waits, or failed, and what to do about it."""

from course.slurm.diagnosis.cause import Cause, first_match
from course.slurm.diagnosis.failures import failed_step, failure, first_sign
from course.slurm.diagnosis.refusals import REFUSALS
from course.slurm.diagnosis.waits import NEVER_STARTS, waiting

__all__ = [
    "NEVER_STARTS",
    "REFUSALS",
    "Cause",
    "failed_step",
    "failure",
    "first_match",
    "first_sign",
    "waiting",
]
