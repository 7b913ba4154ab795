"""The same networks in PyTorch's DDP, on gloo and with channels last: ddp.py CONFIG BUCKET_MB"""

import itertools
import sys

import common
import torch
import torch.distributed as dist
from common import config
from torch import nn
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset


def convolve(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        first, second = convolve(inputs, outputs, 3, stride), convolve(outputs, outputs, 3, 1)
        self.change = nn.Sequential(first, nn.ReLU(inplace=True), second)
        self.shortcut = nn.Identity() if stride == 1 else convolve(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.shortcut(x) + self.change(x))


def network(name: str) -> nn.Module:
    if name == "cnn":
        layers = [nn.Conv2d(1, 16, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
        layers += [nn.Conv2d(16, 32, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten()]
        return nn.Sequential(*layers, nn.Linear(800, 128), nn.ReLU(), nn.Linear(128, 10))
    layers = [convolve(1, 16, 3, 1), nn.ReLU(inplace=True)]
    layers += [Block(16, 16, 1), Block(16, 32, 2), Block(32, 64, 2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def sgd(model: nn.Module, rate: float) -> torch.optim.SGD:
    nesterov = config.optimizer == "nesterov"
    return torch.optim.SGD(model.parameters(), rate, config.momentum, nesterov=nesterov, fused=True)


def main() -> None:
    dist.init_process_group("gloo")

    images, labels = common.examples()
    examples = TensorDataset(torch.tensor(images).permute(0, 3, 1, 2), torch.tensor(labels))
    batches = BatchSampler(DistributedSampler(examples), config.local_batch_size, drop_last=True)
    model = network(config.model).to(memory_format=torch.channels_last)
    # Like the trainer, it does not send batch norm's statistics at every step.
    model = nn.parallel.DistributedDataParallel(
        model,
        bucket_cap_mb=float(sys.argv[2]),
        gradient_as_bucket_view=True,
        broadcast_buffers=False,
    )
    optimizer = sgd(model, config.learning_rate * dist.get_world_size())

    epochs = itertools.repeat(DataLoader(examples, None, sampler=batches))
    for step, (x, y) in enumerate(itertools.chain.from_iterable(epochs), 1):
        optimizer.zero_grad()
        x = (x / 127.5 - 1).contiguous(memory_format=torch.channels_last)
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        common.log(step)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
