"""Make the races fair: find each rival's best setting, and a link that suits this machine."""

import re
from functools import cache
from statistics import fmean, median

from benchmarks import field

# The values to try without a link, and on one. DDP's default of 25 MB makes a single bucket.
CHOICES = {
    "ddp": ("{} MB buckets", ["25", "0.1"], ["0.1", "0.05", "0.02", "0.005"]),
    "tuned recipe": ("{} inter-op threads", ["1", "2"], ["1", "2"]),
}
TURNS = 4


@cache
def link(model: str) -> tuple[str, str]:
    """The rate at which an allreduce takes as long as the backward pass, and a note on it."""
    found = re.findall(r"BACKWARD (\S+) (\d+)", field.script(model, "backward.py").wait().output)
    seconds, size = fmean(float(each) for each, _ in found), int(found[0][1])
    # Each of two ranks sends as many bytes as the gradients have.
    megabits = round(8 * size / seconds / 1e6)
    return f"{megabits}Mbit", f"emulated, {megabits} Mbit/s for {1000 * seconds:.0f} ms"


@cache
def best(name: str, model: str, network: str | None) -> tuple[list[str], str]:
    """A rival's fastest arguments, and a note on them. Each value races the best one so far."""
    if name not in CHOICES:
        return [], ""
    note, without_link, on_link = CHOICES[name]
    winner, *others = on_link if network else without_link
    for other in others:
        with (
            field.contender(name, model, arguments=[winner], network=network) as first,
            field.contender(name, model, arguments=[other], network=network) as second,
        ):
            if median(second.turn() / first.turn() for _ in range(TURNS)) > 1:
                winner = other
    return [winner], note.format(winner)
