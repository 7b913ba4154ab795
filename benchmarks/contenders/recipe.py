"""Horovod's documented Keras recipe: tf-keras, DistributedOptimizer, its callbacks, and fit.

recipe.py CONFIG [INTER_OP_THREADS]. With the second argument, it is tuned.
"""

import os
import sys

os.environ["TF_USE_LEGACY_KERAS"] = "1"
if TUNED := len(sys.argv) > 2:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import common
import horovod.tensorflow.keras as hvd
import tensorflow as tf
from common import config

from course.training import models  # after TensorFlow, so it changes none of its defaults

hvd.init()
if TUNED:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(int(sys.argv[2]))

images, labels = common.examples()
data = tf.data.Dataset.from_tensor_slices((images.astype("float32"), labels))
data = data.repeat().shuffle(10_000).batch(config.local_batch_size)
model = models.build(config, images.shape[1:], 10)
rate, nesterov = config.learning_rate * hvd.size(), config.optimizer == "nesterov"
optimizer = tf.keras.optimizers.legacy.SGD(rate, config.momentum, nesterov)
loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(hvd.DistributedOptimizer(optimizer), loss, metrics=["accuracy"])
callbacks = [
    hvd.callbacks.BroadcastGlobalVariablesCallback(0),
    hvd.callbacks.MetricAverageCallback(),
    tf.keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, _: common.log(batch + 1)),
]
model.fit(data, steps_per_epoch=10**9, callbacks=callbacks, verbose=0)
