"""The trainer's step by operation, from TensorFlow's profiler: operations.py CONFIG [--onednn]"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from course.logger import launcher_rank

if ONEDNN := "--onednn" in sys.argv and launcher_rank() == 0:
    os.environ["ONEDNN_VERBOSE"] = "1"

from alone import batches, stepper  # isort: skip  # it imports TensorFlow

import tensorflow as tf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

STEPS = 30
GROUPS = {"/sgd/": "optimizer", "Conv2D": "convolutions", "BatchNorm": "batch norm", "": "other"}

for _ in range(STEPS):
    stepper.run(batches, 1)
    if ONEDNN:
        print("STEP", flush=True)
if "--onednn" in sys.argv:
    sys.exit()

with tempfile.TemporaryDirectory() as folder:
    options = tf.profiler.experimental.ProfilerOptions(host_tracer_level=3)  # small operations too
    with tf.profiler.experimental.Profile(folder, options):
        stepper.run(batches, STEPS)
    trace = XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())

found: dict[str, float] = defaultdict(float)
for plane in trace.planes:
    for event in (event for line in plane.lines for event in line.events):
        if (name := plane.event_metadata[event.metadata_id].name).startswith("while/body"):
            group = next(group for part, group in GROUPS.items() if part in name)
            found[f"{group} (ms)"] += event.duration_ps / 1e9
            found["the optimizer's operations (count)"] += group == "optimizer"
for group in GROUPS.values():
    found.setdefault(f"{group} (ms)", 0)
for name, total in found.items() if launcher_rank() == 0 else ():
    print(f"CLOCK TensorFlow: {name}: {total / STEPS}")
