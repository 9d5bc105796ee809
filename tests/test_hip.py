"""HIP through its tracer hook: on the real runtimes without a device, and on a stand-in."""

import os
import sys

import pytest

import vendors
from support import BUILD, Trace, execute

HEADERS = vendors.including(vendors.AMD_HEADERS)


@pytest.fixture
def _no_gpu(monkeypatch):
    """These tests pass made-up handles, which a runtime with a device would use."""
    if os.path.exists("/dev/kfd"):
        pytest.skip("this machine has an AMD GPU")
    monkeypatch.delenv("ROCM_PATH", raising=False)


@pytest.mark.usefixtures("_no_gpu")
@pytest.mark.parametrize("major", [6, 7])
def test_the_real_runtime_linked_into_a_program(record, build, major):
    if major == 6:
        flags = (*vendors.linking(vendors.require(vendors.HIP_6)), "-Wl,--allow-shlib-undefined")
    else:
        flags = vendors.linking_rocm_7("libamdhip64.so.7")
    program = build("hip.c", *HEADERS, *flags, api=False)
    trace = record(program)
    assert trace.result.stdout == execute(program).stdout
    *lines, version = trace.result.stdout.splitlines()
    assert int(version) // 10**7 == major
    called = trace.column("SELECT apiName FROM api WHERE domain = 'hip' ORDER BY start")
    assert called == [line.split()[0] for line in lines]
    assert trace.sql(
        "SELECT stream, gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ, groupSegmentSize"
        " FROM rocpd_kernelapi"
    ) == [
        ("0x5700", 128, 6, 4, 64, 2, 1, 512),
        ("0x5700", 160, 6, 7, 32, 1, 1, 256),
        ("0x5700", 1024, 1, 1, 256, 1, 1, 128),
    ]
    assert trace.sql("SELECT stream, size, width, height, kind, dst, src, sync FROM copy") == [
        ("0x5700", 5 << 30, 0, 0, 1, "0xd0", "0x50", 0),
        ("0x0", 700, 100, 7, 2, "0xd0", "0x50", 1),
    ]
    # All of them have failed, so nothing is held, and nothing is missing.
    assert (trace.table("memory"), trace.remarks()) == ([], "")


@pytest.mark.usefixtures("_no_gpu")
def test_the_real_runtime_loaded_by_python(record_python, either_hook):
    trace = record_python(
        f"""
        import ctypes, threading
        hip = ctypes.CDLL("{vendors.require(vendors.HIP_6)}")
        def count(): return hip.hipGetDeviceCount(ctypes.byref(ctypes.c_int()))
        assert "libhsa-runtime" in open("/proc/self/maps").read()
        assert count() == 100
        thread = threading.Thread(target=count); thread.start(); thread.join()
        """,
        python=either_hook,
    )
    assert trace.paths("count")["count > hipGetDeviceCount"] == 2
    assert trace.remarks() == ""


@pytest.mark.usefixtures("_no_gpu")
def test_the_real_runtime_called_as_a_library_is_loaded(record_python, build):
    flags = vendors.linking(vendors.require(vendors.HIP_6))
    library = build("hip_library.c", "-shared", "-fPIC", *HEADERS, *flags, api=False)
    source = f"import ctypes; ctypes.CDLL('{library}')"
    trace = record_python(source)
    assert trace.result.stdout == execute(sys.executable, "-c", source).stdout == "1\n100\n"
    assert trace.calls("hipGetDeviceCount") == 1


@pytest.mark.usefixtures("_no_gpu")
def test_the_real_runtime_lends_its_hook_to_another_profiler(record_python):
    trace = record_python(
        f"""
        import ctypes as c
        hip = c.CDLL("{vendors.require(vendors.HIP_6)}")
        seen = []
        @c.CFUNCTYPE(c.c_int, c.c_uint32, c.c_uint32, c.c_void_p)
        def theirs(domain, operation, data):
            seen.append(domain)
            return 0 if domain == 2 else -1
        hip.hipDeviceSynchronize()
        hip.hipRegisterTracerCallback(theirs)
        hip.hipSetDevice(0)
        hip.hipRegisterTracerCallback(None)
        hip.hipDeviceSynchronize()
        assert seen.count(3) == 1
        """
    )
    assert (trace.calls("hipDeviceSynchronize"), trace.calls("hipSetDevice")) == (2, 0)
    assert trace.remarks().startswith("hip: incomplete: the program started a profiler of its own")


