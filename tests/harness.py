"""Runs the installed stepscope as a user would.

A test must hold on a machine that is overloaded, or that stops for a moment. There a sleep has only
a lower bound, one step can move a mean, and any process may be late. So tests count, use medians,
compare figures of the same run, and wait for events. A deadline only catches a hang.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from system import need_compiler, python_of

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
# 12 steps on an H100, each with a pageable copy of 256 MB.
GPU_TRACE = ROOT / "tests/recordings/pageable_copy.pt.trace.json.gz"
# 30 unmarked steps of Keras 3, of which each waits 70.7 ms for the second branch of a zip.
TENSORFLOW_TRACE = ROOT / "tests/recordings/zip_branches_keras.xplane.pb.gz"
# Traces with known answers that are too large to keep here, or are not ours to copy.
SHARED = Path(os.environ.get("STEPSCOPE_SHARED", ROOT.parent / "shared"))
STEPSCOPE = str(Path(sys.executable).parent / "stepscope")
TIMEOUT_S = 300
# The tests that look for leaks and races then go on for much longer.
SOAK = "STEPSCOPE_SOAK" in os.environ
# These limits leave no room for a second thread's stack.
WITHOUT_THREADS = ["prlimit", f"--stack={4 << 30}", f"--as={2 << 30}"]
# Source that ends a job by killing it with its collector and launcher, as a failing node does.
CRASH = """
import os, signal
def is_collector(pid):
    try:
        return open(f"/proc/{pid}/comm").read() == "stepscope\\n"
    except OSError:  # The job may just have killed another of the launcher's children.
        return False
def collectors():
    pids = open(f"/proc/{os.getsid(0)}/task/{os.getsid(0)}/children").read().split()
    return [int(pid) for pid in pids if is_collector(pid)]
while not collectors():
    pass
for pid in collectors():
    os.kill(pid, signal.SIGKILL)
os.killpg(0, signal.SIGKILL)
"""


def call(*command, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    options.setdefault("timeout", TIMEOUT_S)
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )


def compile_with(compiler, *arguments, **options):
    need_compiler(compiler)
    done = call(compiler, *arguments, **options)
    assert done.returncode == 0, done.stderr


def framework_job(framework, case):
    return [python_of(framework), PROGRAMS / f"{framework}_loops.py", case]


def read_report(*arguments):
    done = call(STEPSCOPE, "report", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return Report(json.loads(done.stdout))


def await_report(recording, condition, launcher=None):
    """Returns the first report of a running job for which `condition` holds."""

    def fitting_report():
        assert launcher is None or launcher.poll() is None, launcher.stderr.read()
        done = call(STEPSCOPE, "report", recording, "--json")
        report = done.returncode == 0 and Report(json.loads(done.stdout))
        return report and condition(report) and report

    return wait_until(fitting_report)


def await_steps(recording, count):
    """Waits until a running job has ended `count` more steps."""
    so_far = len(await_report(recording, lambda report: True)["steps"])
    await_report(recording, lambda report: len(report["steps"]) >= so_far + count)


def xprof_tool(xplane, tool):
    """Runs in a process of its own, as XProf's converters are native code."""
    convert = """
        import sys
        from xprof.convert import raw_to_tool_data
        options = {"trace_viewer_options": {"resolution": 0}}
        data, _ = raw_to_tool_data.xspace_to_tool_data([sys.argv[1]], sys.argv[2], options)
        print(data if isinstance(data, str) else data.decode())
    """
    done = call(sys.executable, "-c", textwrap.dedent(convert), xplane, tool)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def collector_of(launcher):
    """The job may be under way before its collector is."""

    def collectors():
        pids = children(launcher.pid)
        return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "stepscope\n"]

    (pid,) = wait_until(collectors)
    return pid


def wait_until(condition, patience_s=TIMEOUT_S):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def ms_in(row, category):
    """Milliseconds of a step or of the overview, for a category and all below it."""
    held = row["category_ms"].items()
    return sum(ms for name, ms in held if f"{name}.".startswith(f"{category}."))


class Report(dict):
    def ms(self, category):
        """Milliseconds of a mean steady step."""
        return ms_in(self["overview"], category)

    def median_ms(self, category):
        return statistics.median(ms_in(step, category) for step in self["steps"])

    def median_share(self, category):
        return statistics.median(ms_in(s, category) / s["duration_ms"] for s in self["steps"])

    @property
    def top_finding(self):
        """The first finding about the job. A busy machine rightly adds the wait for a core."""
        return next(each for each in self["findings"] if each["category"] != "host.preempted")

    def finding(self, name):
        """Returns the first finding whose culprit contains `name`."""
        found = [finding for finding in self["findings"] if name in finding["culprit"]]
        assert found, self["findings"]
        return found[0]

    def phase(self, name):
        return next(phase for phase in self["phases"] if phase["name"] == name)

    def roles(self):
        return [process["role"] for process in self["processes"]]

    @property
    def warnings(self):
        return "\n".join(self["warnings"])

    @property
    def faults(self):
        """The warnings, but for an op that beats a peak which was measured at a busier moment."""
        return [each for each in self["typed_warnings"] if each["kind"] != "peak_exceeded"]


@dataclass
class Run:
    done: subprocess.CompletedProcess
    recording: Path

    @property
    def summary(self):
        """Standard error, with its line breaks undone."""
        return " ".join(self.done.stderr.split())

    @cached_property
    def report(self):
        return read_report(self.recording)


class Recorder:
    def __init__(self, folder):
        self.folder = folder
        self.recording = folder / "recording"

    def command(self, *job, flags=()):
        return [str(word) for word in (STEPSCOPE, "run", "-o", self.recording, *flags, "--", *job)]

    def run(self, *job, flags=(), status=0, env=None, prefix=(), **options):
        command = [*prefix, *self.command(*job, flags=flags)]
        done = call(*command, env=os.environ | (env or {}), cwd=self.folder, **options)
        assert done.returncode == status, done.stderr
        return Run(done, self.recording)

    def run_until(self, condition, *job, flags=(), status=0, env=None):
        """Runs a job that waits for the end of its input, which comes when its report fits."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command, env = self.command(*job, flags=flags), os.environ | (env or {})
        with subprocess.Popen(command, env=env, cwd=self.folder, text=True, **pipes) as launcher:
            await_report(self.recording, condition, launcher)
            printed = launcher.communicate(timeout=TIMEOUT_S)
        assert launcher.returncode == status, printed
        return Run(subprocess.CompletedProcess(command, status, *printed), self.recording)

    def script(self, source, name="job.py"):
        if "light_torch" in source:
            shutil.copy(PROGRAMS / "light_torch.py", self.folder)
        path = self.folder / name
        path.write_text(textwrap.dedent(source))
        return path

    def python(self, source, *arguments, **options):
        return self.run(sys.executable, self.script(source), *arguments, **options)

    def crashing_python(self, source, **options):
        """Leaves the end of the run in its journals."""
        source = textwrap.dedent(source) + CRASH
        return self.python(source, status=-signal.SIGKILL, start_new_session=True, **options)

    def framework(self, framework, case, **options):
        return self.run(*framework_job(framework, case), **options)

    def program(self, name, *arguments, **options):
        return self.run(sys.executable, PROGRAMS / name, *arguments, **options)
