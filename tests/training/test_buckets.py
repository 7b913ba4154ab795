"""Packing gradients into messages, in this process. test_train.py sends them over real links."""

from types import SimpleNamespace

import numpy as np
import pytest

from course.training import tuning

pytestmark = pytest.mark.slow
LINKS = "user switch link link"


@pytest.mark.parametrize("seed", range(20))
def test_each_tensor_comes_back_in_its_place_from_a_few_messages(seed):
    import tensorflow as tf

    from course.training import buckets

    random = np.random.default_rng(seed)
    shapes = [random.integers(1, 9, random.integers(4)) for _ in range(random.integers(1, 40))]
    tensors = [tf.constant(random.normal(size=shape), tf.float32) for shape in shapes]
    sent = []
    found = buckets.average_in_buckets(tensors, lambda flat: sent.append(flat) or flat / 2)
    for before, after in zip(tensors, found, strict=True):
        np.testing.assert_array_equal(after, before / 2, strict=True)
    assert len(sent) <= 6 and sum(map(len, sent)) == sum(np.prod(shape) for shape in shapes)
    assert sent[0][0] == np.ravel(tensors[-1])[0]


def ancestors(operation, seen):
    for before in [*(tensor.op for tensor in operation.inputs), *operation.control_inputs]:
        if before not in seen:
            seen.add(before)
            ancestors(before, seen)
    return seen


def test_the_backward_pass_cannot_go_on_until_a_bucket_is_full():
    import keras
    import tensorflow as tf

    from course.training import buckets

    model = keras.Sequential(
        [keras.Input([8]), *(keras.layers.Dense(8, "tanh") for _ in range(21))]
    )
    seen = SimpleNamespace(messages=[])

    @tf.function(autograph=False)
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x))
        seen.gradients = tape.gradient(loss, model.trainable_weights)
        return buckets.average_in_buckets(seen.gradients, lambda x: seen.messages.append(x) or x)

    step.get_concrete_function(tf.ones([2, 8]))
    assert len(seen.messages) == 6
    waits = [
        sum(message.op in ancestors(gradient.op, set()) for message in seen.messages)
        for gradient in seen.gradients
    ]
    assert waits == sorted(waits, reverse=True) and set(waits) == {0, 1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("variables", "numbers", "settings", "expected"),
    [
        ({}, 10**6, {}, "fast"),
        ({"SLURM_JOB_NUM_NODES": "1"}, 10**6, {}, "fast"),
        ({"SLURM_JOB_NUM_NODES": "2"}, 10**6, {}, "buckets"),
        ({"SLURM_JOB_NUM_NODES": "2"}, 10**4, {}, "fast"),
        ({"SLURM_JOB_NUM_NODES": "2"}, 10**6, {"accumulate": 2}, "fast"),
        ({"SLURM_JOB_NUM_NODES": "2"}, 10**6, {"step": "compiled"}, "compiled"),
        ({"SLURM_JOB_NUM_NODES": "2", "COURSE_UNTUNED": "buckets"}, 10**6, {}, "fast"),
        ({"SLURM_JOB_NUM_NODES": "2", "COURSE_UNTUNED": "flat"}, 10**6, {}, "plain"),
        ({"SLURM_JOB_NUM_NODES": "2", "COURSE_SHARED_CORES": "2"}, 10**6, {}, "fast"),
        ({"COURSE_LINKS": LINKS, "COURSE_SHARED_CORES": "2"}, 10**6, {}, "buckets"),
        ({"COURSE_LINKS": "user switch link", "SLURM_JOB_NUM_NODES": "4"}, 10**6, {}, "fast"),
    ],
)
def test_auto_chooses_by_where_the_ranks_are_and_by_the_models_size(
    monkeypatch, variables, numbers, settings, expected
):
    from course.training import steps

    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setattr(tuning, "on_cpu", lambda: True)
    config = SimpleNamespace(**{"step": "auto", "accumulate": 1} | settings)
    assert steps.kind(config, [np.empty([numbers // 10, 10])], tuning.overlaps()) == expected