@pytest.mark.usefixtures("_no_gpu")
def test_the_real_runtime_has_the_profiler_calls(record_python):
    trace = record_python(
        f"""
        import ctypes
        hip = ctypes.CDLL("{vendors.require(vendors.HIP_6)}")
        hip.hipSetDevice(0); hip.hipProfilerStart(); hip.hipDeviceSynchronize()
        hip.hipProfilerStop(); hip.hipSetDevice(0)
        """,
        flags=["--capture-range=profiler-api"],
    )
    names = trace.column("SELECT apiName FROM api WHERE domain = 'hip' ORDER BY start")
    assert names == ["hipProfilerStart", "hipDeviceSynchronize", "hipProfilerStop"]


def test_hip_loaded_within_a_recording_of_the_script_is_named(standins, plain_python):
    source = "import ctypes, kernlight\nwith kernlight.record(): ctypes.CDLL('{}')"
    plain_python(source.format(standins("hip").library))
    assert "libamdhip64.so.7 ran untraced" in Trace("trace.rpd").remarks()


UNDISTURBED = """
    import faulthandler, signal
    faulthandler.enable()
    signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
    os.register_at_fork(before=lambda: print("fork"))
    launch("k", 2000)
    # Where the name would be, there is a number.
    expect(None, size_bytes=8); launch_graph()
    synchronize()
    """


def test_an_unknown_release_is_probed(record_gpu, standins):
    source = UNDISTURBED.replace(", size_bytes=8", "")
    trace = record_gpu(standins("hip", "-DVERSION=90100000"), source)
    assert (trace.result.stdout, trace.result.stderr, trace.remarks()) == ("", "", "")
    assert sorted(trace.column("SELECT description FROM launch")) == ["", "k"]


@pytest.mark.parametrize("shift", [-2, -1, 1, 2, 30])
def test_a_release_with_another_layout_gives_only_device_work(record_gpu, standins, shift):
    trace = record_gpu(standins("hip", "-DVERSION=90100000", f"-DSHIFT={shift}"), UNDISTURBED)
    assert (trace.result.stdout, trace.result.stderr) == ("", "")
    assert trace.sql("SELECT kernelName, duration FROM kernel ORDER BY 1") == [
        ("", 1000),
        ("k", 2000),
    ]
    assert trace.table("calls") == []
    assert "hip: untraced: HIP 9.1 passes calls to its tracer in a way" in trace.remarks()
    assert "gpu: note: 2 ops have no recorded launch" in trace.remarks()


def test_each_size_of_a_launch_keeps_all_its_bits(record_gpu):
    shapes = [(2**32 - 1, 1, 1, 1, 1, 1), (2**31, 1, 1, 2, 1, 1), (1, 65535, 65535, 1024, 1, 1)]
    shapes += [(1, 65536, 1, 1, 1, 1), (1, 1, 32768, 1, 1, 2), (1, 1, 1, 65536, 1, 1)]
    trace = record_gpu(
        "hip", f"for s in {shapes}: launch('k', 1, s[:3], s[3:], 1 << 20)\nsynchronize()"
    )
    sql = (
        "SELECT gridX / workgroupX, gridY / workgroupY, gridZ / workgroupZ, workgroupX, workgroupY,"
    )
    sql += " workgroupZ FROM rocpd_kernelapi WHERE groupSegmentSize = 1 << 20"
    assert trace.sql(sql) == shapes


