"""Which steps the practice cluster killed for their memory.

At a site, sacct gives such a step the state OUT_OF_MEMORY. Here only the nodes' own logs say so.
"""

import re

from course.logs import read_ends
from course.slurm.parsing import Entry
from course.slurm.practice import places


def steps(job_id: str) -> list[Entry]:
    """Those of one job, as sacct would give them. An array's tasks have ids of their own."""
    logs = "".join(read_ends(path) for path in places.home().glob("n*.log"))
    killed = re.findall(rf"StepId=({re.escape(job_id)}\.\w+) exceeded memory limit", logs)
    return [Entry(step, "OUT_OF_MEMORY", "", None, "") for step in sorted(set(killed))]
