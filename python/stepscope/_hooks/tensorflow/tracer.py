"""TensorFlow's own tracer, which alone knows its ops and the stages of tf.data."""

import ctypes
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

from stepscope._hooks.compiled import windows
from stepscope._hooks.spans import patch

_WARNING = 1  # An absl::LogSeverity.


def internal(name: str) -> ModuleType:
    return sys.modules[f"tensorflow.python.{name}"]


def install(profiler: ModuleType) -> None:
    patch(profiler, "start", windows.make_room)
    patch(profiler, "start_server", windows.give_way_to_server)


class _Zero:
    """Some releases read an option that can be a truth value as one, and then reject it."""

    def __index__(self) -> int:
        return 0


class _TensorFlowTracer(windows.Tracer):
    number = 1

    def __init__(self) -> None:
        self.session: Any = None
        # Marks that each trace needs in order to be read. The keys keep them free of repeats.
        self.legend: dict[str, str] = {}

    def is_tracing_function(self) -> bool:
        return not internal("eager.context").executing_eagerly()

    def uses_device(self) -> bool:
        devices = internal("eager.context").context().list_logical_devices()
        return any(device.device_type in ("GPU", "TPU") for device in devices)

    def is_taken(self) -> bool:
        return internal("profiler.profiler_v2")._profiler is not None

    def start(self, folder: str) -> None:
        # Without devices of its own it must not touch CUPTI, which another framework may be using.
        options = {} if windows.runs_model_on_device(self) else {"device_tracer_level": _Zero()}
        session = internal("profiler.internal._pywrap_profiler").ProfilerSession()
        with _quietly():
            session.start(folder, options)
        self.session = session

    def event(self, text: str) -> Any:
        return internal("profiler.internal._pywrap_traceme").TraceMe(text)

    def mark(self, text: str) -> None:
        self.event(text).Stop()

    def stop(self, export: bool) -> None:
        session, self.session = self.session, None
        with _quietly():
            if export:
                for text in list(self.legend.values()):
                    self.mark(text)
                session.export_to_tb()
            del session


TRACER = _TensorFlowTracer()


@contextmanager
def _quietly() -> Iterator[None]:
    """Each session would otherwise add five lines to the job's standard error."""
    get_level, set_level = _log_level_accessors()
    level = get_level()
    set_level(max(level, _WARNING))
    try:
        yield
    finally:
        set_level(level)


@cache
def _log_level_accessors() -> tuple[Callable[[], int], Callable[[int], object]]:
    """Abseil's symbols have its release in their names, which only TensorFlow's headers tell."""
    root = os.path.dirname(sys.modules["tensorflow"].__file__ or "")
    try:
        with open(f"{root}/include/absl/base/options.h", encoding="utf-8") as header:
            (release,) = re.findall(
                r"#define ABSL_OPTION_INLINE_NAMESPACE_NAME (\w+)", header.read()
            )
        library = ctypes.PyDLL(f"{root}/libtensorflow_framework.so.2", os.RTLD_NOLOAD)
        scope = f"_ZN4absl{len(release)}{release}"
        return (
            library[f"{scope}11MinLogLevelEv"],
            library[f"{scope}14SetMinLogLevelENS0_18LogSeverityAtLeastE"],
        )
    except (OSError, ValueError, AttributeError):
        return lambda: 0, lambda _level: None
