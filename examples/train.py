"""A small image classifier with a slow augmentation. It knows nothing of stepscope.

stepscope run -- python examples/train.py
stepscope run -- python examples/train.py --vectorised    # after following the advice
"""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader

SIDE, CLASSES = 48, 10


def wobble(image: torch.Tensor) -> torch.Tensor:
    """Shifts each row sideways by a little."""
    shifts = torch.randint(-2, 3, (SIDE,))
    for channel in image:
        for row, shift in zip(channel, shifts, strict=True):
            row.copy_(row.roll(int(shift)))
    return image


def wobble_vectorised(image: torch.Tensor) -> torch.Tensor:
    columns = (torch.arange(SIDE) - torch.randint(-2, 3, (SIDE, 1))) % SIDE
    return image.gather(2, columns.expand(3, SIDE, SIDE))


class Shapes:
    def __init__(self, length: int, vectorised: bool) -> None:
        self.length = length
        self.augment = wobble_vectorised if vectorised else wobble

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        label = index % CLASSES
        image = torch.rand(3, SIDE, SIDE)
        image[:, : 4 * label] += 1
        return self.augment(image), label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--vectorised", action="store_true")
    args = parser.parse_args()

    torch.set_num_threads(1)
    loader = DataLoader(Shapes(args.steps * 64, args.vectorised), batch_size=64, num_workers=1)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, CLASSES),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step, (images, labels) in enumerate(loader):
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
