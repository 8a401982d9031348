"""What runs in each Python process of a recorded job. It imports little, to start quickly."""

import gc
import os
import sys
from types import CodeType, ModuleType

from stepscope import _native
from stepscope._hooks.imports import when_imported


def install() -> None:
    if not _attach():
        return
    os.register_at_fork(after_in_child=_attach)
    gc.callbacks.append(_native.on_gc)
    when_imported("torch", _install_torch_hooks)


def _attach() -> bool:
    return _native.attach(sys.hexversion, round(sys.getswitchinterval() * 1e6), CodeType)


def _install_torch_hooks(torch: ModuleType) -> None:
    from stepscope._hooks import pytorch

    pytorch.install(torch)
