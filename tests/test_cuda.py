"""How CUPTI is found and shared. test_gpu_backends.py has what it records."""

import os
import shutil
import sys

import pytest

import vendors
from support import ROOT, execute

LAUNCH = "start(); launch('k'); synchronize()"


@pytest.fixture
def _no_driver():
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has an NVIDIA GPU")


def build_user(build, major, cupti):
    flags = *vendors.including(*vendors.CUDA_HEADERS[major]), *vendors.linking(cupti)
    return build("cupti_user.c", "-shared", "-fPIC", *flags, api=False)


@pytest.mark.usefixtures("_no_driver")
@pytest.mark.parametrize(
    ("release", "driver", "failure"),
    [
        (12, 13000, "cuptiSubscribe failed with status"),
        (13, 13000, "cuptiSubscribe failed with status"),
        (13.5, 13000, "cuptiGetVersion failed"),
        (13.2, 12090, "the libcupti that was found needs a newer driver"),
    ],
)
def test_the_real_cupti_with_a_driver_that_it_cannot_use(record_gpu, release, driver, failure):
    source = f"c.CDLL('{vendors.CUPTI[release]}'); {LAUNCH}"
    trace = record_gpu("cuda-13", source, variables={"STANDIN_DRIVER": str(driver)})
    assert trace.remarks().startswith(f"cuda: untraced: {failure}")
    assert trace.calls("launch") == 1


@pytest.mark.usefixtures("_no_driver")
@pytest.mark.parametrize("major", [12, 13])
def test_a_program_still_reaches_the_real_cupti(record_python, build, major):
    """It has another answer than kernlight's front would give in its place."""
    source = f"""
        import ctypes as c
        user = c.CDLL("{build_user(build, major, vendors.CUPTI[major])}")
        print(user.start_profiler(), user.cuptiSubscribe(0, 0, 0), user.cuptiGetLastError())
        """
    trace = record_python(source)
    assert trace.result.stdout == execute(sys.executable, "program.py").stdout
    assert trace.result.stdout != "15 15 0\n"


@pytest.mark.usefixtures("_no_driver")
def test_a_program_reaches_its_own_cupti_among_several(record_python, build):
    trace = record_python(
        f"""
        import ctypes as c
        other = c.CDLL("{vendors.CUPTI[13]}")
        print(c.CDLL("{build_user(build, 12, vendors.CUPTI[12])}").start_profiler())
        print(c.CDLL("{build_user(build, 13, vendors.CUPTI[13])}").start_profiler())
        """
    )
    assert trace.result.stdout == execute(sys.executable, "program.py").stdout == "15\n999\n"


@pytest.mark.parametrize("places", ["loaded wheel toolkit", "wheel toolkit", "toolkit"])
@pytest.mark.parametrize("major", [12, 13])
def test_the_nearest_cupti_is_chosen(record_gpu, standins, tmp_path, places, major):
    standin = standins(f"cuda-{major}")
    site = tmp_path / "site-packages"
    directories = {
        "loaded": tmp_path / "elsewhere",
        "wheel": site / {12: "nvidia/cuda_cupti/lib", 13: "nvidia/cu13/lib"}[major],
        "toolkit": tmp_path / "cuda/extras/CUPTI/lib64",
    }
    copies = []
    for place in places.split():
        directories[place].mkdir(parents=True)
        copies.append(shutil.copy(standin.cupti, directories[place]))
    site.mkdir(exist_ok=True)
    package = shutil.copy(standins("hip").library, site / "extension.so")
    trace = record_gpu(
        standin,
        f"""
        c.CDLL("{package}")
        if {"loaded" in places}: c.CDLL("{copies[0]}")
        {LAUNCH}
        files = {{line.split()[-1] for line in open("/proc/self/maps")}}
        print(*(file for file in files if "{tmp_path}" in file and "libcupti" in file))
        """,
        variables={"CUDA_HOME": str(tmp_path / "cuda")},
    )
    assert trace.result.stdout.split() == copies[:1]
    assert trace.column("SELECT description FROM launch") == ["k"]


def test_a_subscriber_that_came_first_is_named(record_gpu):
    trace = record_gpu("cuda-13", LAUNCH, variables={"STANDIN_REFUSES": "1"})
    assert trace.remarks().startswith("cuda: untraced: CUPTI serves one tool, and another")
    assert (trace.table("calls"), trace.calls("launch")) == ([], 1)


@pytest.mark.parametrize(
    "way", ["start_profiler()", "cuptiSubscribe(c.byref(Word()), c.CDLL(None).getpid, None)"]
)
@pytest.mark.parametrize("is_first", [False, True])
def test_the_programs_own_profiler_gets_cupti(record_gpu, standins, build, way, is_first):
    user = build_user(build, 13, standins("cuda-13").cupti)
    trace = record_gpu(
        "cuda-13",
        f"""
        user = c.CDLL("{user}")
        if not {is_first}:
            {LAUNCH}
        assert user.{way} == 0
        start(); launch("theirs"); synchronize()
        assert Word.in_dll(user, "standin_timed_count").value == {int(not is_first)}
        assert len(os.listdir("/proc/self/task")) == 1
        """,
    )
    assert trace.column("SELECT description FROM op") == ([] if is_first else ["k"])
    [remark] = trace.remarks().splitlines()
    assert "the program started a profiler of its own, such as torch.profiler" in remark


def test_a_paused_recording_does_not_time_kernels(record_gpu, standins):
    trace = record_gpu(
        "cuda-13",
        f"""
        {LAUNCH}
        timed = Word.in_dll(c.CDLL("{standins("cuda-13").cupti}"), "standin_timed_count")
        assert timed.value == 0
        kernlight.start()
        launch("recorded"); synchronize()
        """,
        flags=["--paused"],
    )
    assert trace.column("SELECT description FROM op") == ["recorded"]


def test_a_launch_that_fails_owes_no_work(record_gpu):
    trace = record_gpu("cuda-12", "start(); assert launch(None, blocks=(0, 1, 1)) == 1")
    assert (trace.calls("cudaLaunchKernel"), trace.remarks()) == (1, "")


def test_the_call_in_which_cuda_starts_keeps_its_memory(record_gpu):
    trace = record_gpu("cuda-12", "allocate(5); allocate(7); launch('k'); synchronize()")
    assert trace.table("memory")[0]["peak_bytes"] == 12


def test_another_tools_injection_is_left_in_place(record):
    variables = {"CUDA_INJECTION64_PATH": "/tool.so", "NVTX_INJECTION64_PATH": "/tool.so"}
    trace = record("printenv", *variables, env={**os.environ, **variables})
    assert trace.result.stdout.split() == ["/tool.so"] * 2
    assert all(f"{name} names another tool" in trace.remarks() for name in variables)


def test_the_program_for_real_gpus_compiles():
    nvcc = shutil.which("nvcc") or pytest.skip("there is no nvcc on PATH")
    execute(nvcc, "-Werror=all-warnings", ROOT / "tests/gpu/work.cu", "-o", "work", "-ldl")
    assert " main" in execute("nm", "work").stdout
