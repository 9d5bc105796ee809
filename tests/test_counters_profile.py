"""kernlight counters profile, on stand-ins for rocprof, and on real perf events."""

import json
import os
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest

from crafted import pick, refusal
from programs.sensor_tree import write
from support import ROOT, execute, kernlight
from workloads import analyze, kernels, made_up, metrics, read_rows, real, rows_of, snapshot

BACKENDS = ["rocprof", "rocprofv2", "rocprofv3"]
DEFINITIONS = """rocprofiler-sdk:
  counters-schema-version: 1
  counters:
    - name: INSTALLED
      definitions: [{architectures: [gfx942], block: SQ, event: 1}]
  fw-restriction-schema-version: 1
"""


@pytest.fixture
def rocm(monkeypatch, tmp_path):
    """Installs the stand-ins, to replay a real workload. Gives the flag that describes its GPU."""

    def install(name="mi300x"):
        for backend in BACKENDS:
            standin = shlex.join([sys.executable, str(ROOT / "tests/standins/rocprof.py"), backend])
            write(tmp_path / "rocm/bin" / backend, f'#!/bin/sh\nexec {standin} "$@"')
            (tmp_path / "rocm/bin" / backend).chmod(0o755)
        write(tmp_path / "rocm/share/rocprofiler-sdk/counter_defs.yaml", DEFINITIONS)
        monkeypatch.setenv("PATH", f"{tmp_path}/rocm/bin:{os.environ['PATH']}")
        monkeypatch.setenv("REPLAY", str(real(name)))
        return f"--sysinfo={real(name)}/sysinfo.csv"

    return install


def profile(*flags, command=("true",), **options):
    return kernlight(
        "counters", "profile", "-p", "w", "--no-roof", *flags, "--", *command, **options
    )


def calls():
    return [json.loads(line) for line in Path("calls.json").read_text().splitlines()]


def passes(*flags):
    text = kernlight("counters", "profile", "--dry-run", *flags, "true").stdout
    return [line.split()[1:] for line in text.splitlines() if line.startswith("pmc:")]


def system(architecture):
    return f"--sysinfo={made_up({}, architecture=architecture)}/sysinfo.csv"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["mi200", "mi300x"])
def test_a_replay_gives_the_metrics_of_the_recording(rocm, backend, name):
    result = profile(rocm(name), "--backend", backend)
    assert "mismatched" not in result.stderr
    assert len(calls()) <= 15
    ours, theirs = metrics("w"), metrics(real(name))
    assert len(ours) == len(theirs)
    for key, row in theirs.items():
        if row["avg"] is not None:
            assert pick([ours[key]], "avg min max") == pick([row], "avg min max"), key
    assert rows_of("w", "-tdispatches")[2]["dispatch"] == 2
    assert rows_of("w", "-tdispatches")[2]["gpu"] == (backend == "rocprofv3")


def test_the_definitions_of_rocm_6(rocm):
    flag = rocm()
    text = "INSTALLED:\n  architectures:\n    gfx942:\n      block: SQ"
    write(Path("rocm/share/rocprofiler-sdk/counter_defs.yaml"), text)
    profile(flag, "-b", "18.3,2.1:Wavefront*")
    assert metrics("w")["18.3", "Channel 127"]["avg"] > 1000


