"""Runs DLIO on 2 ranks of 2 readers, and checks that each appears and that the bytes add up.

    python bench/dlio_check.py PYTHON

PYTHON has dlio_benchmark 2.0, with PyTorch and TensorFlow. `mpirun` is Open MPI's.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

STEPSCOPE = str(Path(sys.executable).parent / "stepscope")
RANKS, READERS, EPOCHS, SAMPLES = 2, 2, 2, 64
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n"]
# The framework, the format, the number of files, and how their reading is shared.
CASES = [
    ("pytorch", "npz", SAMPLES, "divided"),
    ("pytorch", "indexed_binary", 1, "divided"),
    # DLIO 2.0 forgets a rank's offset after its first file. strace shows 33 of the 64 being opened.
    ("tensorflow", "npz", SAMPLES, "duplicated"),
    ("tensorflow", "indexed_binary", 1, "divided"),
]


def run_case(python: str, framework: str, file_format: str, files: int, folder: Path) -> Any:
    settings = {
        "framework": framework,
        "reader.data_loader": framework,
        "reader.read_threads": READERS,
        "reader.batch_size": 2,
        "dataset.data_folder": folder / "data",
        "dataset.format": file_format,
        "dataset.num_files_train": files,
        "dataset.num_samples_per_file": SAMPLES // files,
        "dataset.num_files_eval": 0,
        "dataset.num_subfolders_train": 0,
        "dataset.record_length": 1 << 20,
        "dataset.record_length_stdev": 0,
        "train.epochs": EPOCHS,
        "train.computation_time": 0.01,
        "workflow.evaluation": False,
        "workflow.checkpoint": False,
    }

    def dlio(ranks: int, generates: bool) -> list[str]:
        phases = {"workflow.generate_data": generates, "workflow.train": not generates}
        options = [f"++workload.{key}={value}" for key, value in (settings | phases).items()]
        return [*MPIRUN, str(ranks), python, "-m", "dlio_benchmark.main", *options]

    for command in (dlio(1, generates=True), [STEPSCOPE, "run", "--", *dlio(RANKS, False)]):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr[-3000:])
    return json.loads(subprocess.check_output([STEPSCOPE, "report", "--json"], cwd=folder))


def check(python: str, framework: str, file_format: str, files: int, sharing: str) -> bool:
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        folder = Path(scratch).resolve()
        report = run_case(python, framework, file_format, files, folder)
        sizes = {str(p): p.stat().st_size for p in folder.glob(f"data/train/*.{file_format}")}
    read = sum(file["read_bytes"] for file in report["files"] if file["path"] in sizes)
    rounds = read / sum(sizes.values()) / EPOCHS
    threads = [row for row in report["io"]["threads"] if row["counts"]["read_bytes"] > read / 100]
    readers = [sum(row["rank"] == rank for row in threads) for rank in range(RANKS)]
    shares = {row["verdict"] for row in report["io"]["sharing"]}
    # Buffered readers take a little more than they use.
    passed = 1 <= rounds < 1.01 and min(readers) >= READERS and shares == {sharing}
    figures = f"{rounds:.4f} of the dataset an epoch, readers by rank {readers}, {sorted(shares)}"
    print("ok  " if passed else "FAIL", f"{framework}, {files} {file_format}: {figures}")
    return passed


if __name__ == "__main__":
    passed = [check(sys.argv[1], *case) for case in CASES]
    sys.exit(not all(passed))
