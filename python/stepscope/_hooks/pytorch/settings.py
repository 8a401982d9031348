"""Reads, once in a while, the facts about the job that no span holds.

They are its debugging switches, its threads, its page faults, its optimizers' settings and its
embedding tables. None is read from a tensor's data, so no device is waited for.
convert/model/frameworks.h describes each.
"""

import gc
import os
import sys
from time import monotonic_ns
from typing import Any

from stepscope import _native
from stepscope._hooks.pytorch import page_faults, tables
from stepscope._hooks.spans import warn

# A setting's attributes, by its name and subject.
Settings = dict[tuple[str, str], dict[str, int]]

# The intervals double, so that a short run has several readings too.
_FIRST_INTERVAL_NS = 250_000_000
_INTERVAL_NS = 2_000_000_000
_INTERVAL_PER_COST = 2000
_MOST_OPTIMIZERS = 16
# Some releases of Python freeze a few hundred objects of their own.
_FEWEST_FROZEN = 5000


class _Group:
    """Settings that are read together."""

    def __init__(self) -> None:
        self.due_ns = 0
        self._interval_ns = _FIRST_INTERVAL_NS
        self._recorded: Settings = {}

    def record(self, settings: Settings, began_ns: int) -> None:
        """What no longer holds is recorded once more, with no count."""
        gone: Settings = {key: {} for key in self._recorded}
        for (name, subject), attributes in (gone | settings).items():
            _native.instant(_native.intern("setting", f"{name}:{subject}"), **attributes)
        self._recorded, now_ns = settings, monotonic_ns()
        self.due_ns = now_ns + max(self._interval_ns, _INTERVAL_PER_COST * (now_ns - began_ns))
        self._interval_ns = min(2 * self._interval_ns, _INTERVAL_NS)

    def give_up(self, error: Exception) -> None:
        self.due_ns = sys.maxsize
        warn(f"Some settings are not recorded, so needless work may go unnoticed: {error!r}")


class _Reading:
    """Lasts from a step of one optimizer to its next, so that it sees the whole of one step."""

    def __init__(self) -> None:
        self.optimizers: dict[int, tuple[str, str, int]] = {}
        self.lookups: tables.Lookups | None = None
        self.cost_ns = 0


_switches, _optimizers = _Group(), _Group()
_reading: _Reading | None = None
_is_heap_frozen = False
differentiates_twice = False
wants_graph = False  # Whether to call note_backward(). Most steps are spared that call.


def note_switches() -> None:
    """Call as a step ends."""
    global _is_heap_frozen
    if monotonic_ns() < _switches.due_ns:
        return
    # Counting frozen objects walks them all. That is done only once, so it delays no reading.
    _is_heap_frozen = _is_heap_frozen or gc.get_freeze_count() >= _FEWEST_FROZEN
    began_ns = monotonic_ns()
    try:
        _switches.record(_read_switches(sys.modules["torch"]), began_ns)
    except Exception as error:
        _switches.give_up(error)


def note_optimizer(optimizer: Any) -> None:
    """Call after its step."""
    global _reading, wants_graph
    if (began_ns := monotonic_ns()) >= _switches.due_ns:
        note_switches()
    if began_ns < _optimizers.due_ns:
        return
    reading, _reading, wants_graph = _reading or _Reading(), None, False
    try:
        with sys.modules["torch"]._C.DisableTorchFunction():
            goes_on = _add_optimizer(reading, optimizer)
    except Exception as error:
        _optimizers.give_up(error)
        return
    if goes_on:
        reading.cost_ns += monotonic_ns() - began_ns
        _reading, wants_graph = reading, reading.lookups is not None
    else:
        _optimizers.record(_of_optimizers(reading), began_ns - reading.cost_ns)


def note_backward(arguments: tuple[Any, ...]) -> None:
    """Call before autograd's engine runs, with its arguments."""
    if (reading := _reading) is None or reading.lookups is None:
        return
    began_ns = monotonic_ns()
    try:
        with sys.modules["torch"]._C.DisableTorchFunction():
            reading.lookups.add_graph(arguments[0])
    except Exception:
        reading.lookups = None  # The graph's attributes are private, and differ between releases.
    reading.cost_ns += monotonic_ns() - began_ns


def next_due_ns() -> int:
    return min(_switches.due_ns, _optimizers.due_ns)


def catch_up() -> None:
    """A new recording lacks the earlier readings."""
    _switches.due_ns = _optimizers.due_ns = 0


def _add_optimizer(reading: _Reading, optimizer: Any) -> bool:
    """Returns whether the reading goes on."""
    if id(optimizer) in reading.optimizers or len(reading.optimizers) == _MOST_OPTIMIZERS:
        return False
    groups = optimizer.param_groups
    updated = [p for group in groups for p in group["params"] if p.grad is not None]
    dense = [p for p in updated if not p.grad.is_sparse]
    fusable = (
        type(optimizer).__module__.startswith("torch.optim.")
        and len(dense) == len(updated)
        and all(map(_gains_by_fusing, groups))
        and all(p.is_floating_point() for p in updated)
    )
    reading.optimizers[id(optimizer)] = (
        "fusable optimizer" if fusable else "other optimizer",
        type(optimizer).__name__,
        sum(p.numel() * p.element_size() for p in dense),
    )
    if reading.lookups is None and any(map(tables.is_large, dense)):
        reading.lookups = tables.Lookups()
    return True


def _gains_by_fusing(group: dict[str, Any]) -> bool:
    # With no momentum, SGD makes only one pass anyway.
    can_be_fused = "fused" in group and not group["fused"] and not group.get("differentiable")
    return can_be_fused and group.get("momentum") != 0


def _of_optimizers(reading: _Reading) -> Settings:
    settings: Settings = {}
    for name, kind, size in reading.optimizers.values():
        settings.setdefault((name, kind), {"count": 1, "bytes": 0})["bytes"] += size
    for table in reading.lookups.little_used() if reading.lookups else ():
        sums = settings.setdefault(("dense table", table.kind), {"count": 0, "rows": 0, "bytes": 0})
        sums["count"] += table.lookups
        sums["rows"] += table.rows
        sums["bytes"] += table.size
    return settings


def _read_switches(torch: Any) -> Settings:
    tracer = _tracer()
    switches = {
        ("deterministic", ""): torch.are_deterministic_algorithms_enabled(),
        ("launch blocking", ""): os.environ.get("CUDA_LAUNCH_BLOCKING") == "1",
        ("no memory caching", ""): os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING") == "1",
        ("double backward", ""): differentiates_twice,
        ("frozen heap", ""): _is_heap_frozen,
        ("tracer", tracer): tracer != "",
    }
    settings = {key: {"count": 1} for key, is_on in switches.items() if is_on}
    if faults := page_faults.read():
        settings["page faults", ""] = faults
    return settings | {("op threads", ""): {"count": torch.get_num_threads()}}


def _tracer() -> str:
    """Names the tool that Python calls for each line, call or allocation, if there is one."""
    for function, setter in (
        (sys.gettrace(), "sys.settrace"),
        (sys.getprofile(), "sys.setprofile"),
    ):
        if function is not None:
            package = str(getattr(function, "__module__", type(function).__module__))
            return setter if package in ("__main__", "builtins") else package.partition(".")[0]
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and (profiler := monitoring.get_tool(monitoring.PROFILER_ID)):
        return str(profiler) if monitoring.get_events(monitoring.PROFILER_ID) else ""
    tracemalloc = sys.modules.get("_tracemalloc")
    return "tracemalloc" if tracemalloc and tracemalloc.is_tracing() else ""
