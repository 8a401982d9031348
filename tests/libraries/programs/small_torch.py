"""A model and some data for the programs that are about something else."""

import math

import torch
from ledger import FIXED

WIDTH = 256


def mlp():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    return torch.nn.Sequential(
        linear(WIDTH, 1024), relu(), linear(1024, 1024), relu(), linear(1024, 10)
    )


def synthesise(index):
    if FIXED:
        return torch.sin(torch.arange(WIDTH) * float(index))
    overtones = range(1, 30)
    return torch.tensor([sum(math.sin(index * t * k) / k for k in overtones) for t in range(WIDTH)])


class Tones(torch.utils.data.Dataset):
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return synthesise(index), index % 10


def tones(batches, **options):
    return torch.utils.data.DataLoader(Tones(32 * batches), batch_size=32, **options)


def checksum(model):
    return sum(weights.detach().double().sum() for weights in model.parameters())