@pytest.mark.parametrize("architecture", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_passes_are_as_few_as_the_limits_allow_and_always_the_same(architecture):
    planned = passes(system(architecture))
    limits = {
        "SQ": 8,
        "TA": 2,
        "TD": 2,
        "TCP": 4,
        "TCC": 4,
        "CPC": 2,
        "CPF": 2,
        "SPI": 6,
        "GRBM": 2,
    }
    used = [
        Counter(name.split("_")[0].replace("SQC", "SQ") for name in {c.split("[")[0] for c in each})
        for each in planned
    ]
    assert all(count <= limits[block] for each in used for block, count in each.items())
    totals = sum(used, Counter())
    assert len(planned) == max(-(-count // limits[block]) for block, count in totals.items())
    assert passes(system(architecture)) == planned


@pytest.mark.parametrize("architecture", ["gfx90a", "gfx942", "gfx950"])
def test_the_sets_take_few_passes(architecture):
    for name in ("compute_thruput_util", "compute_thruput_flops", "mem_thruput", "launch_stats"):
        assert len(passes(system(architecture), "-b", name)) == 1, name
    assert len(passes(system(architecture), "-b", "verdict")) == 2


def test_only_what_the_metrics_need_is_counted():
    [counters] = passes(system("gfx942"), "-b", "2.1:L2-Fabric Write BW")
    assert counters == ["SQ_WAVES", "GRBM_GUI_ACTIVE", "TCC_EA0_WRREQ_64B_sum", "TCC_EA0_WRREQ_sum"]


def test_the_verdicts_passes_give_the_same_verdicts(rocm):
    profile(rocm("mi200"), "-b", "verdict")
    assert pick(kernels("w"), "verdict evidence") == pick(
        kernels(real("mi200")), "verdict evidence"
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_arguments_are_passed_on_byte_for_byte(rocm, backend):
    words = ["two  words", "", "*", "$HOME", "a'b\"c\\", "line\nbreak", "-k", "--", "\udcff;`id`"]
    command = sys.executable, "-c", "import sys; print(ascii(sys.argv[1:]))", *words
    result = profile(rocm(), "--backend", backend, "-b", "7.2.1", command=command)
    assert set(result.stdout.splitlines()) == {ascii(words)}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        (["-d", "0,4:7"], [0, 4, 5, 6]),
        (["-k", "fillBuffer", "-k", "nothing"], [0]),
        (["-k", "<double, 256, 8u, 512u>"], [164]),
    ],
)
def test_filters(rocm, backend, flags, ids):
    profile(rocm("mi200"), "--backend", backend, "-b", "7.2.1", *flags)
    assert [row["dispatch"] for row in rows_of("w", "-tdispatches")] == ids


def test_passes_are_joined_by_identity_and_a_mismatch_is_told(rocm, monkeypatch):
    monkeypatch.setenv("FAULT", "other:pmc_perf_1")
    messages = profile(rocm("mi200"), "-b", "verdict").stderr
    assert re.search("mismatched passes: 1 of its 167 .* w/pmc_perf_1.csv, .*fillBuffer", messages)
    assert "some counters are empty, in 1 of 167" in analyze("w").stderr
    later = "-d", "1:", "-k", "benchmark"
    assert kernels("w", *later) == kernels(real("mi200"), *later)


def test_it_goes_on_after_a_failed_pass(rocm, monkeypatch):
    flags = rocm(), "-b", "17.3"
    monkeypatch.setenv("FAULT", "fail:pmc_perf_2")
    assert "pass 3 of 5, pmc_perf_2, failed" in profile(*flags, status=1).stderr
    assert "is not finished" in refusal("counters", "analyze", "w")
    before = snapshot("w")
    assert "another command or other options" in profile(*flags, "-d0", status=1).stderr
    assert snapshot("w") == before
    monkeypatch.delenv("FAULT")
    assert "2 of 5 passes are kept" in profile(*flags).stderr
    assert [call[0][-1] for call in calls()] == list("012234")
    assert metrics("w")["17.3", "Req"]["avg"] == metrics(real("mi300x"))["17.3", "Req"]["avg"]
    before = snapshot("w")
    assert "holds a finished profile" in profile(*flags, status=1).stderr
    assert snapshot("w") == before


def test_a_command_that_failed_at_once_can_be_corrected(rocm):
    profile(rocm(), "-b7.2.1", command=["false"], status=1)
    profile(rocm(), "-b7.2.1")
    assert '"true"' in Path("w/profiling_config.yaml").read_text()


def test_a_folder_with_other_files_is_left_alone(rocm):
    write(Path("w/thesis.tex"), "years of work")
    assert "w has other files" in profile(rocm(), status=1).stderr
    assert os.listdir("w") == ["thesis.tex"]


def test_log_levels(rocm):
    flags = rocm(), "-b", "7.2.1"
    messages = profile(*flags, "--log-level=trace").stderr
    assert re.findall(r"trace: (\w+) \w+ (\S+)", messages) == [
        *(("enter", "pre-process"), ("leave", "pre-process"), ("enter", "run")),
        *(("enter", "pmc_perf_0"), ("leave", "pmc_perf_0"), ("leave", "run")),
        *(("enter", "post-process"), ("leave", "post-process")),
    ]
    assert "[#" not in messages
    assert not profile(*flags, "--log-level=warning", "-p", "quiet").stderr
    assert "debug: running " in Path("quiet/log.txt").read_text()


def test_a_terminal_gets_a_progress_bar(rocm):
    reader, writer = os.openpty()
    profile(rocm(), "-b", "verdict", capture_output=False, stderr=writer)
    assert "[############............] pass 2 of 2" in os.read(reader, 4096).decode()
    os.close(reader)
    os.close(writer)


def test_the_gpu_is_described_by_its_driver(rocm, tree):
    rocm()
    nodes = tree.root / "class/kfd/kfd/topology/nodes"
    write(nodes / "0/properties", "cpu_cores_count 48\nsimd_count 0")
    gpu = {"simd_count": 1216, "simd_per_cu": 4, "array_count": 32, "simd_arrays_per_engine": 1}
    gpu |= {"max_waves_per_simd": 8, "gfx_target_version": 90402, "drm_render_minor": 128}
    gpu |= {"max_engine_clk_fcompute": 2100, "num_xcc": 8}
    write(nodes / "10/properties", "simd_count 4\ngfx_target_version 90010")
    write(nodes / "2/properties", "\n".join(f"{name} {value}" for name, value in gpu.items()))
    write(nodes / "2/mem_banks/0/properties", "width 8192\nmem_clk_max 1300")
    write(tree.root / "class/drm/renderD128/device/current_memory_partition", "NPS1")
    result = kernlight("counters", "profile", "-n", "job", "-b", "2", "--roof-only", "true")
    assert "no measured ceilings" in result.stderr
    ours, theirs = (metrics(path, "-b2") for path in ("workloads/job/gfx942", real("mi300x")))
    assert [row["peak"] for row in ours.values()] == [row["peak"] for row in theirs.values()]
    assert "on gfx90a" in profile("--dry-run", "--device=1").stderr


@pytest.mark.parametrize(
    ("flags", "command", "status", "cause"),
    [
        (["--backend=nvprof"], "true", 2, "unknown back end nvprof"),
        (["--backend=/none/rocprof"], "true", 1, "cannot find the back end"),
        (["--backend=rocprofv2", "--spec=gpu_arch=gfx908"], "true", 2, "cannot count on gfx908"),
        (["--backend=rocprof", "--spec=gpu_arch=gfx950"], "true", 2, "cannot count on gfx950"),
        (["-d", "3:"], "true", 2, "needs its end"),
        ([], "no-such-command", 1, "cannot run no-such-command"),
    ],
)
def test_a_refusal_comes_before_any_file(rocm, flags, command, status, cause):
    assert cause in profile(rocm(), *flags, command=[command], status=status).stderr
    assert os.listdir() == ["rocm"]


@pytest.mark.usefixtures("installed")
def test_rocprof_compute(rocm, monkeypatch, tree):
    rocm("mi200")
    write(
        tree.root / "class/kfd/kfd/topology/nodes/1/properties",
        "simd_count 4\ngfx_target_version 90010",
    )
    monkeypatch.setenv("ROCPROF", "rocprofv2")
    specs = "--specs-correction", "cu_per_gpu:104,max_sclk:1700,hbm_bw:1638"
    flags = "-d", 80, "82:85", "-k", "benchmark", "--roof-only", "-m", "HBM", "vL1D", "--hip-trace"
    result = execute("rocprof-compute", "profile", "-n", "job", *specs, *flags, "--", "echo", "-k")
    assert "--hip-trace has no effect" in result.stderr
    assert set(result.stdout.split()) == {"-k"}
    assert len(read_rows("workloads/job/gfx90a/pmc_perf.csv")) == 4
    picture = Path("workloads/job/gfx90a/roofline.svg").read_text()
    assert ("byte of L1" in picture, "byte of L2" in picture) == (True, False)


@pytest.mark.usefixtures("perf", "tree")
class TestPerf:
    def run(self, source, *flags, **options):
        return profile(*flags, command=[sys.executable, "-c", source], **options)

    def mean(self, kernel, name):
        return metrics("w", "-k", kernel)["7.2", name]["avg"]

    def test_regions_count_all_threads(self):
        self.run(
            """if True:
            import kernlight, mmap, threading, time
            def touch(pages):
                memory = mmap.mmap(-1, pages * 4096)
                memory.madvise(mmap.MADV_NOHUGEPAGE)
                for page in range(pages): memory[page * 4096] = 1
            with kernlight.region("outer"):
                touch(3000)
                for pages in (1000, 5000):
                    with kernlight.region("inner"):
                        thread = threading.Thread(target=touch, args=(pages,))
                        thread.start()
                        thread.join()
            with kernlight.region("sleep"): time.sleep(0.2)
            """
        )
        faults = metrics("w", "-k", "inner")["7.2", "Page Faults"]
        assert (faults["min"], faults["max"]) == pytest.approx((1000, 5000), abs=150)
        assert self.mean("outer", "Page Faults") == pytest.approx(9000, abs=300)
        assert self.mean("sleep", "CPU Time") < self.mean("sleep", "Kernel Time") / 10
        assert kernels("w", "-k", "sleep")[0]["verdict"] == "waiting"

    def test_one_thread_never_keeps_more_than_one_core_busy(self):
        self.run(
            """if True:
            import kernlight, os
            count = 10**5 if os.path.exists("ran") else 10**7
            open("ran", "w").close()
            with kernlight.region("loop"): sum(range(count))
            """
        )
        assert 0 < metrics("w")["2.1", "Busy Cores"]["avg"] < 1.05

    KERNELS = """if True:
        import pyopencl as cl
        context = cl.create_some_context(interactive=False)
        queue = cl.CommandQueue(context)
        source = "kernel void touch(global char *p) { p[get_global_id(0) * 4096] = 1; }"
        touch = cl.Program(context, source).build().touch
        import ctypes, mmap
        ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)  # No huge pages.
        def launch(**options):
            memory = mmap.mmap(-1, 4096 * 4096)
            buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
            return touch(queue, (4096,), (64,), buffer, **options), buffer
        kept = [launch() for _ in range(3)]
    """

    def test_kernels_of_a_cpu_device(self):
        self.run(self.KERNELS, "-d", "1:3")
        assert pick(rows_of("w", "-tdispatches"), "dispatch name grid") == [
            *((1, "touch", 4096), (2, "touch", 4096))
        ]
        assert self.mean("touch", "Page Faults") == pytest.approx(4096, abs=100)

    def test_a_kernel_that_waits_for_the_program_does_not_hang_it(self):
        gated = """
        gate = cl.UserEvent(context)
        last = launch(wait_for=[gate])
        gate.set_status(0)
        queue.finish()
        """
        assert "the program has user events" in self.run(self.KERNELS + gated, "-b7.2.3").stderr
        assert kernels("w")[0]["calls"] == 3

    def test_c_regions(self, build):
        profile("-b", "7.2.1", command=[build("stepper.c"), 1, 20], status=1)
        assert "its exit status was 3" in Path("w/log.txt").read_text()
        command = ["sh", "-c", '"$@"; true', "sh", build("stepper.c"), 1, 20]
        profile("-b", "7.2.1", "-p", "whole", command=command)
        assert sum(row["calls"] for row in kernels("whole")) == 20

    def test_a_program_with_nothing_to_count(self):
        assert "recorded no region, and no kernel" in self.run("pass", status=1).stderr
