"""Writes or reads the folder `data` with one library: `real_readers.py pillow write`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

ROWS = np.random.default_rng(0).integers(255, size=(16, 200, 300), dtype=np.uint8)


def pillow(writes):
    from PIL import Image

    def convert(index):
        path = f"data/{index}.{'jpg' if index % 2 else 'png'}"
        return Image.fromarray(ROWS[index]).save(path) if writes else Image.open(path).load()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(convert, range(len(ROWS))))


def numpy(writes):
    if writes:
        np.save("data/rows.npy", ROWS)
        np.savez("data/rows.npz", rows=ROWS)
    else:
        assert (np.load("data/rows.npy") == np.load("data/rows.npz")["rows"]).all()


def h5py(writes):
    import h5py

    with h5py.File("data/rows.h5", "w" if writes else "r") as file:
        if writes:
            file.create_dataset("rows", data=ROWS, chunks=(1, 50, 300))
        assert all((file["rows"][index] == ROWS[index]).all() for index in (3, 11, 0))


def pyarrow(writes):
    from pyarrow import parquet, table

    if not writes:
        assert parquet.read_table("data").num_rows == ROWS.size
    for index, rows in enumerate(ROWS if writes else ()):
        parquet.write_table(table({"x": rows.ravel()}), f"data/{index}.parquet", 20_000)


def tfrecord(writes):
    import tensorflow as tf

    paths = [f"data/{index}.tfrecord" for index in range(len(ROWS))]
    if not writes:
        assert sum(1 for _ in tf.data.TFRecordDataset(paths, num_parallel_reads=4)) == 16 * 20
    for path, rows in zip(paths, ROWS if writes else (), strict=False):
        with tf.io.TFRecordWriter(path) as writer:
            for _ in range(20):
                writer.write(rows.tobytes())


globals()[sys.argv[1]](writes=sys.argv[2] == "write")
