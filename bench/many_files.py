"""Records a job that reads each of many files once, and prints the memory that this takes.

python bench/many_files.py [--files 1000000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEPSCOPE = str(Path(sys.executable).parent / "stepscope")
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


def measure(*arguments: str) -> tuple[bytes, float]:
    """Returns the output, and the peak in MB of the largest process."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [STEPSCOPE, *arguments], stdout=output, stderr=subprocess.DEVNULL
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        return output.read(), usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000_000)
    files = parser.parse_args().files
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        data, recording = Path(scratch, "data").resolve(), f"{scratch}/recording"
        make_dataset(data, files)
        ended, peak_mb = measure("run", "-o", recording, "--", sys.executable, "-c", JOB, str(data))
        delay_s = time.time() - float(ended)
        print(f"run: {peak_mb:.0f} MB, and the summary {delay_s:.1f} s after the job's end")
        began = time.monotonic()
        _, peak_mb = measure("report", recording)
        print(f"report: {peak_mb:.0f} MB, {time.monotonic() - began:.1f} s")
        text, peak_mb = measure("report", recording, "--json")
        (images,) = (row for row in json.loads(text)["io"]["extensions"] if row["name"] == ".JPEG")
        exact = (images["files"], images["counts"]["read_bytes"]) == (files, files * FILE_BYTES)
        print(f"report --json: {peak_mb:.0f} MB; {images['files']:,} files, exact: {exact}")
        sys.exit(not exact)


if __name__ == "__main__":
    main()
