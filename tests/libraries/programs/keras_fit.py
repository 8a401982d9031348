"""Keras 3 on the back end that KERAS_BACKEND names."""

import math

import keras
import ledger
import numpy


def synthesise(index):
    if ledger.FIXED:
        return numpy.sin(numpy.arange(256) * index)
    return [sum(math.sin(index * t * k) / k for k in range(1, 30)) for t in range(256)]


class Tones(keras.utils.PyDataset):
    def __len__(self):
        return 40

    def __getitem__(self, batch):
        indices = numpy.arange(32 * batch, 32 * batch + 32)
        return numpy.array([synthesise(int(i)) for i in indices], "float32"), indices % 10


def main():
    keras.utils.set_random_seed(0)
    dense = keras.layers.Dense
    model = keras.Sequential(
        [keras.Input((256,)), dense(1024, "relu"), dense(1024, "relu"), dense(10, "softmax")]
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    clock = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: ledger.end_step())
    held_out = numpy.ones((64, 256), "float32"), numpy.zeros(64)
    history = model.fit(
        Tones(), epochs=2, shuffle=False, validation_data=held_out, callbacks=[clock], verbose=0
    )
    ledger.close(history.history["loss"][-1])


if __name__ == "__main__":
    main()
