"""How the time and memory of `stepscope report` grow with the ranks of a simulated job.

python bench/ranks/measure.py bazel-bin/bench/ranks/simulate [--steps N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEPSCOPE = str(Path(sys.executable).parent / "stepscope")


def measure(simulator: str, ranks: int, steps: int) -> None:
    late = ranks * 2 // 3
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([simulator, folder, str(ranks), str(steps), str(late)], check=True)
        began = time.perf_counter()
        with subprocess.Popen(
            [STEPSCOPE, "report", folder], stdout=subprocess.PIPE, text=True
        ) as job:
            assert job.stdout is not None
            report = " ".join(job.stdout.read().split())
            _, _, usage = os.wait4(job.pid, 0)
        seconds = time.perf_counter() - began
    if f"for rank {late}, which is in sort_by_length" not in report:
        sys.exit(f"rank {late} was not named: {report}")
    print(f"{ranks:5} ranks: {seconds:5.2f} s {usage.ru_maxrss * 1024 / 1e6:5.0f} MB; {late} named")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator")
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()
    for ranks in (128, 256, 512, 1024):
        measure(args.simulator, ranks, args.steps)


if __name__ == "__main__":
    main()
