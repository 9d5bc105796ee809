"""How --backend rocprofiler-sdk gets in, or says why not. test_gpu_backends.py has the rest."""

import os

import pytest

import vendors
from crafted import refusal
from support import execute

FLAG = "--backend=rocprofiler-sdk"
LAUNCH = "launch('k'); synchronize()"


@pytest.fixture
def registering(build):
    return build("register.c", *vendors.linking_rocm_7("librocprofiler-register.so.0"), api=False)


def test_the_real_register_finds_no_tool_by_default(record, registering):
    assert record(registering).result.stdout == execute(registering).stdout == "1\n"


def test_the_real_register_loads_the_sdk_and_the_tool(record, registering, standins):
    env = standins("sdk-1.2").environment(STANDIN_REFUSES="1")
    trace = record(registering, flags=["-q", FLAG], env=env)
    assert trace.result.stdout == "0\n"
    assert "hip: untraced: rocprofiler_start_context failed with status 12" in trace.remarks()


def test_without_the_sdk_the_command_does_not_run(tmp_path, spools):
    env = {**os.environ, "ROCM_PATH": str(tmp_path), "LD_LIBRARY_PATH": ""}
    command = "run", FLAG, "touch", "ran"
    assert "cannot load librocprofiler-sdk.so; set ROCM_PATH" in refusal(*command, env=env)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/librocprofiler-sdk.so.1").write_text("damaged")
    assert "librocprofiler-sdk.so.1: file too short" in refusal(*command, env=env)
    assert (os.listdir(), spools()) == (["lib"], [])


def test_an_unknown_backend_is_refused():
    assert "give auto, rocprofiler-sdk or none" in refusal("run", "--backend=x", "true", status=2)


def test_a_hip_that_the_sdk_cannot_see_is_hooked(record_gpu, standins):
    variables = {"ROCM_PATH": standins("sdk-1.2").variables["ROCM_PATH"]}
    trace = record_gpu("hip", LAUNCH, flags=[FLAG], variables=variables)
    assert trace.column("SELECT description FROM launch") == ["k"]
    assert trace.remarks().startswith("hip: note: this HIP was built without rocprofiler-register")


def test_an_unknown_version_is_left_alone(record_gpu, standins):
    trace = record_gpu(standins("sdk-2", "-DSDK_VERSION=20000"), LAUNCH)
    assert "is not a version of rocprofiler-sdk that kernlight knows" in trace.remarks()
    assert (trace.table("calls"), trace.calls("launch")) == ([], 1)


def test_a_run_that_gave_nothing_says_so(record, standins):
    trace = record("true", flags=["-q", FLAG], env=standins("sdk-1.2").environment())
    assert trace.remarks().startswith("hip: untraced: no HIP call came through rocprofiler-sdk")
