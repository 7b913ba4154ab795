"""Where the trainer's time goes, on two ranks: its start, its operations, and its input.

./run python -m benchmarks.parts
"""

import io
import re
from collections import defaultdict
from contextlib import redirect_stdout
from statistics import median

from benchmarks import field
from benchmarks.speed import MODELS
from tools.sandbox import sandbox

ROUNDS = 3


def conversions(model: str) -> str:
    """oneDNN's own log names each change of a tensor's layout, and ends the line with its time."""
    log = field.script(model, "operations.py", "--onednn").wait().output
    steps = log.count("STEP\n")
    times = [float(each) for each in re.findall(r"(?m),exec,cpu,reorder,.*,([\d.e-]+)$", log)]
    return f"CLOCK TensorFlow: oneDNN's layout conversions (ms): {sum(times) / steps}\n"


if __name__ == "__main__":
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with sandbox(), redirect_stdout(io.StringIO()):
        field.use_two_cores()
        folders = [str(field.shards(kind)) for kind in ("raw", "png")]
        for model in MODELS * ROUNDS:
            scripts = [["clocks.py", *folders], ["operations.py"], ["torch_operations.py"]]
            said = "".join(field.script(model, *each).wait().output for each in scripts)
            said += conversions(model)
            for name, value in re.findall(r"(?m)^CLOCK (.*): (\S+)$", said):
                found[name][model].append(float(value))
    print("| Part |", " | ".join(MODELS), "|")
    for name, values in found.items():
        print(f"| {name} |", " | ".join(f"{median(values[m]):.1f}" for m in MODELS), "|")
