"""`course.distribute`: make Keras 3's `model.fit` train one model on all of Horovod's ranks.

Horovod's own DistributedOptimizer hooks into methods that Keras 3 no longer calls.
"""

from __future__ import annotations

import os
import time
from typing import Any

import horovod.tensorflow as hvd
import keras
import numpy as np
import tensorflow as tf

from course.logger import log
from course.training import batch_norm, buckets, tuning

LOG_EVERY = 10


def _allreduce(value: Any, op: Any = hvd.Average) -> tf.Tensor:
    return hvd.allreduce(tf.convert_to_tensor(value), op=op)


def _averaged(gradients: list[Any], overlap: bool) -> list[Any]:
    """On a CPU, the dense float32 gradients are packed. Any others get an allreduce each."""
    dense = {
        index: each
        for index, each in enumerate(gradients)
        if isinstance(each, tf.Tensor)
        and each.dtype == tf.float32
        and each.shape.is_fully_defined()
    }
    averaged = {}
    if dense and tuning.sends_flat():
        packed = list(dense.values())
        early = overlap and buckets.pay_off(packed)
        exchange = buckets.average_in_buckets if early else buckets.average_flat
        averaged = dict(zip(dense, exchange(packed, _allreduce)))
    for index, each in enumerate(gradients):
        if each is not None and index not in averaged:
            averaged[index] = _allreduce(each)
    return [averaged.get(index) for index in range(len(gradients))]


def _average_before_applying(optimizer: keras.Optimizer, overlap: bool) -> None:
    if "apply" in vars(optimizer):  # an earlier fit has done this
        return
    apply = optimizer.apply

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def average_and_apply(grads: Any, trainable_variables: Any = None) -> Any:
        return apply(_averaged(list(grads), overlap), trainable_variables)

    optimizer.apply = average_and_apply


def _optimizers(model: keras.Model) -> list[keras.Optimizer]:
    """A model with its own train_step, such as a GAN, may hold several."""
    return [value for value in vars(model).values() if isinstance(value, keras.Optimizer)]


class Broadcast(keras.callbacks.Callback):  # type: ignore[misc]
    """Start every rank from rank 0's weights, and check that all take equally many steps."""

    weights_sent: int | None = None  # None once the first step is over

    def on_train_begin(self, logs: Any = None) -> None:
        steps = hvd.allgather_object(self.params["steps"])
        if len(set(steps)) > 1:
            raise ValueError(
                f"The ranks have {steps} steps per epoch, so one would wait forever. "
                "Cut their shards to one length, or repeat() the data and give steps_per_epoch."
            )
        self._broadcast()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # A model with no input shape makes its weights in the first step.
        if self.weights_sent is not None and len(self.model.weights) != self.weights_sent:
            self._broadcast()
        self.weights_sent = None

    def _broadcast(self) -> None:
        variables = list(self.model.weights)
        self.weights_sent = len(variables)
        for optimizer in _optimizers(self.model):
            # Rank 0 alone may have loaded a checkpoint, with the optimizer's state.
            if hvd.broadcast_object(optimizer.built) and not optimizer.built:
                optimizer.build(self.model.trainable_variables)
            variables += optimizer.variables
        for variable in variables:
            variable.assign(hvd.broadcast(tf.convert_to_tensor(variable), root_rank=0))


class AverageMetrics(keras.callbacks.Callback):  # type: ignore[misc]
    """Average the metrics over the ranks, so that callbacks such as EarlyStopping agree."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.totals: dict[str, Any] = {}

    def _add_up(self, prefix: str) -> None:
        """A metric keeps sums and counts. Adding those is right even if shards differ in size."""
        for variable in self.model.metrics_variables:
            variable.assign(_allreduce(variable, hvd.Sum))
        self.totals |= {prefix + k: v for k, v in self.model.get_metrics_result().items()}

    def _finish_training(self) -> None:
        self._add_up("")
        for weight in self.model.non_trainable_weights:
            if weight.name in ("moving_mean", "moving_variance"):
                weight.assign(_allreduce(weight))

    def on_test_begin(self, logs: Any = None) -> None:
        self._finish_training()  # validation is about to reset the metrics

    def on_test_end(self, logs: Any = None) -> None:
        self._add_up("val_")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self.totals:
            self._finish_training()
        for name in sorted(logs):  # a train_step may also return values that are not metrics
            value = self.totals.get(name)
            logs[name] = _allreduce(logs[name]) if value is None else value
            logs[name] = np.asarray(logs[name]).tolist()


class WarmUp(keras.callbacks.Callback):  # type: ignore[misc]
    """Raise the learning rate linearly, from the optimizer's rate / ranks to its full rate."""

    def __init__(self, epochs: float) -> None:
        super().__init__()
        self.epochs, self.warming_up = epochs, False

    def on_train_begin(self, logs: Any = None) -> None:
        if not self.params["steps"]:
            raise ValueError("Warm-up needs the length of an epoch. Give fit steps_per_epoch.")
        self.peak = float(self.model.optimizer.learning_rate)
        try:
            self.model.optimizer.learning_rate = self.peak
        except TypeError:
            raise ValueError(
                "The learning rate is a schedule. Put the warm-up in it, not in warmup_epochs."
            ) from None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch

    def _set(self, done: float) -> None:
        if done < 1 or self.warming_up:  # after the warm-up, other callbacks control the rate
            factor = np.interp(done, [0, 1], [1 / hvd.size(), 1])
            self.model.optimizer.learning_rate = self.peak * factor
        self.warming_up = done < 1

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._set((self.epoch + batch / self.params["steps"]) / self.epochs)

    def on_train_end(self, logs: Any = None) -> None:
        self._set(1)


