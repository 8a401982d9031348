"""What each tool makes of traces with a planted bottleneck, whose share the job itself measured."""

import gzip
import json
from pathlib import Path
from typing import Any

from measuring import PEERS, SHARED, STEPSCOPE, cost_of, scratch

INPUT = ("input", "prefetch")
PLANTS = {
    "tensorflow/slow_map.xplane.pb.gz": INPUT,
    "tensorflow/zip_branches.xplane.pb.gz": INPUT,
    "tensorflow/zip_branches_keras.xplane.pb.gz": INPUT,
    "tensorflow/no_prefetch.xplane.pb.gz": INPUT,
    "tensorflow/py_function.xplane.pb.gz": INPUT,
    "tensorflow/retrace.xplane.pb.gz": ("compile",),
    "tensorflow/host_python.xplane.pb.gz": ("host",),
    "tensorflow/checkpoint.xplane.pb.gz": ("checkpoint",),
    "torch-gpu/slow_transform.pt.trace.json.gz": INPUT,
    "torch-gpu/host_python.pt.trace.json.gz": ("host",),
    "torch-gpu/pageable_copy.pt.trace.json.gz": ("transfer",),
}
XPROF = """
import json, sys
from xprof.convert import raw_to_tool_data
page = json.loads(raw_to_tool_data.xspace_to_tool_data([sys.argv[1]], "overview_page", {})[0])
said = {key: value for part in page for key, value in part.get("p", {}).items()}
step = float(said.get("steptime_ms_average", 0))
parts = {"input": "infeed_time", "compilation": "compile_time", "All others": "other_time"}
shares = (f"{name} {float(said[f'{key}_ms_avg']) / step:.0%}" for name, key in parts.items())
print("XProf:", ", ".join(shares) if step else "no steps")
"""
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
row = TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False).iloc[0]
print(f"HTA: idle {row.idle_time_pctg:.0f}%, not computing {row.non_compute_time_pctg:.0f}%")
"""


def peer_says(trace: Path) -> str:
    with scratch() as folder:
        plain = Path(folder, trace.stem)
        plain.write_bytes(gzip.decompress(trace.read_bytes()))
        script, path = (HTA, Path(folder)) if plain.suffix == ".json" else (XPROF, plain)
        return cost_of(PEERS / "python", "-c", script, path).output.splitlines()[-1]


def share_of(overview: Any, categories: tuple[str, ...]) -> float:
    held = (ms for name, ms in overview["category_ms"].items() if name.startswith(categories))
    return float(sum(held) / overview["mean_ms"])


for name, categories in PLANTS.items():
    trace = SHARED / "traces" / name
    truth = json.loads((trace.parent / "truth.json").read_text())[trace.name]["measured"]
    true_share = truth.get("planted_ms", truth["input_wait_ms"]) / truth["step_ms"]
    overview = json.loads(cost_of(STEPSCOPE, "report", trace, "--json").output)["overview"]
    ours = f"{categories[0]} {share_of(overview, categories):.0%}"
    print(f"{name:45} true {true_share:4.0%}   stepscope: {ours:15} {peer_says(trace)}", flush=True)
