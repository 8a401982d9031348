"""Accelerate, with gradient accumulation."""

import accelerate
import ledger
import torch
from small_torch import checksum, mlp, tones


def main():
    accelerator = accelerate.Accelerator(gradient_accumulation_steps=2)
    model = mlp()
    model, optimizer, loader = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), tones(100)
    )
    for inputs, labels in loader:
        with accelerator.accumulate(model):
            accelerator.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
            optimizer.step()
            optimizer.zero_grad()
        if accelerator.sync_gradients:
            ledger.end_step()
    ledger.close(checksum(model))


if __name__ == "__main__":
    main()
