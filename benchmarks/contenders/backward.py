"""Time the backward pass on each core, and count the bytes of its gradients."""

import time
from statistics import median

import alone
import tensorflow as tf

stepper, batch = alone.stepper, next(alone.batches)
forward = tf.function(lambda images, _: stepper.model(tf.cast(images, tf.float32), training=True))


def seconds(part: tf.types.experimental.PolymorphicFunction) -> float:
    began = time.perf_counter()
    part(*batch)
    return time.perf_counter() - began


backward_s = median(seconds(stepper.graph["compute"]) - seconds(forward) for _ in range(41))
print(f"BACKWARD {backward_s} {sum(weight.numpy().nbytes for weight in stepper.weights)}")
