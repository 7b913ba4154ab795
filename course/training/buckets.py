"""Pack the gradients into few messages, because each message has a fixed cost.

One flat message is the cheapest, but it cannot start until the backward pass has ended. Buckets
cross the network while the backward pass still computes the gradients of the earlier layers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

Tensors = list[Any]
Average = Callable[[tf.Tensor], tf.Tensor]  # the mean over all ranks

# A bucket ends when this share of the numbers is ready. The last is small, as nothing hides it.
ENDS = (0.2, 0.4, 0.6, 0.8, 0.95)
# Fewer numbers than this cross a link of 1 Gbit/s in 2 ms, so there is little to hide.
FEWEST_NUMBERS = 2**16


def pay_off(tensors: Tensors) -> bool:
    return sum(math.prod(tensor.shape) for tensor in tensors) >= FEWEST_NUMBERS


def _pack(tensors: Tensors) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)


def _unpack(flat: tf.Tensor, like: Tensors) -> Tensors:
    pieces = tf.split(flat, [tensor.shape.num_elements() for tensor in like])
    return [tf.reshape(piece, tensor.shape) for piece, tensor in zip(pieces, like)]


def average_flat(tensors: Tensors, average: Average) -> Tensors:
    """Average these tensors, which have one type, in a single message."""
    return _unpack(average(_pack(tensors)), tensors)


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def average_in_buckets(tensors: Tensors, average: Average) -> Tensors:
    """The same in a few messages. The backward pass computes the last layer's gradients first."""
    backwards = tensors[::-1]
    ready = np.cumsum([tensor.shape.num_elements() for tensor in backwards])
    ends = sorted({*(np.searchsorted(ready, np.multiply(ENDS, ready[-1])) + 1), len(tensors)})
    buckets = [backwards[start:end] for start, end in zip([0, *ends], ends)]
    messages = [_pack(bucket) for bucket in buckets]
    if not tf.executing_eagerly():
        _compute_in_order([message.op for message in messages])
    averaged = [_unpack(average(message), bucket) for message, bucket in zip(messages, buckets)]
    return [tensor for bucket in averaged for tensor in bucket][::-1]


def _needed_for(goals: Iterable[tf.Operation], done: set[tf.Operation]) -> set[tf.Operation]:
    """These operations and all that they depend on, apart from those that are done."""
    needed, todo = set(), list(goals)
    while todo:
        if (operation := todo.pop()) not in done and operation not in needed:
            needed.add(operation)
            todo += [*(tensor.op for tensor in operation.inputs), *operation.control_inputs]
    return needed


def _compute_in_order(goals: list[tf.Operation]) -> None:
    """Make the operations that only a later goal needs wait for the goal before it.

    Otherwise TensorFlow may run the whole backward pass before it fills the first bucket, since
    no other gradient depends on that of a weight.
    """
    # TensorFlow keeps operations with side effects in their own order, so do not delay those.
    everything = goals[0].graph.get_operations()
    fixed = [each for each in everything if each.op_def.is_stateful or each.type == "Placeholder"]
    done = _needed_for([*fixed, goals[0]], set())
    for before, goal in zip(goals, goals[1:]):
        needed = _needed_for([goal], done)
        for operation in needed:
            if not any(tensor.op in needed for tensor in operation.inputs):
                operation._add_control_input(before)  # noqa: SLF001  (no public call does this)
        done |= needed