class AdaptPolling(keras.callbacks.Callback):  # type: ignore[misc]
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        tuning.between_steps()


class LogToRun(keras.callbacks.Callback):  # type: ignore[misc]
    """Log the metrics to the run, for `course.watch` and `course.plot`."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch, self.logged = epoch, 0
        self.before, self.since = np.zeros(2), time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        tracker = next((each for each in self.model.metrics if each.name == "loss"), None)
        if tracker is None or batch + 1 < self.logged + LOG_EVERY:
            return
        # Keras keeps the epoch's summed loss and its number of examples.
        now = _allreduce([tracker.total.value, tracker.count.value], hvd.Sum).numpy()
        loss, examples = now - self.before
        row = {"step": self.model.optimizer.iterations}
        row["learning_rate"] = self.model.optimizer.learning_rate
        if steps := self.params["steps"]:
            row["epoch"] = round(self.epoch + (batch + 1) / steps, 6)
        if examples:
            rate = examples / (time.perf_counter() - self.since)
            log(**row, loss=loss / examples, images_per_s_global=rate)
        self.logged, self.before, self.since = batch + 1, now, time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        numbers = {name: value for name, value in logs.items() if isinstance(value, float)}
        if self.logged:  # the epoch's mean would be a spike in the curve
            numbers.pop("loss", None)
        log(step=self.model.optimizer.iterations, epoch=epoch + 1, **numbers)


def distribute(model: keras.Model, warmup_epochs: float = 0) -> keras.Model:
    """Make this model's `fit` broadcast the weights, and average gradients and metrics.

    Call it after `hvd.init()`. You choose the GPU, shard the data and scale the learning rate.
    With `warmup_epochs`, the rate rises from the optimizer's rate / ranks to its full rate.
    """
    if not isinstance(model, keras.Model) or not keras.__version__.startswith("3"):
        raise TypeError("This takes a Keras 3 model. On Keras 2, use hvd.DistributedOptimizer.")
    if (backend := keras.backend.backend()) != "tensorflow":
        raise RuntimeError(
            f"course.distribute needs Keras on TensorFlow, but its backend is {backend}. "
            'Set os.environ["KERAS_BACKEND"] = "tensorflow" before you import TensorFlow or Keras.'
        )
    if not hvd.is_initialized():
        raise RuntimeError("Call hvd.init() before course.distribute.")
    if not warmup_epochs >= 0:
        raise ValueError(f"warmup_epochs must be 0 or more, not {warmup_epochs}.")

    def fit(x: Any = None, y: Any = None, *args: Any, **options: Any) -> Any:
        overlap = hvd.broadcast_object(tuning.overlaps())  # all ranks must send the same messages
        for optimizer in _optimizers(model):
            _average_before_applying(optimizer, overlap)
        batch_norm.fuse(model)
        model.jit_compile = False  # XLA cannot compile Horovod's operations
        model.train_function = None  # trace the step again, with the averaging in it
        ours = [Broadcast(), AverageMetrics(), *([WarmUp(warmup_epochs)] if warmup_epochs else [])]
        ours += [AdaptPolling()] if tuning.sends_flat() and not overlap else []
        ours += [LogToRun()] if "COURSE_RUN" in os.environ else []
        options |= dict(zip(("batch_size", "epochs", "verbose", "callbacks"), args))
        options["callbacks"] = [*ours, *(options.get("callbacks") or [])]  # ours go first
        if len(args) > 4:
            raise TypeError("Give fit's arguments after callbacks by name.")
        if hvd.rank() > 0:
            options["verbose"] = 0
        return type(model).fit(model, x, y, **options)

    model.fit = fit
    return model
