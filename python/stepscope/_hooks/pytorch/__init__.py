"""Hooks for PyTorch, installed once the job has imported it.

Everything but ops is recorded from Python, so that it works with any release. Only functions inside
PyTorch's public ones are replaced: torch.compile stops tracing at the public one, and could not
trace ours.
"""

import sys
from types import ModuleType

from stepscope import _native
from stepscope._hooks.pytorch import (
    compiler,
    devices,
    interface,
    learning,
    loaders,
    memory,
    modules,
    no_grad,
    optimizers,
    ranks,
    settings,
    shapes,
    workers,
)
from stepscope._hooks.spans import attempt, opener, patch, warn

_CREATE_GRAPH = 3  # Its place among the arguments of autograd's engine.


def install(torch: ModuleType) -> None:
    attempt("PyTorch's ops", _attach_ops, torch)
    attempt("PyTorch's allocators", memory.install, torch)
    attempt("module calls", modules.install, torch)
    attempt("no_grad", no_grad.install, torch)
    attempt("optimizers", optimizers.install, torch)
    attempt("DataLoader", loaders.install, torch)
    attempt("DataLoader workers", workers.install, torch)
    attempt("autograd", _hook_backward, torch)
    attempt("torch.save", _hook_save, torch)
    attempt("CUDA", devices.install, torch)
    attempt("torch.distributed", ranks.install)
    compiler.install()


def catch_up(torch: ModuleType) -> None:
    # Both creating an optimizer and using torch.compile import Dynamo.
    if "torch._dynamo.convert_frame" in sys.modules:
        modules.withdraw()
    optimizers.catch_up(torch)
    ranks.catch_up(torch)
    settings.catch_up()
    memory.catch_up()
    _native.stop_routine()


def _attach_ops(torch: ModuleType) -> None:
    change = interface.change_in_ops(torch)
    if change is None and _native.attach_torch():
        attempt("the shapes of PyTorch's ops", shapes.install, torch)
    else:
        warn(
            f"Ops are not recorded, as PyTorch {torch.__version__} is untested and "
            f"{change or 'lacks a function that stepscope calls'}. Steps, loaders and stacks are "
            "still recorded, and the model's time is estimated from stack samples."
        )


def _hook_backward(torch: ModuleType) -> None:
    name = optimizers.BACKWARD

    def before(arguments: tuple[object, ...]) -> int:
        learning.has_begun = True
        # On a GPU this thread sleeps through any backward pass, so sleep is no sign of waiting for
        # ranks.
        _native.begin(name, syncs_ranks=ranks.in_process_group and not torch.cuda._initialized)
        settings.differentiates_twice |= arguments[_CREATE_GRAPH : _CREATE_GRAPH + 1] == (True,)
        if settings.wants_graph:
            settings.note_backward(arguments)
        return name

    patch(torch.autograd, "_engine_run_backward", _native.before_backward(before), _native.end_call)


def _hook_save(torch: ModuleType) -> None:
    saving, module = opener("checkpoint", "torch.save"), torch.serialization
    for part in ("_open_zipfile_writer", "_save", "_legacy_save"):
        patch(module, part, saving)
    patch(module._open_zipfile_writer_file, "__exit__", saving)
