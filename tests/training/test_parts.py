"""The trainer's parts, in this process."""

import io
import tarfile
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from course.inputs.config import load_config

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def parts():
    names = ("arrays", "data", "devices", "models", "schedule", "steps")
    return SimpleNamespace(**{name: import_module(f"course.training.{name}") for name in names})


def config(name="cifar10_cnn", **settings):
    return SimpleNamespace(**load_config(name, settings)[0].model_dump())


@pytest.fixture
def cifar(tmp_path):
    """CIFAR-10's own format, small. An image's red plane holds its number."""
    names = [f"data_batch_{n}.bin" for n in range(1, 6)] + ["test_batch.bin"]
    with tarfile.open(tmp_path / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for file, name in enumerate(names):
            numbers = range(13 * file, 13 * file + 13)
            raw = b"".join(
                bytes([n % 10] + [n] * 1024 + [200] * 1024 + list(range(32)) * 32) for n in numbers
            )
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(raw)
            archive.addfile(member, io.BytesIO(raw))
    return tmp_path


def numbers(batches):
    return [[int(image[16, 16, 0]) for image in images] for images, _ in batches]


def test_cifar_10_is_read_with_its_planes_in_place(parts, cifar):
    (images, labels), (test_images, _) = parts.arrays.cifar10(cifar)
    assert (images.shape, test_images.shape) == ((65, 32, 32, 3), (13, 32, 32, 3))
    assert images[47, 3, 9].tolist() == [47, 200, 9]
    assert labels[47] == 7


@pytest.mark.parametrize("ranks", [1, 3, 14])
def test_shares_are_disjoint_and_equal_and_validation_is_whole(parts, cifar, ranks):
    settings = config(data_path=str(cifar), epochs=2, local_batch_size=2, accumulate=2)
    shares = [parts.data.load(settings, rank, ranks, None) for rank in range(ranks)]
    steps = 65 // (4 * ranks)
    seen = np.array([numbers(share.train) for share in shares])
    assert seen.shape == (ranks, 2 * steps, 4)
    first, second = seen[:, :steps].ravel(), seen[:, steps:].ravel()
    assert len(set(first)) == len(set(second)) == len(first)
    assert first.tolist() != second.tolist()
    held_out = sum((sum(numbers(share.validation), []) for share in shares), [])
    assert sorted(held_out) == list(range(65, 78))


def test_a_holdout_is_not_trained_on_and_leaves_the_test_split_unused(parts, cifar):
    settings = config(data_path=str(cifar), epochs=1, local_batch_size=5, holdout=10)
    share = parts.data.load(settings, 0, 1, None)
    assert sorted(sum(numbers(share.train), [])) == list(range(55))
    assert numbers(share.validation) == [list(range(55, 65))]


def test_the_seed_decides_the_order(parts, cifar):
    def order(seed):
        settings = config(data_path=str(cifar), epochs=1, local_batch_size=8, seed=seed)
        return numbers(parts.data.load(settings, 0, 1, None).train)

    assert order(1) == order(1) != order(2)


def test_a_batch_larger_than_the_data_is_refused(parts, cifar):
    with pytest.raises(SystemExit, match="Too few examples"):
        parts.data.load(config(data_path=str(cifar)), 0, 2, None)


def test_augmentation_shifts_and_flips(parts):
    image = np.arange(1, 26, dtype=np.uint8).reshape(5, 5)
    uniform = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0.9], [0.7, 0.5, 0]], np.float32)
    batch = np.stack([image[..., None]] * 3)
    same, flipped, moved = parts.data.shift_and_flip(batch, uniform).numpy()[..., 0]
    assert (same == image).all() and (flipped == image[:, ::-1]).all()
    assert (moved[:4] == image[1:]).all() and not moved[4].any()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"lr_scaling": "none"}, {0: 1, 899: 1}),
        ({"lr_scaling": "sqrt"}, {0: 4, 899: 4}),
        ({"warmup_epochs": 2}, {0: 1, 10: 8.5, 20: 16, 899: 16}),
        ({"lr_decay": "cosine"}, {0: 16, 450: 8, 900: 0}),
        ({"lr_decay": "steps"}, {299: 16, 300: 1.6, 600: 0.16, 800: 0.016}),
    ],
)
def test_schedule(parts, settings, expected):
    rate = parts.schedule.Schedule(config("hello", learning_rate=1, epochs=90, **settings), 16, 10)
    assert {step: float(rate(step)) for step in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"optimizer": name} for name in ("sgd", "nesterov", "adam", "rmsprop")]
    + [{"precision": "mixed_float16", "accumulate": 2}, {"precision": "mixed_bfloat16"}]
    + [{"step": "compiled", "precision": "mixed_float16", "accumulate": 2, "optimizer": "adam"}]
    + [{"step": "compiled", "precision": "mixed_bfloat16", "optimizer": "rmsprop"}],
    ids=str,
)
def test_each_optimizer_and_precision_learns(parts, settings):
    import keras

    chosen = config("hello", **settings)
    try:
        share = parts.data.load(chosen, 0, 1, None)
        model = parts.models.build(chosen, share.image_shape, share.classes)
        optimizer = parts.schedule.optimizer(chosen, parts.schedule.Schedule(chosen, 1, 10))
        stepper = parts.steps.Stepper(chosen, model, optimizer, lambda x: x, False)
        batches = iter(share.train)
        first, _, last = (stepper.run(batches, count)["loss"] for count in (1, 40, 1))
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert model.layers[1].compute_dtype == chosen.precision.removeprefix("mixed_")
    assert last < first / 4


