"""The facts that the hooks read from a real PyTorch job, and the findings that rest on them."""

TRAIN = """
    import sys, light_torch, torch
    from torch import nn
    torch.set_num_threads(1)
    case = sys.argv[1]
    torch.autograd.set_detect_anomaly(case == "anomaly")
    table = nn.Embedding(100_000 if case != "anomaly" else 100, 64)
    layers = nn.Sequential(*(nn.Linear(64, 64) for _ in range(10)))
    optimizer = torch.optim.SGD([*table.parameters(), *layers.parameters()], 0.001)
    for _ in range(60):
        loss = layers(table(torch.randint(100, (4, 8)))).square().mean()
        if case == "tied":
            loss = loss + table.weight.sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
"""


def advice_of(run):
    return " ".join(finding["advice"] for finding in run.report["findings"])


def test_a_dense_table_is_found_with_its_rows(record):
    advice = record.python(TRAIN, "dense").report.finding("Embedding")["advice"]
    assert "32 of 100,000 rows" in advice


def test_a_table_that_is_used_whole_is_not_told_to_be_sparse(record):
    assert "sparse" not in advice_of(record.python(TRAIN, "tied"))


def test_anomaly_mode_is_found(record):
    assert "set_detect_anomaly" in advice_of(record.python(TRAIN, "anomaly"))


def test_writing_a_tensor_slice_by_slice_is_found_at_its_line(record):
    run = record.python(
        """
        import light_torch, torch
        torch.set_num_threads(1)
        weight = torch.nn.Parameter(torch.ones(50_000))
        optimizer = torch.optim.SGD([weight], 0.001)
        for _ in range(12):
            outputs = torch.zeros(30, 50_000)
            for t in range(30):
                outputs[t] = weight * t
            outputs.sum().backward()
            optimizer.step()
        """,
        flags=["--detail", "all"],
    )
    finding = run.report.finding("slice by slice")
    assert finding["culprit"].endswith(":9")
    assert "30 slices" in finding["advice"]


def test_a_job_that_differentiates_twice_is_not_told_to_compile(record):
    script = """
        import sys, light_torch, torch
        torch.set_num_threads(1)
        weight = torch.nn.Parameter(torch.ones(8))
        optimizer = torch.optim.SGD([weight], 0.001)
        for _ in range(40):
            y = weight
            for _ in range(100):
                y = y.sin()
            if sys.argv[1] == "twice":
                (y,) = torch.autograd.grad(y.sum(), weight, create_graph=True)
            y.sum().backward()
            optimizer.step()
    """
    flags = ["--detail", "all"]
    assert "torch.compile" in advice_of(record.python(script, "once", flags=flags))
    assert "torch.compile" not in advice_of(record.python(script, "twice", flags=flags))


def test_page_faults_are_found_until_the_advice_is_followed(record):
    script = """
        import ctypes, time, light_torch, torch
        ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)  # Huge pages would spare most faults.
        torch.set_num_threads(1)
        weight = torch.nn.Parameter(torch.ones(8))
        optimizer = torch.optim.SGD([weight], 0.001)
        end = time.monotonic() + 2
        while time.monotonic() < end:
            torch.ones(10_000_000)
            weight.sum().backward()
            optimizer.step()
    """
    advice = record.python(script).report.finding("getting memory")["advice"]
    settings = dict(word.rstrip(".").split("=") for word in advice.split() if "=" in word)
    assert settings.keys() == {"MALLOC_MMAP_MAX_", "MALLOC_TRIM_THRESHOLD_"}
    # In this spelling the hooks do not see the settings, so only the faults themselves count.
    tunables = ":".join(
        f"glibc.malloc.{name.removeprefix('MALLOC_').strip('_').lower()}={value}"
        for name, value in settings.items()
    )
    assert "page fault" not in advice_of(record.python(script, env={"GLIBC_TUNABLES": tunables}))


def test_the_faults_of_a_mapped_file_are_not_blamed_on_malloc(record):
    run = record.python("""
        import mmap, pathlib, time, light_torch, torch
        torch.set_num_threads(1)
        pathlib.Path("data").write_bytes(bytes(20_000_000))
        weight = torch.nn.Parameter(torch.ones(8))
        optimizer = torch.optim.SGD([weight], 0.001)
        end = time.monotonic() + 2
        while time.monotonic() < end:
            with open("data", "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
                data[::65536]
            weight.sum().backward()
            optimizer.step()
    """)
    assert "page fault" not in advice_of(run)


def test_the_python_of_an_autograd_function_is_blamed_in_both_passes(record):
    run = record.python(
        """
        import time, light_torch, torch

        class Slow(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                time.sleep(0.02)
                return x * 2

            @staticmethod
            def backward(context, gradient):
                time.sleep(0.04)
                return gradient * 2

        weight = torch.nn.Parameter(torch.ones(8))
        optimizer = torch.optim.SGD([weight], 0.001)
        for _ in range(12):
            Slow.apply(weight).sum().backward()
            optimizer.step()
        """,
        flags=["--detail", "all"],
    )
    first, second = run.report["findings"][:2]
    assert (first["category"], second["category"]) == ("host.blocked", "host.blocked")
    assert "backward" in first["culprit"]
    assert "forward" in second["culprit"]


def test_a_frozen_heap_a_tracer_and_an_unfused_optimizer_are_read(record):
    run = record.python("""
        import cProfile, gc, light_torch, torch
        torch.set_num_threads(1)
        weight = torch.nn.Parameter(torch.ones(2_000_000))
        optimizer = torch.optim.AdamW([weight])
        weight.grad = torch.ones_like(weight)
        gc.freeze()
        young = [[] for _ in range(300_000)]
        with cProfile.Profile():
            for _ in range(30):
                gc.collect()
                sum(abs(i) for i in range(100_000))
                optimizer.step()
    """)
    assert "already frozen" in run.report.finding("garbage collection")["advice"]
    assert "traced by cProfile" in advice_of(run)
    assert "AdamW fused=True" in advice_of(run)
