"""Hooks for PyTorch, installed once the job has imported it.

Everything but ops is recorded from Python, so that it works with any release. Nothing that
torch.compile traces is replaced.
"""

import sys
from types import ModuleType
from typing import Any

from stepscope import _native
from stepscope._hooks.imports import when_imported
from stepscope._hooks.pytorch import loaders, modules, optimizers, workers
from stepscope._hooks.spans import attempt, opener, patch, warn

# The releases whose RecordFunction interface matches profiler/torch/ops.cc.
OLDEST_TESTED, NEWEST_TESTED = (2, 4), (2, 16)


def install(torch: ModuleType) -> None:
    attempt("PyTorch's ops", _attach_ops, torch)
    attempt("module calls", modules.install, torch)
    attempt("optimizers", optimizers.install, torch)
    attempt("DataLoader", loaders.install, torch)
    attempt("DataLoader workers", workers.install, torch)
    attempt("autograd", _hook_backward, torch)
    attempt("torch.save", _hook_save, torch)
    attempt("CUDA's start", _hook_cuda_start, torch)
    attempt("torch.distributed", _hook_rank)
    when_imported("torch._dynamo.convert_frame", _hook_dynamo)
    when_imported("torch._inductor.compile_fx", _hook_inductor)


def _attach_ops(torch: ModuleType) -> None:
    version = str(torch.__version__)
    release = tuple(int(part) for part in version.split(".")[:2])
    if not (OLDEST_TESTED <= release <= NEWEST_TESTED and _native.attach_torch()):
        warn(
            f"Ops are not recorded, as PyTorch {version} is untested. Steps, loaders and stacks "
            "are, and the model's time is estimated from stack samples."
        )


def _hook_backward(torch: ModuleType) -> None:
    name = _native.intern("backward", "backward")

    def before(_arguments: object) -> int:
        _native.begin(name)
        return name

    def after(_name: int, _result: object) -> None:
        _native.end(name)
        workers.sync_detail()

    patch(torch.autograd, "_engine_run_backward", before, after)


def _hook_save(torch: ModuleType) -> None:
    patch(torch.serialization, "save", opener("checkpoint", "torch.save"))
    vars(torch)["save"] = torch.serialization.save


def _hook_cuda_start(torch: ModuleType) -> None:
    def before(_arguments: object) -> None:
        warn(
            "The job uses a GPU, whose activity is not recorded. Time on it is unknown, not idle: "
            "it shows as kernel.cpu in whichever call waited for it."
        )

    if hasattr(torch._C, "_cuda_init"):
        patch(torch._C, "_cuda_init", before)


def _hook_rank() -> None:
    """mp.spawn sets no RANK, so the process group is the first to tell it."""

    def before(arguments: tuple[Any, ...]) -> None:
        if arguments[0] is not None:
            _native.set_rank(arguments[0].rank())

    if groups := sys.modules.get("torch.distributed.distributed_c10d"):
        patch(groups, "_update_default_pg", before)


def _hook_dynamo(convert_frame: ModuleType) -> None:
    def before(arguments: tuple[Any, ...]) -> int:
        name = _native.intern("compile", f"torch.compile of {arguments[0].co_name}")
        _native.begin(name)
        return name

    patch(convert_frame, "_compile", before)


def _hook_inductor(compile_fx: ModuleType) -> None:
    """Backward graphs are compiled later, outside Dynamo."""
    patch(compile_fx, "fx_codegen_and_compile", opener("compile", "Inductor"))
