"""The fused batch norm against Keras's own, on a CPU. A GPU would use cuDNN's kernel for it."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def keras():
    import keras

    yield keras
    keras.mixed_precision.set_global_policy("float32")


def test_fused_batch_norm_is_keras_batch_norm(keras, tmp_path):
    import tensorflow as tf

    from course.training import batch_norm

    x = np.random.default_rng(0).normal(2, 3, (3, 2, 2, 4)).astype("float32")

    def outcome(fused):
        keras.utils.set_random_seed(0)
        norm = keras.layers.BatchNormalization
        layers = [norm(momentum=0.5, gamma_initializer="normal"), keras.layers.Dense(4)]
        layers += [norm(scale=False), norm(axis=1), norm(trainable=False), keras.layers.Flatten()]
        model = keras.Sequential([keras.Input(x.shape[1:]), *layers, norm()])
        if fused:
            batch_norm.fuse(model)
            assert "call" in vars(layers[0])
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x, training=True) ** 3)
        gradients = tape.gradient(loss, model.trainable_weights)
        model.save(tmp_path / "model.keras")
        loaded = keras.models.load_model(tmp_path / "model.keras")
        return np.concatenate([loss, *gradients, *model.get_weights(), loaded(x)], axis=None)

    np.testing.assert_allclose(outcome(True), outcome(False), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("policy", "given", "rounding", "is_fused"),
    [
        ("mixed_float16", "float16", 2**-9, True),
        ("mixed_bfloat16", "bfloat16", 2**-6, True),
        ("mixed_float16", "float32", 2**-9, True),
        ("bfloat16", "bfloat16", 0, False),  # the kernel needs float32 weights
    ],
)
def test_in_16_bits(keras, policy, given, rounding, is_fused):
    import tensorflow as tf

    from course.training import batch_norm

    # The squares of these numbers do not fit in float16, so the statistics must be float32.
    x, direction = np.random.default_rng(0).normal(size=(2, 4, 3, 3, 8))
    x *= 300
    keras.mixed_precision.set_global_policy(policy)

    def outcome(fused):
        layer = keras.layers.BatchNormalization(momentum=0.5)
        model = keras.Sequential([keras.Input(x.shape[1:], dtype=given), layer])
        if fused:
            batch_norm.fuse(model)

        @tf.function(autograph=False)
        def step(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = model(x, training=True)
                loss = tf.reduce_sum(tf.cast(y, tf.float32) * direction.astype("float32"))
            return [y, *tape.gradient(loss, [x, *model.trainable_weights])]

        traced = step.get_concrete_function(inputs := tf.cast(x, given))
        assert ("FusedBatchNorm" in str(traced.graph.as_graph_def())) == (fused and is_fused)
        return [each.numpy() for each in [*traced(inputs), *model.non_trainable_weights]]

    for ours, theirs in zip(outcome(True), outcome(False), strict=True):
        assert ours.dtype == theirs.dtype
        ours, theirs = ours.astype(float), theirs.astype(float)
        assert np.abs(ours - theirs).max() <= rounding * np.abs(theirs).max()
