"""Flax's NNX with Optax."""

import math

import ledger
import numpy
import optax
from flax import nnx


def synthesise(index):
    if ledger.FIXED:
        return numpy.sin(numpy.arange(256) * index)
    return [sum(math.sin(index * t * k) / k for k in range(1, 30)) for t in range(256)]


@nnx.jit
def train_step(model, optimizer, inputs, labels):
    def loss_of(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(inputs), labels).mean()

    loss, gradients = nnx.value_and_grad(loss_of)(model)
    optimizer.update(model, gradients)
    return loss


def main():
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(
        *(nnx.Linear(256, 1024, rngs=rngs), nnx.relu, nnx.Linear(1024, 1024, rngs=rngs), nnx.relu),
        nnx.Linear(1024, 10, rngs=rngs),
    )
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)
    for indices in numpy.arange(32 * 80).reshape(80, 32):
        inputs = numpy.array([synthesise(int(i)) for i in indices], "float32")
        loss = float(train_step(model, optimizer, inputs, indices % 10))
        ledger.end_step()
    ledger.close(loss)


if __name__ == "__main__":
    main()
