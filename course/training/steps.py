"""One training step, five ways. All of them do the same arithmetic.

plain     One allreduce for each tensor, which can start while the backward pass runs. For GPUs.
timed     The plain step cut into parts, and each part is timed. The parts no longer overlap.
fast      One allreduce of all gradients at once, and many steps per call. For CPUs on one node.
buckets   The fast step with a few allreduces, during the backward pass. For CPUs on several nodes.
compiled  The fast step, with XLA compiling the parts before and after the allreduce. For GPUs.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import SimpleNamespace as Config
from typing import Any

import tensorflow as tf

from course.training import batch_norm, buckets, tuning
from course.training.buckets import Average

Tensors = list[Any]  # the gradients, then the loss and the accuracy
Batches = Iterator[Any]
PACKED = ("fast", "buckets", "compiled")


def _losses_and_correct(logits: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return losses, tf.cast(tf.argmax(logits, -1, output_type=tf.int32) == labels, tf.float32)


def is_packed(config: Config) -> bool:
    return tuning.sends_flat() if config.step == "auto" else config.step in PACKED


def kind(config: Config, weights: Tensors, overlap: bool) -> str:
    if config.step != "auto":
        return str(config.step)
    if not is_packed(config):
        return "plain"
    # With `accumulate`, all gradients leave a loop at the same moment.
    return "buckets" if overlap and buckets.pay_off(weights) and config.accumulate == 1 else "fast"


class Stepper:
    def __init__(
        self, config: Config, model: Any, optimizer: Any, average: Average, overlap: bool
    ) -> None:
        self.config, self.model, self.optimizer, self.average = config, model, optimizer, average
        self.weights = model.trainable_weights
        self.kind = kind(config, self.weights, overlap)
        self.gradients, self.apply = self.backpropagate, self.update
        if self.kind == "compiled":  # XLA cannot compile Horovod's operations, which lie in between
            self.gradients = tf.function(self.backpropagate, jit_compile=True)
            self.apply = tf.function(self.update, jit_compile=True)
        else:
            batch_norm.fuse(model)
        # Keras 2 has other names for loss scaling, and does not unscale the gradients itself.
        self.keras_2 = hasattr(optimizer, "get_scaled_loss")
        (optimizer.inner_optimizer if self.keras_2 else optimizer).build(self.weights)
        parts = (self.compute, self.average_each, self.update, self.plain, self.fast)
        self.graph = {part.__name__: tf.function(part) for part in parts}
        self.score = tf.function(self._score, reduce_retracing=True)

    def backpropagate(self, images: tf.Tensor, labels: tf.Tensor) -> Tensors:
        with tf.GradientTape() as tape:
            logits = self.model(tf.cast(images, tf.float32), training=True)
            losses, correct = _losses_and_correct(logits, labels)
            target = loss = tf.reduce_mean(losses)
            if self.config.weight_decay:  # on kernels only, not on biases or batch norm
                squares = [tf.nn.l2_loss(w) for w in self.weights if len(w.shape) > 1]
                target += self.config.weight_decay * tf.add_n(squares)
            if self.config.precision == "mixed_float16":
                name = "get_scaled_loss" if self.keras_2 else "scale_loss"
                target = getattr(self.optimizer, name)(target)
        return [*tape.gradient(target, self.weights), loss, tf.reduce_mean(correct)]

    def compute(self, images: tf.Tensor, labels: tf.Tensor) -> Tensors:
        """The mean over this rank's `accumulate` batches: what that many ranks would compute."""
        count, size = self.config.accumulate, self.config.local_batch_size
        if count == 1:
            return self.gradients(images, labels)
        images = tf.reshape(images, [count, size, *images.shape[1:]])
        labels = tf.reshape(labels, [count, size])
        totals = [tf.zeros(w.shape) for w in self.weights] + [tf.zeros([]), tf.zeros([])]
        for k in tf.range(count):
            tf.autograph.experimental.set_loop_options(parallel_iterations=1)  # saves memory
            totals = [a + b for a, b in zip(totals, self.gradients(images[k], labels[k]))]
        return [total / count for total in totals]

    def average_each(self, tensors: Tensors) -> Tensors:
        return [self.average(tensor) for tensor in tensors]

    def update(self, tensors: Tensors) -> tf.Tensor:
        *gradients, loss, accuracy = tensors
        if self.keras_2:
            gradients = self.optimizer.get_unscaled_gradients(gradients)
        self.optimizer.apply_gradients(zip(gradients, self.weights))
        return tf.stack([loss, accuracy])

    def plain(self, batches: Batches) -> tf.Tensor:
        return self.update(self.average_each(self.compute(*next(batches))))

    def fast(self, batches: Batches, count: tf.Tensor) -> tf.Tensor:
        exchange = buckets.average_in_buckets if self.kind == "buckets" else buckets.average_flat
        total = tf.zeros([2])
        for _ in tf.range(count):
            tf.autograph.experimental.set_loop_options(parallel_iterations=1)
            total += self.apply(exchange(self.compute(*next(batches)), self.average))
        return total

    def timed(self, batches: Batches, seconds: dict[str, float]) -> tf.Tensor:
        def measure(name: str, part: Callable[..., Any], *arguments: Any) -> Any:
            began = time.perf_counter()
            result = part(*arguments)
            tf.test.experimental.sync_devices()  # a GPU returns before it has finished
            seconds[name] += time.perf_counter() - began
            return result

        batch = measure("data_wait_s", next, batches)
        mine = measure("compute_s", self.graph["compute"], *batch)
        averaged = measure("allreduce_s", self.graph["average_each"], mine)
        return measure("update_s", self.graph["update"], averaged)

    def run(self, batches: Batches, count: int) -> dict[str, float]:
        """Take `count` steps. Returns their means. Only the times are not averaged over ranks."""
        seconds: dict[str, float] = defaultdict(float)
        began = time.perf_counter()
        if self.kind in PACKED:
            total = self.graph["fast"](batches, tf.constant(count))
        elif self.kind == "plain":
            total = sum(self.graph["plain"](batches) for _ in range(count))
        else:
            total = sum(self.timed(batches, seconds) for _ in range(count))
        loss, accuracy = total.numpy().tolist()
        if self.kind == "fast":
            tuning.between_steps()
        sums = {"loss": loss, "accuracy": accuracy, "step_time_s": time.perf_counter() - began}
        return {name: value / count for name, value in {**sums, **seconds}.items()}

    def _score(self, images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        logits = self.model(tf.cast(images, tf.float32), training=False)
        losses, correct = _losses_and_correct(logits, labels)
        return tf.reduce_sum([losses, correct, tf.ones_like(correct)], axis=1)

    def evaluate(self, examples: tf.data.Dataset) -> tf.Tensor:
        """The summed loss, the number of correct predictions, and the number of examples."""
        return sum((self.score(*batch) for batch in examples), tf.zeros([3]))
