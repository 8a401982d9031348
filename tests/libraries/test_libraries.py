"""Each program of the catalogue, beside a run without stepscope."""

import shutil

import pytest
from catalogue import CASES, OFFLINE, outcome, plainly, python
from harness import SHARED


def unexplained_share(report):
    held = report["overview"]["category_ms"]
    unknown = (ms for name, ms in held.items() if "unobserved" in name or name == "unattributed")
    return sum(unknown) / sum(held.values())


@pytest.mark.parametrize("name", CASES)
def test_it_is_unharmed_and_explained(record, name):
    program = CASES[name]
    if not shutil.which(program.starter[0]):
        pytest.skip(f"there is no {program.starter[0]}")
    graphs, alone = plainly(program, record.folder)
    run = record.run(*program.command(), env=OFFLINE | program.env)
    print(run.done.stderr)
    recorded_graphs, recorded = outcome(run.done)
    assert (recorded["result"], recorded_graphs) == (alone["result"], graphs)
    assert run.report["overview"]["steps"] == alone["steps"]
    assert unexplained_share(run.report) <= 0.02
    assert all(run.report.phase(phase) for phase in program.phases)
    first = run.report["findings"][0]
    assert program.culprit in first["culprit"]
    assert all("-packages/" not in finding["file"] for finding in run.report["findings"])
    assert "genexpr" not in run.summary
    assert "__create_fn__" not in run.summary


@pytest.mark.skipif(not SHARED.exists(), reason="the shared workloads are not here")
def test_bert_under_the_trainer(record):
    job = [*python("libraries"), SHARED / "workloads/bert_mlm.py", "--tiny", "--steps", 60]
    run = record.run(*job, env=OFFLINE)
    print(run.done.stderr)
    assert run.report["overview"]["steps"] == 60
    assert unexplained_share(run.report) <= 0.02
    assert run.report["overview"]["healthy"]


def test_a_window_of_jax_does_not_bloat_the_job(record):
    program = CASES["keras_jax"]
    peaks = []
    for detail in ("off", "auto"):
        run = record.run(*program.command(), flags=["--detail", detail], env=OFFLINE | program.env)
        peaks.append(max(step["resident_bytes"] for step in run.report["steps"]))
    assert peaks[1] - peaks[0] < 100e6