def test_all_kinds_of_step_apply_the_averaged_gradients(parts):
    import keras

    def outcome(step, average):
        chosen = config("hello", step=step, weight_decay=0.01, lr_decay="cosine")
        keras.utils.set_random_seed(0)
        share = parts.data.load(chosen, 0, 1, None)
        model = parts.models.build(chosen, share.image_shape, share.classes)
        optimizer = parts.schedule.optimizer(chosen, parts.schedule.Schedule(chosen, 1, 10))
        stepper = parts.steps.Stepper(chosen, model, optimizer, average, False)
        result = stepper.run(iter(share.train), 3)
        return np.concatenate(model.get_weights(), axis=None), result

    # Halving is the average with a second rank whose gradients are zero.
    kinds = ("fast", "buckets", "compiled", "plain", "timed")
    fast, *others, timed = (outcome(step, lambda x: x / 2) for step in kinds)
    for weights, result in (*others, timed):
        np.testing.assert_allclose(weights, fast[0], atol=1e-6)
        assert result["loss"] == pytest.approx(fast[1]["loss"], abs=1e-5)
    assert not np.allclose(outcome("fast", lambda x: x)[0], fast[0], atol=1e-4)
    seconds = [timed[1][f"{part}_s"] for part in ("data_wait", "compute", "allreduce", "update")]
    assert min(seconds) > 0 and sum(seconds) <= timed[1]["step_time_s"]


@pytest.mark.parametrize(
    ("precision", "rounding"), [("float32", 1e-4), ("mixed_float16", 0.05), ("mixed_bfloat16", 0.3)]
)
def test_xla_and_fused_batch_norm_change_a_resnet_alike(parts, precision, rounding):
    import keras
    import tensorflow as tf

    def change(step):
        shape = {"dataset": "synthetic", "image_size": 8, "classes": 3, "train_examples": 64}
        chosen = config(
            "fashion_resnet", step=step, precision=precision, local_batch_size=8, **shape
        )
        keras.utils.set_random_seed(0)
        share = parts.data.load(chosen, 0, 1, None)
        model = parts.models.build(chosen, share.image_shape, share.classes)
        before = model.get_weights()
        optimizer = parts.schedule.optimizer(chosen, parts.schedule.Schedule(chosen, 1, 10))
        stepper = parts.steps.Stepper(chosen, model, optimizer, lambda x: x, False)
        stepper.run(batches := iter(share.train), 1)
        fused = any("call" in vars(layer) for layer in model.layers)
        assert fused == (step == "plain")
        if not fused:
            graph = stepper.graph["fast"].get_concrete_function(batches, tf.constant(1)).graph
            functions = graph.as_graph_def().library.function
            names = str(
                [each.signature.name for each in functions if each.attr["_XlaMustCompile"].b]
            )
            assert "_backpropagate_" in names and "_update_" in names and "_fast_" not in names
        moved = [new - old for new, old in zip(model.get_weights(), before, strict=True)]
        trained = [
            each for each, weight in zip(moved, model.weights, strict=True) if weight.trainable
        ]
        return np.concatenate(trained, axis=None), np.concatenate(moved, axis=None)

    try:
        for compiled, fused in zip(change("compiled"), change("plain"), strict=True):
            assert np.linalg.norm(compiled - fused) < rounding * np.linalg.norm(fused)
    finally:
        keras.mixed_precision.set_global_policy("float32")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("resnet50_synthetic", 25_636_712), ("resnet101_synthetic", 44_707_176)],
)
def test_the_big_resnets_are_the_standard_ones(parts, name, parameters):
    import keras

    with keras.StatelessScope(initialize_variables=False):
        assert parts.models.build(config(name), (224, 224, 3), 1000).count_params() == parameters


@pytest.mark.parametrize(("visible", "chosen"), [("abcd", "c"), ("c", "c")])
def test_a_rank_picks_its_own_gpu_whether_it_sees_one_or_all(parts, monkeypatch, visible, chosen):
    stand_in = mock.MagicMock()
    stand_in.config.list_physical_devices.return_value = [SimpleNamespace(name=n) for n in visible]
    monkeypatch.setattr(parts.devices, "tf", stand_in)
    parts.devices.claim(2)
    assert stand_in.config.set_visible_devices.call_args.args[0].name == chosen


@pytest.mark.parametrize("variable", ["SLURM_GPUS_ON_NODE", "COURSE_GPUS"])
def test_a_gpu_that_tensorflow_cannot_see_is_an_error(parts, monkeypatch, variable):
    monkeypatch.setattr(parts.devices.tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setenv(variable, "0")
    assert parts.devices.claim(0) == "CPU"
    monkeypatch.setenv(variable, "1")
    with pytest.raises(SystemExit, match="was given a GPU, but TensorFlow sees none"):
        parts.devices.claim(0)
