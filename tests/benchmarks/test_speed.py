"""The benchmark's arithmetic and fairness. Speed itself is not tested."""

import json
import random
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

import course
from benchmarks import field, rivals, speed, turns
from benchmarks.intervals import until_decided
from course.inputs.config import load_config


def noisy(true, seed, spread=0.1):
    chance = random.Random(seed)
    return lambda number: true * chance.lognormvariate(0, spread)


def test_a_clear_result_stops_early_and_a_close_one_says_that_it_is_undecided():
    clear, close = (until_decided(noisy(true, 1), 1, 40) for true in (2, 1.001))
    assert (clear.verdict(1), len(clear.samples)) == ("met", 5)
    assert (clear.verdict(1, at_most=True), clear.verdict(5)) == ("missed", "missed")
    assert (close.verdict(1), len(close.samples)) == ("undecided", 40)


def test_stopping_early_gives_a_false_verdict_in_under_5_percent_of_runs():
    verdicts = [until_decided(noisy(1, seed), 1, 40).verdict(1) for seed in range(1000)]
    assert 950 < verdicts.count("undecided") < 1000


def test_the_two_sides_take_turns_to_go_first():
    order = []
    ours, theirs = (lambda: order.append("ours") or 6), (lambda: order.append("theirs") or 3)
    found, medians = speed.ratio_of(ours, theirs, 1, 5)
    assert order[:4] == ["theirs", "ours", "ours", "theirs"]
    assert (found.mean, medians) == (pytest.approx(2), [6, 3])


@pytest.mark.slow
def test_the_pytorch_networks_are_the_same_size_as_the_trainers():
    from course.training import models

    Path("config.json").write_text("{}")
    program = f"""
import sys; sys.path.insert(0, {str(field.SCRIPTS)!r})
import ddp, torch
for name in {speed.MODELS}:
    network = ddp.network(name)
    assert network(torch.zeros(2, 1, 28, 28)).shape == (2, 10)
    print(sorted(each.numel() for each in network.parameters()))
"""
    theirs = subprocess.check_output([sys.executable, "-c", program, "config.json"], text=True)
    for name, line in zip(speed.MODELS, theirs.splitlines(), strict=True):
        config = SimpleNamespace(**load_config(f"fashion_{name}", {})[0].model_dump())
        ours = models.build(config, (28, 28, 1), 10).trainable_weights
        assert sorted(weight.numpy().size for weight in ours) == json.loads(line)


def test_a_row_gives_the_target_the_interval_and_the_verdict():
    samples = [1.9, 2.1, 2.0, 1.8, 2.2]
    found = until_decided(lambda number: samples[number], 1.3, 5, ratios=False)
    # The standard error is 0.0707, and Student's t is 4.604 at 99% with 4 degrees of freedom.
    row = "| Ours | ≥ 1.3 | 2.00 (1.67 to 2.33) | 5 | met | a note |"
    assert speed.row("Ours", found, 1.3, "a note") == row
    missed = row.replace("≥", "≤").replace("met", "missed")
    assert speed.row("Ours", found, 1.3, "a note", at_most=True) == missed


def test_a_rival_gets_its_fastest_setting(monkeypatch):
    speeds = {"25": 3, "0.1": 2, "0.05": 1, "0.02": 5, "0.005": 4}

    def contender(name, model, arguments, network):
        return nullcontext(SimpleNamespace(turn=lambda: speeds[arguments[0]]))

    monkeypatch.setattr(field, "contender", contender)
    best = rivals.best.__wrapped__
    assert best("ddp", "resnet", "50Mbit") == (["0.02"], "0.02 MB buckets")
    assert best("ddp", "resnet", None) == (["25"], "25 MB buckets")
    assert best("silent", "resnet", None) == ([], "")


def test_the_link_carries_the_gradients_in_the_time_of_the_backward_pass(monkeypatch):
    job = SimpleNamespace(wait=lambda: job, output="BACKWARD 0.03 250000\nBACKWARD 0.05 250000\n")
    monkeypatch.setattr(field, "script", lambda model, name: job)
    assert rivals.link.__wrapped__("resnet") == ("50Mbit", "emulated, 50 Mbit/s for 40 ms")


COUNT_STEPS = """import course, itertools, time
for step in itertools.count(1):
    course.log(step=step, loss=1 / step)
    time.sleep(0.05)
"""


@pytest.mark.slurm
def test_a_job_is_frozen_while_its_rival_has_a_turn():
    Path("count.py").write_text(COUNT_STEPS)
    jobs = [course.submit("count.py", name=name) for name in ("ours", "theirs")]

    def steps():
        return [len(job.series("loss")[0]) for job in jobs]

    with turns.running(jobs[0]) as ours, turns.running(jobs[1]) as theirs:
        theirs.turn()
        ours.turn()
        before = steps()
        steps_per_s = ours.turn()
        after = steps()
    assert after[0] > before[0] and after[1] == before[1]
    assert 0 < steps_per_s < 21  # the script sleeps, so a busy machine can only lower this
    assert [job.wait(120, check=False).state for job in jobs] == ["CANCELLED"] * 2


@pytest.mark.slurm
@pytest.mark.parametrize(
    ("rows", "count"),
    [
        (["submit"], 1),
        pytest.param(list(speed.RACES), len(speed.RACES), marks=pytest.mark.long),
        pytest.param(["network"], len(speed.ON_LINK), marks=pytest.mark.long),
    ],
)
def test_bench_prints_each_row_with_its_interval(rows, count):
    tools = Path(__file__).parents[2] / "tools"
    command = [sys.executable, tools, "bench", "--model", "cnn", "--most", "5", *rows]
    table = subprocess.check_output(command, text=True)
    found = re.findall(r"\| (\S+) \((\S+) to (\S+)\) \| 5 \| (?:met|missed|undecided) \|", table)
    assert len(found) == count
    assert all(float(low) <= float(mean) <= float(high) for mean, low, high in found)
