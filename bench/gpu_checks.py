"""All that can be checked only on an NVIDIA GPU, in one command and about 10 minutes.

    python bench/gpu_checks.py [--only NAME] [--jax-python PYTHON] FOLDER

Run it with a Python that has stepscope's wheel, PyTorch for CUDA, Pillow, transformers, accelerate
and xprof. JAX for CUDA may be in another. FOLDER holds score.py and workloads/. It prints a line
for each check, and exits with 1 if any failed. A check that cannot run has failed.
"""

import argparse
import json
import mmap
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

STEPSCOPE = str(Path(sys.executable).parent / "stepscope")
# Of Control::detail_wanted, in profiler/journal/format.h.
DETAIL_WANTED_OFFSET = 52
XPROF_TOOL = """
import sys
from xprof.convert import raw_to_tool_data
data, _ = raw_to_tool_data.xspace_to_tool_data([sys.argv[1]], sys.argv[2], {})
print(data if isinstance(data, str) else data.decode())
"""

Results = Iterator[tuple[bool, str]]


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"exit {done.returncode}: {(done.stderr or done.stdout)[-400:]}")
    return done.stdout


def report_of(path: Path) -> Any:
    return json.loads(output_of(STEPSCOPE, "report", path, "--json"))


class Checks:
    def __init__(self, folder: Path, scratch: Path, jax_python: str) -> None:
        self._jax_python = jax_python
        self._folder = folder
        self._scratch = scratch

    def planted(self) -> Results:
        yield self._score("gpu", sys.executable)

    def jax(self) -> Results:
        backend = output_of(self._jax_python, "-c", "import jax; print(jax.default_backend())")
        yield backend.strip() == "gpu", f"JAX runs on the {backend.strip()}"
        yield self._score("jax", self._jax_python)

    def agreement(self) -> Results:
        """Both profilers need CUPTI to themselves, so each gets a run of the same steps."""
        trace, recording = self._scratch / "trace.json", self._scratch / "agreement"
        output_of(*self._job("healthy", 45), "--torch-profile", trace)
        output_of(*self._recorded(recording, "all"), *self._job("healthy", 45))
        ours, theirs = report_of(recording)["overview"], report_of(trace)["overview"]
        for name, mine, other in (
            ("kernels a step", ours["kernels_per_step"], theirs["kernels_per_step"]),
            ("kernel ms", ours["category_ms"]["kernel.gpu"], theirs["category_ms"]["kernel.gpu"]),
        ):
            yield abs(mine / other - 1) <= 0.02, f"{name}: {mine:.2f}, torch.profiler {other:.2f}"

        xplane = next(recording.glob("plugins/profile/*/*.xplane.pb"))
        kernels = json.loads(output_of(sys.executable, "-c", XPROF_TOOL, xplane, "kernel_stats"))
        yield bool(kernels["rows"]), f"XProf lists {len(kernels['rows'])} kernels"
        overview = output_of(sys.executable, "-c", XPROF_TOOL, xplane, "overview_page")
        step = re.search(r'"steptime_ms_average": ?"([\d.]+)"', overview)
        yield bool(step and float(step[1]) > 0), f"XProf's overview has {step and step[0]}"

    def overhead(self) -> Results:
        """The second plain run of each workload is a control, which shows the noise."""
        for case, steps, limits in (
            ("healthy", 2000, {"auto": 0.01}),
            ("launch_bound", 500, {"auto": 0.07, "off": 0.01, "all": 0.20}),
        ):
            job = self._job(case, steps)
            plain_ms = self._step_ms(job)
            recorded = {m: self._recorded(self._scratch / f"{case}-{m}", m) for m in limits}
            costs = {m: self._step_ms(run + job) / plain_ms - 1 for m, run in recorded.items()}
            noise = self._step_ms(self._job(case, 500)) / plain_ms - 1
            for mode, cost in costs.items():
                figures = f"{cost:+.1%} of {plain_ms:.1f} ms; control {noise:+.1%}"
                yield cost <= limits[mode], f"{case} with --detail {mode}: {figures}"

    def graphs(self) -> Results:
        """With --detail all the collector leaves the switch alone, so we can work it."""
        recording = self._scratch / "graphs"
        command = [*self._recorded(recording, "all"), *self._job("launch_bound", 2500), "--fixed"]
        windows = 0
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
            assert job.stdout is not None
            job.stdout.readline()
            with open(next(recording.glob("stepscope/*/journals/control")), "r+b") as file:
                control = mmap.mmap(file.fileno(), 0)
            while job.poll() is None and windows < 100:
                for wanted, seconds in ((0, 0.15), (1, 0.03)):
                    struct.pack_into("I", control, DETAIL_WANTED_OFFSET, wanted)
                    time.sleep(seconds)
                windows += 1
            struct.pack_into("I", control, DETAIL_WANTED_OFFSET, 0)
            job.communicate()
        replays = [c for c in report_of(recording)["device_calls"] if "GraphLaunch" in c["name"]]
        survived = job.returncode == 0 and windows == 100 and bool(replays)
        yield survived, f"exit {job.returncode} after {windows} windows; saw {replays}"

    def summary_delay(self) -> Results:
        ended = self._scratch / "ended"
        job = [sys.executable, self._folder / "workloads/bert_mlm.py", "--steps", 160]
        timed = ["sh", "-c", '"$@" && date +%s.%N > "$0"', ended, *job]
        output_of(*self._recorded(self._scratch / "bert", "auto"), *timed)
        delay = time.time() - float(ended.read_text())
        yield delay <= 2, f"the summary came {delay:.2f} s after the job's end"

    def _score(self, suite: str, python: str) -> tuple[bool, str]:
        score = [sys.executable, str(self._folder / "score.py"), suite]
        options = ["--stepscope", STEPSCOPE, "--python", python]
        done = subprocess.run(score + options, capture_output=True, text=True)
        return done.returncode == 0, done.stdout + done.stderr

    def _job(self, case: str, steps: int) -> list[str]:
        options = f"--case {case} --steps {steps} --device cuda --workers 4".split()
        return [sys.executable, str(self._folder / "workloads/torch_train.py"), *options]

    @staticmethod
    def _recorded(recording: Path, detail: str) -> list[str]:
        return [STEPSCOPE, "run", "-o", str(recording), "--detail", detail, "--"]

    @staticmethod
    def _step_ms(command: list[str]) -> float:
        return float(json.loads(output_of(*command).splitlines()[-1])["step_ms"])


def run(name: str, check: Callable[[], Results]) -> bool:
    began, results = time.monotonic(), []
    try:
        for result in check():
            results.append(result)
    except Exception as error:
        results.append((False, repr(error)))
    for passed, text in results:
        print("ok  " if passed else "FAIL", f"{name}: {text}")
    print(f"     {name} took {time.monotonic() - began:.0f} s", flush=True)
    return all(passed for passed, _ in results)


def main() -> None:
    names = [name for name in vars(Checks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=names)
    parser.add_argument("--jax-python", default=sys.executable)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        checks = Checks(args.folder, Path(scratch), args.jax_python)
        passed = [run(n, getattr(checks, n)) for n in ([args.only] if args.only else names)]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
