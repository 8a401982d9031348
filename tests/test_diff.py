"""Comparing two runs."""

import gzip
import json

import pytest
from harness import GPU_TRACE, STEPSCOPE, call, read_report

JOB = """
    import sys, time, stepscope
    {padding}
    def steady(): time.sleep(0.01)
    def changed(): time.sleep(float(sys.argv[1]))
    for _ in range(30):
        steady(); changed(); stepscope.step()
"""


def diff(*arguments, status=0):
    done = call(STEPSCOPE, "diff", *arguments, "--json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_the_function_that_changed_is_named_even_if_it_has_moved(record):
    means = [
        record.python(JOB.format(padding=padding), seconds).report["overview"]["mean_ms"]
        for padding, seconds in (("", 0.01), ("\n" * 5, 0.04))
    ]
    slower = diff(record.recording, "--fail-above", "5%", status=1)
    assert slower["verdict"].startswith("Slower")
    step, first = slower["step"], slower["functions"][0]
    assert [step["before_ms"], step["after_ms"]] == means
    assert sum(row["change_ms"] for row in slower["categories"]) == pytest.approx(
        step["change_ms"], abs=0.01
    )
    assert (first["name"], first["exceeds_noise"]) == ("changed (job.py)", True)
    assert first["before_ms"] > 5
    assert first["change_ms"] > 20
    assert diff(record.recording, "--fail-above", "900%") == slower

    earlier, later = sorted(record.recording.glob("stepscope/*"))
    faster = call(STEPSCOPE, "diff", later, earlier, "--fail-above", "0")
    assert (faster.returncode, faster.stdout.split(":")[0]) == (0, "Faster")
    assert "* changed (job.py)" in faster.stdout
    record.recording.rename(record.folder / "stepscope-runs")
    by_name = call(STEPSCOPE, "diff", later.name, earlier.name, cwd=record.folder)
    assert by_name.stdout == faster.stdout


def test_a_run_that_failed_or_has_no_steps_passes_no_gate(record, killed_rank):
    failed = diff(killed_rank.recording, killed_rank.recording, "--fail-above", "5%", status=2)
    assert "After: Rank 1 has failed." in failed["warnings"]
    assert "for rank 1, which is in rebalance_shard" in failed["verdict"]
    diff(record.python("pass").recording, GPU_TRACE, "--fail-above", "5%", status=2)


def test_a_run_does_not_differ_from_itself():
    same = diff(GPU_TRACE, GPU_TRACE, "--fail-above", "0%")
    rows = [same["step"], *same["categories"], *same["functions"], *same["ops"], *same["kernels"]]
    assert same["kernels"]
    assert all(abs(row["change_ms"]) < 1e-9 and not row["exceeds_noise"] for row in rows)


def test_kernels_are_matched_by_name(tmp_path):
    name = read_report(GPU_TRACE)["kernels"][0]["name"]
    renamed = tmp_path / "renamed.json"
    renamed.write_text(gzip.decompress(GPU_TRACE.read_bytes()).decode().replace(name, "\\u001bnew"))
    gone, new = sorted(diff(GPU_TRACE, renamed)["kernels"][:2], key=lambda row: row["change_ms"])
    assert (gone["name"], gone["after_ms"], new["before_ms"]) == (name, 0, 0)
    assert new["after_ms"] == pytest.approx(gone["before_ms"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([GPU_TRACE], "not a recording with two runs"),
        ([GPU_TRACE] * 3, "two runs at a time"),
        ([GPU_TRACE, "missing"], "cannot open missing"),
        ([GPU_TRACE, GPU_TRACE, "--fail-above", "nan"], "give a percentage"),
    ],
)
def test_what_cannot_be_compared_is_not_taken_for_slower(arguments, message):
    done = call(STEPSCOPE, "diff", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True)
