"""Spans for calls of outermost modules, which show the steps of a loop with no optimizer.

Module.__call__ reads each module's `_compiled_call_impl`, which is normally None. Supplying one
needs no hook that would be copied or pickled with a model. Ours is withdrawn as soon as an
optimizer steps in a loop or torch.compile is used, so Dynamo never sees it.
"""

import sys
import threading
from types import CodeType, ModuleType
from typing import Any

from stepscope import _native
from stepscope._hooks.pytorch import devices, memory, no_grad, settings, token_ids

# Their modules prepare the model's input, often one sample at a time, or score its output.
_NO_MODELS = ("torchvision.transforms.", "torchaudio.transforms.", "torchmetrics.")


class _ThreadState(threading.local):
    inside = False


class _OutermostCall:
    """A descriptor that reads as None, except to Module.__call__ outside any other module."""

    def __init__(self, caller: CodeType) -> None:
        self._caller = caller
        self._thread = _ThreadState()
        self._withdrawn = False
        # Module.__call__ reads the attribute twice: to check it, and to call it. If the first read
        # gave a function, the second must too, whatever other threads do in between.
        self._first_reading: int | None = None
        self._promised: set[int] = set()

    def __get__(self, module: Any, _owner: type | None = None) -> _native.Intercept | None:
        if self._thread.inside or module is None:
            return None
        frame, thread = sys._getframe(1), threading.get_ident()
        if frame.f_code is not self._caller or str(type(module).__module__).startswith(_NO_MODELS):
            return None
        if self._first_reading is None:
            self._first_reading = frame.f_lasti
        is_first = frame.f_lasti == self._first_reading
        self._promised.add(thread)
        declines = is_first and self._withdrawn
        if declines or not is_first:
            self._promised.discard(thread)
            if self._withdrawn:
                self.withdraw()
        if declines:
            return None
        return _native.Intercept(
            module._call_impl, lambda args: self._begin(module, args), self._end
        )

    def withdraw(self) -> None:
        self._withdrawn = True
        if not self._promised:
            sys.modules["torch"].nn.Module._compiled_call_impl = None

    def _begin(self, module: object, arguments: tuple[Any, ...]) -> int:
        no_grad.note_model_call(getattr(module, "training", False))
        memory.note_model(module, arguments)
        name = _native.intern("forward", type(module).__name__)
        _native.sync_detail()
        sequences, length = token_ids.shape_of(arguments, self._caller)
        _native.begin(name, object=id(module), sequences=sequences, length=length)
        self._thread.inside = True
        return name

    def _end(self, name: int, _result: object) -> None:
        self._thread.inside = False
        devices.note_memory()
        settings.note_switches()
        _native.end(name)


def install(torch: ModuleType) -> None:
    module_type = torch.nn.Module
    module_type._compiled_call_impl = _OutermostCall(module_type._wrapped_call_impl.__code__)


def withdraw() -> None:
    no_grad.stop_counting_distributions()
    answer = vars(sys.modules["torch"].nn.Module).get("_compiled_call_impl")
    if isinstance(answer, _OutermostCall):
        answer.withdraw()
