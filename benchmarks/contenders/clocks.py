"""Time each part of the trainer: clocks.py CONFIG RAW_SHARDS PNG_SHARDS"""

import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from common import config

import course
from course.training import tuning

marks = [float(Path(os.environ["COURSE_RUN"], "began").read_text())]
found: dict[str, float] = {}


def mark(name: str) -> None:
    marks.append(time.time())
    found[f"start: {name} (s)"] = marks[-1] - marks[-2]


mark("srun and Python")
with tuning.importing():
    import horovod.tensorflow as hvd

    from course.training import data, models, schedule, steps

mark("importing TensorFlow, Keras and Horovod")
with course.tuned():
    hvd.init()
mark("hvd.init")


def load(**changes: Any) -> data.Share:
    settings = SimpleNamespace(**vars(config) | changes)
    return data.load(settings, hvd.rank(), hvd.size(), hvd.allgather_object)


share = load()
batches = iter(share.train)
mark("reading the data")
model = models.build(config, share.image_shape, share.classes)
optimizer = schedule.optimizer(config, schedule.Schedule(config, 2, share.steps_per_epoch))
stepper = steps.Stepper(config, model, optimizer, hvd.allreduce, overlap=False)
mark("building the model")
stepper.run(batches, 1)
mark("tracing and the first step")

for name, folder in zip(("raw", "PNG"), sys.argv[2:], strict=True):
    shards = load(dataset="tfrecords", data_path=folder, image_size=28, classes=10, epochs=1).train
    began = time.perf_counter()
    count = int(shards.reduce(0, lambda seen, _: seen + 1))
    found[f"a batch from {name} shards, alone (ms)"] = 1000 * (time.perf_counter() - began) / count

for name, value in found.items() if hvd.rank() == 0 else ():
    print(f"CLOCK {name}: {value}")
