"""How long `stepscope report` takes on a large trace of torch.profiler, and how much memory.

    python bench/read_trace.py [--megabytes 2000] [TRACE]

The large trace is TRACE over and over, so its mean step should be TRACE's.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

STEPSCOPE = str(Path(sys.executable).parent / "stepscope")
DEFAULT_TRACE = Path(__file__).parent.parent / "tests/recordings/pageable_copy.pt.trace.json.gz"


def repeat(trace: Path, large: Path, size_bytes: int) -> None:
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    steps = [e for e in events if e["name"].startswith("ProfilerStep#") and "gpu" not in e["cat"]]
    period = max(e["ts"] + e["dur"] for e in steps) - min(e["ts"] for e in steps)
    with open(large, "w") as file:
        file.write("[{}")
        while file.tell() < size_bytes:
            file.write(", " + json.dumps(events)[1:-1])
            for event in events:
                event["ts"] = round(event["ts"] + period, 3)
                if "correlation" in event.get("args", {}):
                    event["args"]["correlation"] += 10**7
        file.write("]")


def overview(trace: Path) -> Any:
    return json.loads(subprocess.check_output([STEPSCOPE, "report", trace, "--json"]))["overview"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--megabytes", type=int, default=2000)
    parser.add_argument("trace", nargs="?", type=Path, default=DEFAULT_TRACE)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as folder:
        large = Path(folder, "large.json")
        repeat(args.trace, large, args.megabytes * 10**6)
        began = time.monotonic()
        result, seconds = overview(large), time.monotonic() - began
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    print(f"{args.megabytes} MB, {result['steps']:.0f} steps: {seconds:.1f} s, {peak_mb:.0f} MB")
    print(f"mean step {result['mean_ms']:.2f} ms, against {overview(args.trace)['mean_ms']:.2f} ms")


if __name__ == "__main__":
    main()
