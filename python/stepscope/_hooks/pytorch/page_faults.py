"""Measures the page faults that come from giving memory back to the system and taking it again."""

import os
import resource
from time import monotonic_ns

_SHORTEST_NS = 200_000_000

_first: tuple[int, resource.struct_rusage] | None = None


def read() -> dict[str, int] | None:
    """Returns the faults and the kernel's CPU time for each second since the first call."""
    global _first
    now_ns, now = monotonic_ns(), resource.getrusage(resource.RUSAGE_SELF)
    began_ns, first = _first = _first or (now_ns, now)
    if now_ns - began_ns < _SHORTEST_NS or _keeps_memory():
        return None
    kept_pages = (now.ru_maxrss - first.ru_maxrss) * 1024 // resource.getpagesize()
    faults = max(0, now.ru_minflt - first.ru_minflt - kept_pages)
    seconds = (now_ns - began_ns) / 1e9
    system_ns = (now.ru_stime - first.ru_stime) * 1e9
    return {"count": round(faults / seconds), "cpu_ns": round(system_ns / seconds)}


def _keeps_memory() -> bool:
    """Whether the job has another allocator, or has told glibc to keep what it frees."""
    return "malloc" in os.environ.get("LD_PRELOAD", "") or "MALLOC_MMAP_MAX_" in os.environ


def _forget() -> None:
    global _first
    _first = None


os.register_at_fork(after_in_child=_forget)
