"""The same step by operation in PyTorch, from its profiler, with no messages."""

import ddp
import torch
from common import config

from course.logger import launcher_rank

STEPS = 30
GROUPS = {"sgd": "optimizer", "conv": "convolutions", "batch_norm": "batch norm", "": "other"}

model = ddp.network(config.model).to(memory_format=torch.channels_last)
optimizer = ddp.sgd(model, config.learning_rate)
images = torch.rand(config.local_batch_size, 1, 28, 28).to(memory_format=torch.channels_last)
labels = torch.randint(10, [config.local_batch_size])


def train() -> None:
    for _ in range(STEPS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()


train()
with torch.profiler.profile() as profile:
    train()
found = dict.fromkeys(GROUPS.values(), 0.0)
for each in profile.key_averages():
    group = next(group for part, group in GROUPS.items() if part in each.key.lower())
    found[group] += each.self_cpu_time_total / 1000
for name, total in found.items() if launcher_rank() == 0 else ():
    print(f"CLOCK PyTorch: {name} (ms): {total / STEPS}")
