"""The `stepscope` command: hands the process over to the native program in this package."""

import os
import signal
import sys

_TUNABLES = b"GLIBC_TUNABLES"
# Huge pages spare many page faults. With fixed thresholds, a large column that grows leaves no hole
# in the heap.
_FOR_LARGE_TRACES = (
    b"glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=0x800000:"
    b"glibc.malloc.trim_threshold=0x1000000"
)


def _original_environment() -> dict[bytes, bytes]:
    """The job must not inherit what Python added at its start, such as a coerced locale."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    original = {name: value for name, _, value in entries if name}
    # Some releases of glibc cut this variable into several as they read its settings.
    if tunables := os.environb.get(_TUNABLES):
        for setting in tunables.split(b":"):
            original.pop(setting.partition(b"=")[0], None)
        original[_TUNABLES] = tunables
    return original


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "stepscope")
    # Python ignores these two, and the job would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    environment = _original_environment()
    # These commands start no job that would inherit the setting.
    if sys.argv[1:2] in (["report"], ["diff"], ["export"]):
        environment.setdefault(_TUNABLES, _FOR_LARGE_TRACES)
    os.execve(program, ["stepscope", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
