"""Shares the reading of a folder of traces, one for each rank, among the nodes of a Ray cluster.

python summarize_with_ray.py TRACES SUMMARIES

All nodes need stepscope, and have to see both folders.
"""

import subprocess
import sys
from pathlib import Path

import ray


def summarize(trace: Path, summaries: Path) -> None:
    command = ["stepscope", "export", str(trace), "--format", "summary", "-o", str(summaries)]
    subprocess.run(command, check=True)


def main(traces: Path, summaries: Path) -> None:
    task = ray.remote(summarize)
    ray.get([task.remote(trace, summaries) for trace in traces.iterdir()])
    subprocess.run(["stepscope", "report", str(summaries)], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
