"""WebDataset's shards, decoded in a worker."""

import ledger
import webdataset
from PIL import ImageFilter
from small_vision import jpeg, train
from torchvision.transforms.functional import to_tensor


def denoise(image):
    return image if ledger.FIXED else image.filter(ImageFilter.MedianFilter(5))


def prepare(sample):
    return to_tensor(denoise(sample["jpg"])), sample["cls"]


def main():
    with webdataset.ShardWriter("shard-%d.tar", maxcount=240, verbose=0) as shards:
        for number in range(960):
            shards.write({"__key__": str(number), "jpg": jpeg(number, 64), "cls": number % 4})
    samples = webdataset.WebDataset("shard-{0..3}.tar", shardshuffle=False).decode("pil")
    batches = samples.map(prepare).batched(16)
    train(webdataset.WebLoader(batches, batch_size=None, num_workers=1), epochs=1)


if __name__ == "__main__":
    main()
