"""For `make test-gpu`, on a machine with an NVIDIA or AMD GPU and its compiler.

KERNLIGHT_TEST_TORCH names a Python with a PyTorch for that GPU; the default is python3 on PATH.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
from pathlib import Path

import pytest

from support import execute

HERE = Path(__file__).parent
IS_AMD = os.path.exists("/dev/kfd")
PREFIX = "hip" if IS_AMD else "cuda"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not IS_AMD and not os.path.exists("/dev/nvidiactl"):
        pytest.fail("this machine has no AMD or NVIDIA GPU", pytrace=False)
    path = tmp_path_factory.mktemp("built") / "work"
    compiler = ("hipcc", "-lroctx64", "-x", "hip") if IS_AMD else ("nvcc", "-arch=native", "-ldl")
    execute(*compiler, "-O2", HERE / "work.cu", "-o", path)
    return path


@pytest.fixture(params=["auto", "rocprofiler-sdk"] if IS_AMD else ["auto"])
def flags(request):
    return "-q", f"--backend={request.param}"


@pytest.fixture
def torch_python(program):
    python = os.environ.get("KERNLIGHT_TEST_TORCH") or shutil.which("python3")
    if execute(python, "-c", "import torch; torch.zeros(1).cuda()", status=None).returncode:
        pytest.skip(f"{python} has no PyTorch for this GPU; set KERNLIGHT_TEST_TORCH")
    return python


def check_whole(trace):
    assert trace.value("SELECT sum(dropped) FROM kl_health") == 0
    assert "untraced" not in trace.remarks()
    assert trace.value("SELECT max(clock_error_ns) FROM kl_device") < 50_000
    assert trace.value("SELECT min(length(address)) FROM kl_device") > 0


def test_streams_overlap_and_agree_with_event_timers(record, program, flags):
    trace = record(program, "streams", flags=flags)
    check_whole(trace)
    rows = trace.sql(
        "SELECT k.start, k.end, kernelName, gridX, gridY, workgroupX, groupSegmentSize"
        " FROM kernel k JOIN launch USING (id) WHERE region = 'streams' ORDER BY api_id"
    )
    assert [row[2:] for row in rows] == [
        ("void spin<float>(float*, long long)", 128, 3, 64, 256)
    ] * 2
    timed_ns = [float(ms) * 1e6 for ms in trace.result.stdout.split()]
    assert [end - start for start, end, *_ in rows] == pytest.approx(timed_ns, rel=0.05)
    assert rows[1][0] < rows[0][1]
    assert (
        max(end for _, end, *_ in rows) <= trace.rows(f"{PREFIX}DeviceSynchronize")[1][1] + 50_000
    )


def test_copies_and_memory(record, program, flags):
    trace = record(program, "copies", flags=flags)
    check_whole(trace)
    assert trace.sql("SELECT size, kind FROM copy ORDER BY start") == [(64 << 20, 1), (32 << 20, 2)]
    assert trace.value("SELECT count(DISTINCT size) FROM copyop") == 2
    [memory] = trace.table("memory")
    assert (memory["peak_bytes"], memory["held_bytes"]) == (64 << 20, 0)


def test_a_graph_launch_owns_its_kernels(record, program, flags):
    trace = record(program, "graph", flags=flags)
    check_whole(trace)
    owned = "SELECT count(*) FROM launch JOIN api a ON a.id = api_id WHERE apiName = ?"
    owned += " AND description != '' GROUP BY api_id"
    assert trace.column(owned, f"{PREFIX}GraphLaunch") == [5] * 3


def test_a_kill_loses_no_finished_kernel(record, program, flags):
    trace = record(program, "kill", 5000, flags=flags, status=-signal.SIGKILL)
    assert trace.value("SELECT count(*) FROM launch WHERE description GLOB '*spin*'") == 5001


def test_the_cost_of_a_launch_is_printed(record, program, flags):
    plain, traced = [], []
    for _ in range(5):
        plain.append(float(execute(program, "launch", 100_000).stdout))
        trace = record(program, "launch", 100_000, flags=flags)
        traced.append(float(trace.result.stdout))
        assert trace.value("SELECT count(*) FROM launch WHERE description GLOB '*spin*'") == 100_001
    plain_ns, traced_ns = statistics.median(plain), statistics.median(traced)
    print(f"\nA launch takes {plain_ns:.0f} ns, and {traced_ns:.0f} ns when it is recorded")


@pytest.mark.skipif(IS_AMD, reason="it compares with nvidia-smi")
def test_power_agrees_with_nvidia_smi(record, program):
    query = "--query-gpu=pci.bus_id,power.draw", "--format=csv,noheader,nounits", "--loop-ms=100"
    with (
        open("smi.csv", "w") as log,
        subprocess.Popen(["stdbuf", "-oL", "nvidia-smi", *query], stdout=log) as smi,
    ):
        try:
            trace = record(program, "burn", flags=["-q", "--sensor-interval=10ms"])
        finally:
            smi.terminate()
    [row] = [row for row in trace.table("energy") if row["scope"] == "job"]
    lines = (line.lower().split(", ") for line in Path("smi.csv").read_text().split("\n")[:-1])
    theirs = [float(watts) for address, watts in lines if address.endswith(row["address"])]
    print(f"\n{row}; nvidia-smi has a mean of {statistics.mean(theirs):.1f} W")
    assert (row["method"], row["gap_ns"]) == ("counter", 0)
    assert row["mean_w"] == pytest.approx(statistics.mean(theirs), rel=0.1)
    assert row["peak_w"] == pytest.approx(max(theirs), rel=0.2)
    assert "spin" in trace.table("kernel_energy")[0]["name"]


def test_pytorch_has_the_kernels_that_its_own_profiler_sees(record, torch_python):
    counts, total_ns = json.loads(execute(torch_python, HERE / "train.py", "profile").stdout)
    trace = record(torch_python, HERE / "train.py")
    check_whole(trace)
    # The backward pass runs on another thread, so it is outside the range but within its time.
    [span] = trace.rows("steps")
    rows = trace.sql(
        "SELECT count(*), sum(duration) FROM kernel WHERE start BETWEEN ? AND ?"
        " GROUP BY kernelName",
        *span,
    )
    assert sorted(count for count, _ in rows) == counts
    assert sum(ns for _, ns in rows) == pytest.approx(total_ns, rel=0.1)


def test_torch_profiler_works_under_kernlight(record, torch_python):
    counts, _ = json.loads(execute(torch_python, HERE / "train.py", "profile").stdout)
    trace = record(torch_python, HERE / "train.py", "profile")
    assert json.loads(trace.result.stdout)[0] == counts
    assert trace.table("kernels")
