"""How much default recording slows a job's steps.

    python bench/step_overhead.py [OPTION...] -- SCRIPT [ARGUMENT...]

The script must run more steps than are measured. A machine's speed drifts by more than the cost in
question, so three copies run side by side and take short turns: plain, recorded, and plain again
as a control. All processes of a copy, stepscope's included, are stopped outside its turns.
"""

import argparse
import mmap
import os
import random
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

TURN_S = 0.1
WARM_UP_STEPS = 5
# By default, how often glibc hands a process's memory back differs from one process to the next,
# and moves its step time by several percent. Keeping the memory also makes steps shorter.
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
COUNTER = struct.Struct("q")

# Runs the script, and publishes how many optimizer steps or calls of a tf.function it has made.
COUNTING_RUNNER = """
import mmap, runpy, sys
with open(sys.argv[1], "r+b") as file:
    steps = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
def count(*_): steps[0] += 1
if sys.argv[2] == "torch":
    from torch.optim.optimizer import register_optimizer_step_post_hook
    register_optimizer_step_post_hook(count)
else:
    from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
    call = Function.__call__
    Function.__call__ = lambda *args, **kwargs: count() or call(*args, **kwargs)
del sys.argv[:3]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Copy:
    def __init__(self, job: list[str], flags: list[str] | None, cleanup: ExitStack) -> None:
        """With no `flags`, it runs without stepscope."""
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=".")))
        with open(folder / "steps", "w+b") as file:
            file.truncate(COUNTER.size)
            self._counter = mmap.mmap(file.fileno(), 0)
        stepscope = [str(Path(sys.executable).parent / "stepscope"), "run", "-o", str(folder)]
        python, *arguments = job
        command = [python, "-c", COUNTING_RUNNER, str(folder / "steps"), *arguments]
        self._process = subprocess.Popen(
            command if flags is None else [*stepscope, *flags, "--", *command],
            env=os.environ | STEADY_MALLOC,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        cleanup.callback(self._process.wait)
        cleanup.callback(self._signal, signal.SIGKILL)
        while self._steps_so_far() < WARM_UP_STEPS:
            time.sleep(0.001)
        self._signal(signal.SIGSTOP)
        self.steps = 0
        self.seconds = 0.0

    def take_turn(self) -> None:
        steps, began = self._steps_so_far(), time.perf_counter()
        self._signal(signal.SIGCONT)
        time.sleep(TURN_S)
        self._signal(signal.SIGSTOP)
        self.seconds += time.perf_counter() - began
        self.steps += self._steps_so_far() - steps

    def _signal(self, number: int) -> None:
        os.killpg(self._process.pid, number)

    def _steps_so_far(self) -> int:
        if self._process.poll() is not None:
            sys.exit("The job ended before it had run enough steps.")
        return int(COUNTER.unpack(self._counter)[0])


def measure_round(job: list[str], flags: list[str], steps: int) -> tuple[float, float, float]:
    """Returns the plain step in ms, and by what part the recorded and the control's are longer."""
    with ExitStack() as cleanup:
        copies = [Copy(job, each, cleanup) for each in (None, flags, None)]
        while min(copy.steps for copy in copies) < steps:
            for copy in random.sample(copies, len(copies)):
                copy.take_turn()
    plain, recorded, control = (copy.seconds / copy.steps for copy in copies)
    return plain * 1e3, recorded / plain - 1, control / plain - 1


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tensorflow", metavar="PYTHON", help="for a job of one tf.function")
    parser.add_argument("--paused", action="store_true", help="serve, and wait for captures")
    parser.add_argument("job", nargs="+")
    args = parser.parse_args()
    runner = [args.tensorflow, "tensorflow"] if args.tensorflow else [sys.executable, "torch"]
    row = "{:8} step {:6.2f} ms   recorded {:+6.2%}   control {:+6.2%}"
    flags = ["--paused", "--serve", "0"] if args.paused else []
    rounds = []
    for number in range(1, args.rounds + 1):
        rounds.append(measure_round(runner + args.job, flags, args.steps))
        print(row.format(f"round {number}", *rounds[-1]), flush=True)
    print(row.format("median", *map(statistics.median, zip(*rounds, strict=True))))


if __name__ == "__main__":
    main()
