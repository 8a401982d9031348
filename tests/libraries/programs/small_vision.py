"""Pictures and a training loop for the programs that are about loading them."""

import io

import ledger
import numpy
import torch
from PIL import Image
from small_torch import checksum


def jpeg(number, size):
    pixels = numpy.random.default_rng(number).integers(256, size=(16, 16, 3), dtype="uint8")
    Image.fromarray(pixels).resize((size, size)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def train(loader, epochs):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    nn = torch.nn
    model = nn.Sequential(
        *(nn.Conv2d(3, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 64, 3, 2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 4)),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            ledger.end_step()
    ledger.close(checksum(model))
