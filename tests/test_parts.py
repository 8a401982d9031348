"""The parts of a real job's step, and the modules that its ops belong to."""

import sys

import pytest

RECOMPUTES = """
    import time, light_torch, torch, stepscope
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    class Pause(nn.Module):
        def forward(self, x):
            time.sleep(0.03)
            return x.tanh()

    def collect():
        time.sleep(0.03)
        return torch.randint(50_000, (8,))

    table, pause = nn.Embedding(50_000, 16), Pause()
    optimizer = torch.optim.SGD(table.parameters(), lr=0.1)
    for step in range(14):
        tokens = collect()
        rows = table(tokens)  # looks up
        checkpoint(pause, rows, use_reentrant=False).sum().backward()
        optimizer.step()
        with stepscope.span("log"):
            time.sleep(0.01)
"""


def named(rows):
    return {row["name"]: row for row in rows}


@pytest.mark.everyday
def test_a_step_divides_into_parts_and_backward_ops_keep_their_module(record):
    run = record.python(RECOMPUTES, flags=["--detail", "all"])
    report = run.report
    parts = named(report["step_parts"])
    assert parts.keys() >= {"collect", "backward", "optimizer", "log"}
    assert "recompute" in named(parts["backward"]["parts"])
    assert sum(part["share_of_step"] for part in parts.values()) == pytest.approx(1)
    assert "Parts " in run.summary

    site = named(report["ops"])["aten::embedding_dense_backward"]["sites"][0]
    (line,) = [n for n, text in enumerate(RECOMPUTES.split("\n"), 1) if "looks up" in text]
    assert (site["pass"], site["line"]) == ("backward", line)
    if sys.version_info >= (3, 11):
        assert site["module"] == "Embedding"
        assert named(report["modules"])["Embedding"]["backward_ms_per_step"] > 0


def test_two_models_of_one_class_are_told_apart_by_their_lines(record):
    run = record.python("""
        import time, light_torch, torch

        class Net(torch.nn.Linear):
            def forward(self, x, seconds):
                time.sleep(seconds)
                return super().forward(x)

        teacher, student = Net(2, 2), Net(2, 2)
        optimizer = torch.optim.SGD(student.parameters(), lr=0.1)
        for step in range(12):
            target = teacher(torch.ones(2), 0.08).detach()
            output = student(torch.ones(2), 0.02)
            (output - target).sum().backward()
            optimizer.step()
    """)
    lines = named(run.report["step_parts"])["forward"]["parts"]
    assert [(part["kind"], part["line"]) for part in lines] == [("line", 12), ("line", 13)]
    assert lines[0]["name"] in run.summary
