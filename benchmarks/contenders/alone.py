"""The trainer's step and input on one core, with no Horovod and no messages."""

import course.training  # noqa: F401  # isort: skip  # before TensorFlow, as in the trainer

import tensorflow as tf
from common import config

from course.logger import launcher_rank, launcher_size
from course.training import data, models, schedule, steps

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
share = data.load(config, launcher_rank(), launcher_size(), lambda value: [value])
model = models.build(config, share.image_shape, share.classes)
rate = schedule.Schedule(config, launcher_size(), share.steps_per_epoch)
stepper = steps.Stepper(config, model, schedule.optimizer(config, rate), lambda x: x, False)
batches = iter(share.train)
