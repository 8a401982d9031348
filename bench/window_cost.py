"""What windows cost: start() and stop(), a paused server, and memory over many captures.

python bench/window_cost.py [CAPTURES]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import stepscope

STEPSCOPE = str(Path(sys.executable).parent / "stepscope")
JOB = Path(__file__).resolve().parent.parent / "tests" / "programs" / "open_ended.py"
PAUSE_S = 20


def time_start_and_stop(folder: str) -> None:
    starts, stops = [], []
    for _ in range(200):
        began = time.perf_counter()
        stepscope.start(folder)
        started = time.perf_counter()
        stepscope.stop()
        starts.append(started - began)
        stops.append(time.perf_counter() - started)
    start_ms, stop_ms = (statistics.median(times) * 1e3 for times in (starts, stops))
    print(f"start {start_ms:.1f} ms   stop {stop_ms:.1f} ms")


def own_processes(launcher: int) -> list[Path]:
    """The launcher, the server and the collector."""
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    folders = [Path(f"/proc/{pid}") for pid in (launcher, *children)]
    return [each for each in folders if (each / "cmdline").read_text().startswith("stepscope")]


def cpu_s(processes: list[Path]) -> float:
    files = (file for process in processes for file in process.glob("task/*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def anonymous_mb(process: Path) -> float:
    return int((process / "status").read_text().split("RssAnon:")[1].split()[0]) / 1e3


def watch_server(folder: str, captures: int) -> None:
    command = [STEPSCOPE, "run", "-o", folder, "--paused", "--serve", "0", "--", sys.executable]
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, JOB], stdin=pipe, stdout=pipe, stderr=pipe, text=True) as job:
        assert job.stdout is not None
        assert job.stderr is not None
        port = job.stderr.readline().split()[-1]
        job.stdout.readline()
        processes = own_processes(job.pid)
        before = cpu_s(processes)
        time.sleep(PAUSE_S)
        print(f"paused: {(cpu_s(processes) - before) / PAUSE_S:.2%} of a core")
        for done in range(1, captures + 1):
            with tempfile.TemporaryDirectory() as output:
                capture = [STEPSCOPE, "capture", port, "--duration", "40ms", "-o", output]
                subprocess.run(capture, check=True, capture_output=True)
            if done % max(1, captures // 5) == 0:
                _, server, collector = map(anonymous_mb, processes)
                print(f"{done} captures: collector {collector:.1f} MB   server {server:.1f} MB")
        job.communicate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as recording:
        time_start_and_stop(recording)
        watch_server(recording, int(sys.argv[1]) if sys.argv[1:] else 2000)
