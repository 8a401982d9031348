"""torchvision's ImageFolder with its own augmentations, so no code of the user's makes a batch."""

from pathlib import Path

import ledger
import torch
from small_vision import jpeg, train
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2


def main():
    for number in range(480):
        folder = Path("images", str(number % 4))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(jpeg(number, 160))
    augment = v2.Compose(
        [
            *([] if ledger.FIXED else [v2.ColorJitter(0.4, 0.4, 0.4, 0.1)]),
            v2.RandomResizedCrop(64),
            v2.RandomHorizontalFlip(),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
        ]
    )
    images = ImageFolder("images", augment)
    loader = torch.utils.data.DataLoader(
        images, 16, shuffle=True, num_workers=1, persistent_workers=True
    )
    train(loader, epochs=2)


if __name__ == "__main__":
    main()
