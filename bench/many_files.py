"""Records a job that reads each of many files once, and prints the memory that this takes.

python bench/many_files.py [--files 1000000]
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from measuring import STEPSCOPE, cost_of, scratch

FILES_PER_FOLDER = 1000
FILE_BYTES = 3000

JOB = """
import os, sys, time, stepscope
for folder in os.scandir(sys.argv[1]):
    for entry in os.scandir(folder):
        with open(entry, "rb") as file:
            file.read()
    stepscope.step()
print(time.time())
"""


def make_dataset(root: Path, files: int) -> None:
    """A folder's files are links to its first, which spares the disk."""
    for index in range(files):
        folder, number = divmod(index, FILES_PER_FOLDER)
        stem = f"{root}/n{folder:08d}/n{folder:08d}_"
        if number == 0:
            os.makedirs(os.path.dirname(stem))
            Path(f"{stem}0.JPEG").write_bytes(bytes(FILE_BYTES))
        else:
            os.link(f"{stem}0.JPEG", f"{stem}{number}.JPEG")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000_000)
    files = parser.parse_args().files
    with scratch() as folder:
        data, recording = Path(folder, "data").resolve(), f"{folder}/recording"
        make_dataset(data, files)
        run = cost_of(STEPSCOPE, "run", "-o", recording, "--", sys.executable, "-c", JOB, data)
        delay_s = time.time() - float(run.output)
        print(f"run: {run.peak_mb:.0f} MB, and the summary {delay_s:.1f} s after the job's end")
        print(f"report: {cost_of(STEPSCOPE, 'report', recording)}")
        report = cost_of(STEPSCOPE, "report", recording, "--json")
        extensions = json.loads(report.output)["io"]["extensions"]
        (images,) = (row for row in extensions if row["name"] == ".JPEG")
        exact = (images["files"], images["counts"]["read_bytes"]) == (files, files * FILE_BYTES)
        print(f"report --json: {report}; {images['files']:,} files, exact: {exact}")
        sys.exit(not exact)


if __name__ == "__main__":
    main()
