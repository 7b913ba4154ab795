"""`./run bench`: the trainer against its rivals, and links against formulas, on two cores."""

import argparse
import io
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from statistics import median

import course
from benchmarks import field, links, prediction, rivals
from benchmarks.intervals import LOOKS, Estimate, until_decided
from course.slurm import commands
from tools.sandbox import cancel_jobs, sandbox

MODELS = ("cnn", "resnet")
BATCH = 64


@dataclass
class Race:
    title: str
    ours: str
    theirs: str
    targets: tuple[float, float]  # for each of MODELS
    turn_s: float = 1
    on_link: bool = False


RACES = {
    "recipe": Race("Against the untuned recipe", "trainer", "recipe", (2.5, 2.5)),
    "tuned": Race("Against the tuned Keras recipe", "trainer", "tuned recipe", (1.5, 1.5)),
    "ddp": Race("Against PyTorch DDP", "trainer", "ddp", (1.3, 1.0)),
    "limit": Race("Against no communication", "trainer", "silent", (0.85, 0.9)),
    "four": Race("Four ranks, against two", "four ranks", "trainer", (0.7, 0.7)),
    "busy": Race("Beside a busy process, against alone", "busy", "trainer", (0.4, 0.4)),
    "raw": Race("TFRecords of raw pixels, against memory", "raw", "memory", (0.95, 0.95)),
    "png": Race("TFRecords of PNGs, against memory", "png", "memory", (0.95, 0.95)),
    "dashboard": Race("With a dashboard, against none", "dashboard", "trainer", (0.95, 0.95), 3),
    "adapter": Race("The Keras adapter, against the trainer", "adapter", "trainer", (0.9, 0.9)),
}
# The row `network`. The ResNet's two ranks are on a link that makes its allreduce slow.
ON_LINK = [
    Race(f"On a link, {title}", ours, theirs, (target, target), on_link=True)
    for title, ours, theirs, target in (
        ("against no communication", "trainer", "silent", 0.9),
        ("against PyTorch DDP", "trainer", "ddp", 1.1),
        ("against the tuned Keras recipe", "trainer", "tuned recipe", 1.5),
        ("the Keras adapter against the trainer", "adapter", "trainer", 0.9),
    )
]
WAITS = ("start", "submit", "import")


def row(title: str, found: Estimate, target: float, note: str, at_most: bool = False) -> str:
    cells = [title, f"{'≤' if at_most else '≥'} {target:.3g}"]
    cells += [f"{found.mean:.2f} ({found.low:.2f} to {found.high:.2f})", str(len(found.samples))]
    return f"| {' | '.join([*cells, found.verdict(target, at_most), note])} |"


def pair(
    number: int, ours: Callable[[], float], theirs: Callable[[], float]
) -> tuple[float, float]:
    """Measure both. They take turns to go first."""
    return (ours(), theirs()) if number % 2 else (theirs(), ours())[::-1]


def ratio_of(
    ours: Callable[[], float], theirs: Callable[[], float], target: float, most: int
) -> tuple[Estimate, list[float]]:
    """Ours over theirs, and the median of each."""
    pairs: list[tuple[float, float]] = []

    def sample(number: int) -> float:
        pairs.append(pair(number, ours, theirs))
        return pairs[-1][0] / pairs[-1][1]

    return until_decided(sample, target, most), [median(side) for side in zip(*pairs, strict=True)]


def race(what: Race, model: str, most: int) -> str:
    target = what.targets[MODELS.index(model)]
    network, link = rivals.link(model) if what.on_link else (None, "")
    arguments, setting = rivals.best(what.theirs, model, network)
    with (
        field.contender(what.ours, model, what.turn_s, network=network) as ours,
        field.contender(what.theirs, model, what.turn_s, arguments, network=network) as theirs,
    ):
        images = BATCH * (4 if what.ours == "four ranks" else 2)
        found, rates = ratio_of(
            lambda: images * ours.turn(), lambda: 2 * BATCH * theirs.turn(), target, most
        )
    note = "; ".join(filter(None, ["{:,.0f} and {:,.0f} images/s".format(*rates), setting, link]))
    if what.ours == "busy":
        note += f"; the slowest ten steps took {ours.longest_gap_s:.1f} s"
    return row(f"{what.title}: {model}", found, target, note)


def first_step(model: str, most: int) -> str:
    ours, theirs = (partial(field.first_step_s, name, model) for name in ("trainer", "recipe"))
    found, seconds = ratio_of(ours, theirs, 1 / 3, min(most, 10))
    note = "{:.1f} and {:.1f} s".format(*seconds)
    return row(f"Time to the first step, against the recipe: {model}", found, 1 / 3, note, True)


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def submitting(most: int) -> str:
    field.use_profile(sbatch=["--hold"])
    from_a_cell = partial(course.train, "fashion_cnn", ranks=2, again=True)
    bare = partial(commands.run, "practice", "sbatch", str(from_a_cell().script))

    def extra(number: int) -> float:
        ours, theirs = pair(number, partial(timed, from_a_cell), partial(timed, bare))
        return ours - theirs

    found = until_decided(extra, 0.2, most, ratios=False)
    cancel_jobs()
    field.use_two_cores()
    return row("Submitting, beyond bare sbatch (s)", found, 0.2, "with `course` imported", True)


def starting(title: str, arguments: list[str], most: int) -> str:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    found = until_decided(lambda _: timed(run), 0.3, most, ratios=False)
    return row(f"`{title}` (s)", found, 0.3, "with Python's own start", True)


def rows(names: list[str], models: list[str], most: int) -> Iterator[Callable[[], str]]:
    for name in names:
        if name == "submit":
            yield partial(submitting, most)
        elif name == "network":
            yield from (partial(race, each, "resnet", most) for each in ON_LINK)
        elif name == "links":
            yield links.collectives
        elif name == "prediction":
            yield prediction.replays
        elif name == "import":
            yield partial(starting, "import course", ["-c", "import course"], most)
            yield partial(starting, "course --help", ["-m", "course", "--help"], most)
        else:
            measure = first_step if name == "start" else partial(race, RACES[name])
            yield from (partial(measure, model, most) for model in models)


def main() -> None:
    parser = argparse.ArgumentParser("./run bench", description=__doc__)
    everything = [*RACES, "network", *WAITS, "links", "prediction"]
    parser.add_argument("rows", nargs="*", help=f"some of: {' '.join(everything)}")
    parser.add_argument("--model", choices=MODELS, help="only this one")
    parser.add_argument("--most", type=int, choices=LOOKS, default=40, help="samples for a row")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(everything):
        parser.error(f"there is no row {min(unknown)}. Choose from: {' '.join(everything)}")
    models = [options.model] if options.model else list(MODELS)
    print("| Row | Target | Measured (99% interval) | Samples | Verdict | Medians |")
    print("|---" * 6 + "|", flush=True)
    for each in (signal.SIGTERM, signal.SIGHUP):  # leave no job frozen
        signal.signal(each, signal.default_int_handler)
    with sandbox():
        field.use_two_cores()
        for measure in rows(options.rows or everything, models, options.most):
            with redirect_stdout(io.StringIO()):  # what each submission says
                line = measure()
            print(line, flush=True)
