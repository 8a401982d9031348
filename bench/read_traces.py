"""How fast `stepscope report` reads large traces on one core, beside other tools.

python bench/read_traces.py [--rounds N] [--huge]

The traces are real ones, repeated. `--huge` adds 2 GB of JSON and 1 GB of XPlane, without peers.
"""

import argparse
import json
import shutil
from pathlib import Path

from large_traces import repeat
from measuring import ONE_CORE, PEERS, SHARED, STEPSCOPE, Cost, cost_of, median_cost, scratch

JSON_TRACE = SHARED / "traces/torch-gpu/bert_large.pt.trace.json.gz"
XPLANES = [
    SHARED / "traces/public/tf-gpu-multiworker-bert.xplane.pb.gz",
    SHARED / "traces/tensorflow/zip_branches_keras.xplane.pb.gz",
]
XPROF = """
import sys
from xprof.convert import raw_to_tool_data
assert raw_to_tool_data.xspace_to_tool_data([sys.argv[1]], "overview_page", {})[0]
"""
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
print(TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False))
"""


def compare(trace: Path, peers: dict[str, list[object]], rounds: int) -> None:
    ours: list[object] = [STEPSCOPE, "report", trace]
    commands = {"stepscope": ours, **peers, "stepscope again": ours}
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(cost_of(*ONE_CORE, *command))
            for cache in set(trace.parent.iterdir()) - {trace}:
                shutil.rmtree(cache) if cache.is_dir() else cache.unlink()
    megabytes, usual = trace.stat().st_size / 1e6, median_cost(costs["stepscope"])
    for name, each in costs.items():
        cost = median_cost(each)
        print(
            f"  {name:16}{cost} {megabytes / cost.seconds:5.0f} MB/s"
            f" {cost.seconds / usual.seconds:5.1f} times as long",
            flush=True,
        )


def make(source: Path, megabytes: int, folder: str) -> Path:
    trace = Path(folder, "plugins/profile/run", source.stem)
    trace.parent.mkdir(parents=True, exist_ok=True)
    repeat(source, megabytes * 10**6, trace)
    print(f"{source.name}, repeated to {trace.stat().st_size / 1e6:.0f} MB")
    return trace


def check_answer(source: Path, trace: Path) -> None:
    small, large = (
        json.loads(cost_of(STEPSCOPE, "report", each, "--json").output)["overview"]
        for each in (source, trace)
    )
    for overview in (small, large):
        print(f"  {overview['steps']:.0f} steps, median {overview['median_ms']:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--huge", action="store_true")
    args = parser.parse_args()
    python = PEERS / "python"
    for source in XPLANES:
        with scratch() as folder:
            trace = make(source, 70, folder)
            peers: dict[str, list[object]] = {
                "XProf": [python, "-c", XPROF, trace],
                "xprof-rs": [PEERS / "xprof-rs", "get_overview", trace.parent],
            }
            compare(trace, peers, args.rounds)
    with scratch() as folder:
        trace = make(JSON_TRACE, 180, folder)
        # On this trace, rounding errors trip an assertion of HTA's once all its work is done.
        compare(trace, {"HTA": [python, "-O", "-c", HTA, trace.parent]}, args.rounds)
    for source, megabytes in [(JSON_TRACE, 2000), (XPLANES[0], 1000)] if args.huge else []:
        with scratch() as folder:
            trace = make(source, megabytes, folder)
            compare(trace, {}, 1)
            check_answer(source, trace)


if __name__ == "__main__":
    main()