ROCTRACER = """
    class Block(c.Structure):
        _fields_ = [("correlation", Word), ("rest", Word * 191), ("enter", Word), ("exit", Word)]
    is_running, seen = False, []
    @c.CFUNCTYPE(c.c_int, c.c_uint32, c.c_uint32, c.c_void_p)
    def tracer(domain, operation, data):
        if not is_running: return -1
        if domain == 3:
            block = Block.from_address(data)
            block.correlation, block.enter, block.exit = 77, 0, 0
        elif data and data > 1:
            seen.append(Word.from_address(data + 16).value)
        return 0
    """


@pytest.mark.parametrize(
    "scope", ["library", "c.CDLL(os.environ['STANDIN'], c.RTLD_GLOBAL) and c.CDLL('', handle=0)"]
)
def test_another_profiler_has_the_hook_only_while_it_runs(record_gpu, scope):
    """Like roctracer under torch.profiler, it stays registered when it is stopped."""
    trace = record_gpu(
        "hip",
        ROCTRACER
        + f"""
    launch("in flight", 50_000_000)
    ({scope}).hipRegisterTracerCallback(tracer)
    is_running = True
    launch("theirs"); synchronize()
    while not seen: time.sleep(0.001)
    is_running = False
    launch("after"); synchronize()
    library.hipRegisterTracerCallback(None); time.sleep(0.05)
    assert seen == [77]
    """,
    )
    assert trace.column("SELECT description FROM launch ORDER BY start") == ["in flight", "after"]
    assert trace.value("SELECT count(*) FROM op") == 2
    [remark] = trace.remarks().splitlines()
    assert remark.startswith("hip: incomplete: the program started a profiler of its own")


def test_a_script_that_records_itself_keeps_its_device_and_misses_a_taken_hook(standins, script):
    source = """
        import kernlight
        from gpu import *
        call("SetDevice", 2)
        with kernlight.record("first.rpd"): allocate(8)
        library.hipRegisterTracerCallback(None)
        with kernlight.record("second.rpd"): launch("k")
        """
    environment = standins("hip").environment()
    environment["PYTHONPATH"] += f":{BUILD / 'lib'}"
    execute(sys.executable, script(source), env=environment)
    assert Trace("first.rpd").column("SELECT gpuId FROM kl_memory") == [2]
    assert Trace("first.rpd").remarks() == ""
    assert "has taken HIP's tracer hook" in Trace("second.rpd").remarks()


def test_a_copy_of_pinned_memory_has_the_direction_that_was_asked_for(record_gpu):
    trace = record_gpu(
        "hip", "for way in (1, 2, 3, 4): copy(DEVICE_TO_DEVICE, 8, said=way)\nsynchronize()"
    )
    assert trace.column("SELECT opType FROM launch ORDER BY api_id") == [
        *("CopyHostToDevice", "CopyDeviceToHost", "CopyDeviceToDevice", "CopyDeviceToDevice")
    ]


def test_mapped_memory_is_held_until_it_is_both_released_and_unmapped(record_gpu):
    trace = record_gpu(
        "hip",
        """
        def create(size):
            handle = Word()
            call("MemCreate", c.byref(handle), Word(size), (c.c_int * 8)(1, 0, 1, 3), Word(0))
            return handle
        def map_at(place, handle): call("MemMap", Word(place), Word(0), Word(0), handle, Word(0))
        def unmap(address, size): call("MemUnmap", Word(address), Word(size))
        for address, size in (1000, 100), (1100, 200):
            handle = create(size); map_at(address, handle); call("MemRelease", handle)
        kept = create(7); map_at(1300, kept)
        unmap(1000, 307)
        map_at(5000, kept); unmap(5000, 7); call("MemRelease", kept)
        """,
    )
    used = trace.column("SELECT used_bytes FROM kl_memory WHERE gpuId = 3")
    assert used == [100, 300, 307, 207, 7, 0]
    assert (
        trace.column("SELECT name FROM kl_memory JOIN path p ON p.id = path_id")[-1]
        == "hipMemRelease"
    )


def test_two_copies_of_hip_are_both_recorded(record_gpu, standins):
    other = standins("hip", "-DVERSION=60342134").library
    trace = record_gpu("hip", f"launch('k'); c.CDLL('{other}').hipSetDevice(0); synchronize()")
    assert (trace.calls("hipLaunchKernel"), trace.calls("hipSetDevice")) == (1, 1)


