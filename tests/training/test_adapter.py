"""`course.distribute` on two real ranks, against plain `fit` in one process."""

import json
from pathlib import Path

import numpy as np
import pytest

import course

SCRIPT = """
import json
import horovod.tensorflow as hvd
import keras
import numpy as np
import course

hvd.init()
rank, found = hvd.rank(), {}
random = np.random.default_rng(0)
x = random.normal(size=(371, 6)).astype("float32")
y = (x[:, :1] > 0).astype("float32")
x, y, test_x, test_y = x[:320], y[:320], x[320:], y[320:]


def build(seed, *extra, optimizer=None, built=True):
    keras.utils.set_random_seed(seed)
    layers = [keras.layers.Dense(8, "tanh"), *extra, keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input([6])] * built + layers)
    optimizer = optimizer or keras.optimizers.SGD(0.2, momentum=0.9, global_clipnorm=0.3)
    metrics = ["accuracy", keras.metrics.AUC(name="auc")]
    model.compile(optimizer, "binary_crossentropy", metrics=metrics)
    return model


def fit(name, model, part, batch_size, **options):
    held_out = (test_x[part], test_y[part])
    options = {"epochs": 2, "shuffle": False, "verbose": 0, "validation_data": held_out} | options
    history = model.fit(x[part], y[part], batch_size=batch_size, **options).history
    found[name] = history | {"weights": np.concatenate(model.get_weights(), axis=None).tolist()}


def refused(name, attempt):
    try:
        attempt()
    except ValueError as error:
        found[name] = str(error)


def warm_up(batch, logs):
    alone.optimizer.learning_rate = min(0.2, 0.1 + 0.1 * int(alone.optimizer.iterations) / 20)


mine = slice(rank, None, 2)
alone = build(0)
by_hand = keras.callbacks.LambdaCallback(on_train_batch_begin=warm_up)
fit("alone", alone, slice(None), 16, callbacks=[by_hand])
seen = []
spy = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: seen.append(logs["val_auc"]))
fit("together", course.distribute(build(rank), warmup_epochs=1), mine, 8, callbacks=[spy])
found["seen"] = seen
late = build(rank, keras.layers.BatchNormalization(), optimizer="adam", built=False)
fit("late", course.distribute(late), mine, 8, validation_data=None)
refused("unequal", lambda: late.fit(x[: 32 + rank], y[: 32 + rank], batch_size=8))
decaying = build(0, optimizer=keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 9)))
refused("schedule", lambda: course.distribute(decaying, warmup_epochs=1).fit(x, y))
json.dump(found, open(f"rank{rank}.json", "w"))
"""


@pytest.mark.slurm
def test_fit_on_two_ranks_is_fit_in_one_process_with_twice_the_batch():
    Path("fit.py").write_text(SCRIPT)
    job = course.submit("fit.py", nodes=2).wait(300)
    zero, one = (json.loads(Path(f"rank{rank}.json").read_text()) for rank in (0, 1))

    assert zero["together"] == one["together"]
    assert zero["together"].keys() == zero["alone"].keys() > {"weights", "val_auc", "loss"}
    for name, values in zero["alone"].items():
        np.testing.assert_allclose(zero["together"][name], values, atol=1e-5, err_msg=name)
    assert one["seen"] == zero["together"]["val_auc"]  # the user's callbacks get the averages

    assert zero["late"] == one["late"]  # batch-norm statistics too
    assert "[4, 5] steps" in one["unequal"] and "is a schedule" in one["schedule"]

    steps, losses = job.series("loss")
    assert steps[:4] == [10, 20, 30, 40] and min(job.series("images_per_s_global")[1]) > 0
    np.testing.assert_allclose(np.reshape(losses[:4], (2, 2)).mean(1), zero["alone"]["loss"], 1e-4)
    np.testing.assert_allclose(job.series("learning_rate")[1][:3], [0.145, 0.195, 0.2], 1e-5)
    assert job.series("val_accuracy")[1] == zero["together"]["val_accuracy"]


ACROSS_NODES = """
import course.training
import json
import horovod.tensorflow as hvd
import keras
import numpy as np
import course

with course.tuned():
    hvd.init()
random = np.random.default_rng(0)
x, y = random.integers(50, size=(96, 4)), random.normal(size=(96, 1)).astype("float32")
sent, allreduce = set(), hvd.allreduce
hvd.allreduce = lambda tensor, **how: sent.add(str(tensor.shape)) or allreduce(tensor, **how)


def fit(prepare, part, batch_size, **options):
    keras.utils.set_random_seed(0)
    wide = [keras.layers.Dense(units, "tanh") for units in (140, 150, 160, 170)]
    layers = [keras.layers.Embedding(50, 4), keras.layers.Flatten(), *wide, keras.layers.Dense(1)]
    model = prepare(keras.Sequential([keras.Input([4], dtype="int64"), *layers]))
    model.compile(keras.optimizers.SGD(0.01, momentum=0.9), "mse", **options)
    model.fit(x[part], y[part], batch_size=batch_size, epochs=2, shuffle=False, verbose=0)
    return np.concatenate(model.get_weights(), axis=None)


mine, alone = slice(hvd.rank(), None, 2), fit(lambda model: model, slice(None), 16)
ways = [{}, {"steps_per_execution": 3}, {"run_eagerly": True}]
errors = [float(abs(fit(course.distribute, mine, 8, **way) - alone).max()) for way in ways]
json.dump([errors, sorted(sent)], open(f"rank{hvd.rank()}.json", "w"))
"""


@pytest.mark.slurm
def test_across_nodes_fit_sends_buckets_and_learns_the_same(namespaces):
    Path("fit.py").write_text(ACROSS_NODES)
    course.submit("fit.py", nodes=2, network="1Gbit").wait(300)
    for rank in (0, 1):
        errors, sent = json.loads(Path(f"rank{rank}.json").read_text())
        assert max(errors) < 1e-5
        # From the output back to the kernel of 160 x 170, and then one layer at a time.
        assert {f"({171 + 161 * 170},)", f"({151 * 160},)", f"({141 * 150},)"} <= set(sent)
