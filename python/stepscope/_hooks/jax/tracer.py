"""JAX's own tracer, which alone knows what XLA runs."""

import sys
from types import ModuleType
from typing import Any

from stepscope._hooks.compiled import windows
from stepscope._hooks.spans import patch


def internal(name: str) -> ModuleType:
    return sys.modules[f"jax._src.{name}"]


def install(profiler: ModuleType) -> None:
    patch(profiler, "start_trace", windows.make_room)
    patch(profiler, "start_server", windows.give_way_to_server)


class _JaxTracer(windows.Tracer):
    number = 2

    def __init__(self) -> None:
        self._session: Any = None
        self._folder = ""

    def is_tracing_function(self) -> bool:
        return not internal("core").trace_state_clean()

    def uses_device(self) -> bool:
        return bool(internal("xla_bridge").default_backend() != "cpu")

    def is_taken(self) -> bool:
        # Profile-guided scheduling starts sessions of its own.
        by_job = internal("profiler")._profile_state.profile_session is not None
        return by_job or bool(internal("config").enable_pgle.value)

    def start(self, folder: str) -> None:
        profiler = internal("profiler")._profiler
        options = profiler.ProfileOptions()
        options.python_tracer_level = 0
        options.enable_hlo_proto = False
        self._session, self._folder = profiler.ProfilerSession(options), folder

    def mark(self, text: str) -> None:
        with internal("profiler").TraceAnnotation(text):
            pass

    def stop(self, export: bool) -> None:
        session, self._session = self._session, None
        if export:
            # Its own export would also write all events as JSON.
            with open(f"{self._folder}/jax.xplane.pb", "wb") as file:
                file.write(session.stop())


TRACER = _JaxTracer()
