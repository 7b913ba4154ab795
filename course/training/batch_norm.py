"""The `batch_norm` tuning: TensorFlow's fused kernel, in place of Keras 3's separate operations.

Keras 3 makes a dozen passes over the data, and counts on XLA to join them. A step with Horovod's
operations in it cannot be compiled by XLA.
"""

from typing import Any

import tensorflow as tf

from course.training import tuning

TYPES = (tf.float32, tf.float16, tf.bfloat16)  # for each, the kernel's statistics are float32


def _fuse_layer(layer: Any) -> None:
    unfused = layer.call

    def call(inputs: Any, training: Any = None, mask: Any = None) -> Any:
        usual = len(inputs.shape) == 4 and inputs.dtype in TYPES and mask is None
        if not (usual and training and layer.trainable):
            return unfused(inputs, training=training, mask=mask)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, layer.gamma.value, layer.beta.value, epsilon=layer.epsilon
        )
        count = tf.cast(tf.reduce_prod(tf.shape(inputs)[:3]), tf.float32)
        variance *= (count - 1) / count  # Keras divides by n, and this operation by n - 1
        for moving, now in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(moving * layer.momentum + now * (1 - layer.momentum))
        return tf.cast(outputs, layer.compute_dtype)

    layer.call = tf.autograph.experimental.do_not_convert(call)


def fuse(model: Any) -> None:
    """Change the model's usual batch-norm layers. A saved model has Keras's own layers again."""
    if not (tuning.is_on("batch_norm") and hasattr(tf.keras, "ops")):  # Keras 2 is fused already
        return
    for layer in model.layers:
        if isinstance(layer, tf.keras.Model):
            fuse(layer)
        elif type(layer) is tf.keras.layers.BatchNormalization and "call" not in vars(layer):
            unusual = layer.synchronized or getattr(layer, "renorm", False)
            usual = layer.scale and layer.center and layer.variable_dtype == "float32"
            if layer.axis in (-1, 3) and usual and not unusual:
                _fuse_layer(layer)
