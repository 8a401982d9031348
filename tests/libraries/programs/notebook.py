"""Runs a cell in a Jupyter kernel, and prints what it prints."""

from pathlib import Path

from jupyter_client.manager import run_kernel

CELL = f"""
import sys, time
sys.path.append({str(Path(__file__).parent)!r})
import ledger, torch
from small_torch import checksum, mlp

def norm(weights):
    return sum(w * w for w in weights.flatten().tolist())

model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(80):
    model(torch.randn(32, 256)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    norm(model[0].weight)
    ledger.end_step()
ledger.close(checksum(model))
"""

if __name__ == "__main__":
    with run_kernel() as kernel:
        kernel.execute_interactive(CELL)