def test_barriers_are_shown_but_are_not_work(record_gpu):
    trace = record_gpu(
        "hip",
        """
        def wait():
            expect(kind=BARRIER, duration_ns=900_000, queue=1)
            call("EventRecord", None, None)
        wait()
        expect(kind=BARRIER, duration_ns=50); launch("k", 2000)
        fill(1 << 33, 300)
        synchronize()
        """,
    )
    assert trace.sql(
        "SELECT apiName, opType, l.end - l.start FROM launch l JOIN api a ON a.id = api_id"
        " ORDER BY 3"
    ) == [
        ("hipLaunchKernel", "Barrier", 50),
        ("hipMemsetAsync", "FillBuffer", 300),
        ("hipLaunchKernel", "KernelExecution", 2000),
        ("hipEventRecord", "Barrier", 900_000),
    ]
    assert (
        [row["busy_ns"] for row in trace.table("gpu")]
        == trace.column("SELECT GpuTime FROM busy")
        == [2300]
    )
    assert trace.column("SELECT Name FROM top") == ["k", "FillBuffer"]
    assert trace.column("SELECT kernelName FROM kernel") == ["k"]
    assert trace.value("SELECT gpu_ns FROM symbol WHERE name = 'wait'") == 0
    assert [(row["name"], row["bytes"]) for row in trace.table("copies")] == [
        ("FillBuffer", 1 << 33)
    ]


@pytest.mark.parametrize(
    ("variables", "devices"),
    [
        ({}, [0, 1, 2]),
        ({"HIP_VISIBLE_DEVICES": "3, 1,0"}, [3, 1, 0]),
        ({"CUDA_VISIBLE_DEVICES": "2,3,1", "HIP_VISIBLE_DEVICES": ""}, [2, 3, 1]),
        ({"ROCR_VISIBLE_DEVICES": "1,GPU-abc3,0", "HIP_VISIBLE_DEVICES": "1,2,0"}, [3, 0, 1]),
        # The list ends at 9, so the later calls of hipSetDevice fail.
        ({"HIP_VISIBLE_DEVICES": "2,9,1"}, [2, 2, 2]),
    ],
)
def test_visible_devices(record_gpu, variables, devices):
    source = "for number in range(3): call('SetDevice', number); allocate(1)"
    # The program sets them after the SDK has started, as it may after `import torch`.
    source = f"library.rocprofiler_set_api_table(); os.environ.update({variables})\n{source}"
    trace = record_gpu("sdk-1.2", source)
    assert trace.column("SELECT gpuId FROM kl_memory") == devices
    assert set(trace.column("SELECT name FROM kl_device")) == {"gfx942"}


def test_work_is_kept_without_a_topology(record_gpu, tmp_path):
    variables = {"KERNLIGHT_SYSFS_ROOT": str(tmp_path)}
    trace = record_gpu("hip", "launch('k', device=1); synchronize()", variables=variables)
    assert [(row["device"], row["ops"]) for row in trace.table("gpu")] == [(3, 1)]


def test_a_machine_that_was_suspended(record, standins, script):
    """In a time namespace, CLOCK_BOOTTIME is ahead as it is after a suspend."""
    unshare = "unshare", "--map-root-user", "--time", "--boottime=5000", "--fork"
    if execute(*unshare, "true", status=None).returncode:
        pytest.skip("time namespaces are not available")
    program = script("from gpu import *; launch('k'); synchronize()")
    trace = record(*unshare, sys.executable, program, env=standins("hip").environment())
    assert trace.sql("SELECT count(*), clock_error_ns < 1e5 FROM op, kl_device") == [(1, 1)]


def test_only_its_own_module_has_the_symbol_that_loads_rocprofiler_sdk():
    having = [
        library.name
        for library in (BUILD / "lib").rglob("*.so")
        if " rocprofiler_configure" in execute("nm", "-D", "--defined-only", library).stdout
    ]
    assert having == ["libkernlight-rocprofiler.so"]
