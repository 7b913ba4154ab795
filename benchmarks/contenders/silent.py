"""The limit: each rank trains alone."""

import itertools
import json
import os
import time

from alone import batches, stepper
from common import config

from course.logger import launcher_rank

# Neither rank waits for the other, so each logs its own steps.
with open(f"{os.environ['COURSE_RUN']}/metrics-{launcher_rank()}.jsonl", "w", buffering=1) as log:
    for step in itertools.count(config.log_every, config.log_every):
        stepper.run(batches, config.log_every)
        print(json.dumps({"step": step, "time": time.time()}), file=log)
