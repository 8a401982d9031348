"""Prints what a PyTorch program could notice of a profiler, to be compared with and without."""

import copy
import inspect
import io
import pickle
import traceback
import warnings

import torch
from torch import nn
from torch._dynamo.testing import CompileCounter
from torch._dynamo.utils import counters
from torch.utils.data import DataLoader


class Broken:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        warnings.warn("look up", stacklevel=4)
        raise KeyError(index)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x):
        return self.layer(x).relu()


def show_frames(action):
    try:
        action()
    except Exception as error:
        print(repr(error), [frame.name for frame in traceback.extract_tb(error.__traceback__)])


torch.manual_seed(0)
model, batch = Net(), torch.rand(2, 4)

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    show_frames(lambda: next(iter(DataLoader(Broken()))))
print([(warning.filename, warning.lineno) for warning in caught])
show_frames(lambda: model(torch.rand(3)))
print(inspect.signature(torch.save), torch.save.__code__.co_name)
print(pickle.loads(pickle.dumps(torch.save)) is torch.save, model._compiled_call_impl)

copy.deepcopy(iter(DataLoader(range(4)))._dataset_fetcher)
saved = io.BytesIO()
torch.save(copy.deepcopy(model), saved)
print(b"stepscope" in saved.getvalue(), torch.fx.symbolic_trace(model).code)
if hasattr(torch.jit, "script"):
    print(torch.jit.script(model)(batch).tolist(), torch.jit.trace(model, batch)(batch).tolist())

backend = CompileCounter()
whole = torch.compile(model, backend=backend, fullgraph=True)
optimizer = torch.optim.Adam(model.parameters())


@torch.compile(backend=backend)
def train_step():
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


@torch.compile(backend=backend)
def epoch(loader):
    for rows in loader:
        torch.save(model(rows).sum(), io.BytesIO())


with warnings.catch_warnings(record=True) as caught:
    for _ in range(4):
        print(whole(batch).tolist())
        train_step()
    epoch(DataLoader(batch))
print([str(warning.message) for warning in caught])
print(backend.frame_count, backend.op_count, sorted(counters["graph_break"].values()))

with torch.profiler.profile() as profile:
    model(batch)
print([event.name for event in profile.events()])
