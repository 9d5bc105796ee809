"""Measures kernlight beside its peers. Arguments choose among the benchmarks by name."""

import gzip
import itertools
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from counters import measure_analysis, measure_ceilings
from measure import (
    Command,
    compare,
    judge,
    last_printed,
    misses,
    output,
    peak_anonymous_bytes,
    printed,
    show,
    wall_seconds,
)
from polling import measure_polling
from ranks import measure_jobs
from scale import compare_all
from tables import compare_sizes
from viewer import measure_viewer

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
sys.path.append(str(ROOT / "tests"))

import interpreters  # noqa: E402
import vendors  # noqa: E402
import viewing  # noqa: E402
from programs.sensor_tree import Tree  # noqa: E402

DATA = Path(os.environ.get("KERNLIGHT_TEST_DATA", ROOT.parent / "shared" / "data"))
KERNLIGHT = ROOT / "build/release/bin/kernlight"
RUN = [KERNLIGHT, "run", "--quiet"]
FIB = BENCH / "fib.py"
FIB_CALLS = {31: 4_356_617, 32: 7_049_155, 33: 11_405_773}
SHARES = {"3.11": 0.25, "3.13": 0.33}
NUMBERS = itertools.count()
GROUP_BY = "SELECT apiName_id, count(*), sum(end - start) FROM rocpd_api GROUP BY apiName_id"


def with_viztracer(tag: str) -> Path | None:
    """An interpreter of this version, in an environment that has the peer."""
    base = interpreters.find().get(tag)
    if not base:
        print(f"  there is no Python {tag}")
        return None
    python = ROOT / "build/bench" / tag / "bin/python"
    if not (python.parent / "viztracer").exists():
        output([base, "-m", "venv", "--clear", python.parent.parent])
        output([python, "-m", "pip", "install", "-c", ROOT / "requirements-dev.txt", "viztracer"])
    return python


def compile_c(name: str, *flags: str, compiler: str = "cc") -> str:
    program = f"./{name}-{next(NUMBERS)}"
    ours = shlex.split(output([KERNLIGHT, "config", "--cflags", "--libs"]))
    source = BENCH / f"{name}.c"
    common = ["-O2", "-pthread", f"-I{ROOT}/src", source, "-o", program, "-Wl,--as-needed"]
    output([compiler, *common, *flags, *ours])
    return program


def value_in_trace(sql: str) -> int:
    return int(output([KERNLIGHT, "query", "--format=csv", "last.rpd", sql]).split()[1])


def require_rows(sql: str, expected: int) -> None:
    """A fast recording counts only if it is complete."""
    found = value_in_trace(sql)
    if found != expected:
        raise SystemExit(f"the trace has {found}, not {expected}, for: {sql}")


def calls() -> None:
    """Time added to each call of fib(32)"""
    for tag in ("3.11", "3.13"):
        python = with_viztracer(tag)
        if not python:
            continue
        fib = [python, FIB, 32]
        commands: dict[str, Command] = {
            "untraced": fib,
            "cProfile": [*fib, "cProfile"],
            "VizTracer": [*fib, "VizTracer"],
            "kernlight": [*RUN, *fib],
            "kernlight --all-calls": [*RUN, "--all-calls", *fib],
        }
        # This is a small difference of two times, and other load only ever adds to either.
        seconds = compare(printed, commands, 15, min)
        require_rows("SELECT count(*) FROM api WHERE apiName = 'fib'", FIB_CALLS[32])
        untraced = seconds.pop("untraced")
        added = {name: (value - untraced) / FIB_CALLS[32] * 1e9 for name, value in seconds.items()}
        for name, value in added.items():
            show(f"{tag} {name}", value, "ns")
        for name in ("kernlight", "kernlight --all-calls"):
            judge(f"{tag} {name} / cProfile", added[name] / added["cProfile"], SHARES[tag])
            judge(f"{tag} {name} / VizTracer", added[name] / added["VizTracer"], 0.5)


def whole() -> None:
    """fib(33) with --all-calls, from the start of the command to a finished trace"""
    for tag in ("3.11", "3.13"):
        python = with_viztracer(tag)
        if not python:
            continue
        ours = [*RUN, "--all-calls", python, FIB, 33]
        commands: dict[str, Command] = {
            "untraced": [python, FIB, 33],
            "python -m cProfile": [python, "-m", "cProfile", "-o", "profile", FIB, 33],
            "kernlight": ours,
        }
        seconds = compare(wall_seconds, commands, 5)
        require_rows("SELECT count(*) FROM api WHERE apiName = 'fib'", FIB_CALLS[33])
        for name, value in seconds.items():
            show(f"{tag} {name}", value, "s")
        judge(
            f"{tag} kernlight / cProfile", seconds["kernlight"] / seconds["python -m cProfile"], 0.6
        )
        judge(f"{tag} anonymous memory, all processes", peak_anonymous_bytes(ours) / 1e6, 200, "MB")
        judge(f"{tag} trace size a call", os.path.getsize("last.rpd") / FIB_CALLS[33], 50, "bytes")


def viztracer() -> None:
    """The same beside VizTracer, with room for every call. With under 15 GB of memory, fib(31)"""
    python = with_viztracer("3.11")
    if not python:
        return
    size = 33 if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") > 15e9 else 31
    fib = [python, FIB, size]
    ours = compare(wall_seconds, {"": [*RUN, "--all-calls", *fib]}, 5)[""]
    entries = f"--tracer_entries={FIB_CALLS[size] + 10_000}"
    theirs = wall_seconds([python, "-m", "viztracer", "--quiet", entries, "-o", "v.json", *fib[1:]])
    os.unlink("v.json")
    show(f"fib({size}), VizTracer", theirs, "s")
    judge(f"fib({size}), kernlight / VizTracer", ours / theirs, 1 / 30)


def programs() -> None:
    """How much slower a training loop of PyTorch and a script of imports are, with all defaults"""
    peer = with_viztracer("3.11")
    python = ROOT / "build/torch/bin/python"
    if not peer or not python.exists():
        print("  this needs PyTorch, which micromamba fetches")
        return
    variable = f"PYTHONPATH={peer.parent.parent / 'lib/python3.11/site-packages'}"
    script = [python, BENCH / "program.py"]
    commands: dict[str, Command] = {
        name: ["env", variable, *script, "train", name]
        for name in ("cProfile", "VizTracer", "torch.profiler")
    }
    commands["kernlight"] = [*RUN, *script, "train", "kernlight"]
    judge_slowdown("training", compare(last_printed, commands, 3), 5)
    require_rows("SELECT calls >= 2 * 60 AS is_whole FROM symbol WHERE name = 'adam'", 1)
    # torch.profiler cannot start before torch is imported.
    commands = {
        name: ["env", variable, *script, "imports", name] for name in ("", "cProfile", "VizTracer")
    }
    seconds = compare(last_printed, commands | {"kernlight": [*RUN, *script, "imports"]}, 7, min)
    untraced = seconds.pop("")
    judge_slowdown("imports", {name: value / untraced for name, value in seconds.items()}, 100)


def judge_slowdown(work: str, ratios: dict[str, float], limit: float) -> None:
    slower = {name: 100 * (ratio - 1) for name, ratio in ratios.items()}
    ours = slower.pop("kernlight")
    for name, value in slower.items():
        show(f"{work}, {name}", value, "%")
    judge(f"{work}, kernlight", ours, min(*slower.values(), limit), "%")


def report() -> None:
    """Reading the trace of fib(33)"""
    output([*RUN, "--all-calls", "-o", "large.rpd", sys.executable, FIB, 33])
    commands: dict[str, Command] = {
        "sqlite3 GROUP BY": ["sqlite3", "large.rpd", GROUP_BY],
        "report": [KERNLIGHT, "report", "large.rpd"],
        "report --table functions": [KERNLIGHT, "report", "large.rpd", "--table", "functions"],
    }
    seconds = compare(wall_seconds, commands, 3)
    for name, value in seconds.items():
        show(name, value * 1e3, "ms")
    judge("report / GROUP BY", seconds["report"] / seconds["sqlite3 GROUP BY"], 1 / 50)


def compat() -> None:
    """Time added to each call of fib(31) under rocprofsys.profile(), and under kernlight run"""
    settings = [f"PYTHONPATH={KERNLIGHT.parent.parent / 'lib'}", "ROCPROFSYS_OUTPUT_PATH=."]
    settings += [
        f"ROCPROFSYS_{name}=off" for name in ("TRACE", "PROFILE", "TIME_OUTPUT", "USE_PID")
    ]
    for tag in ("3.11", "3.13"):
        python = with_viztracer(tag)
        if not python:
            continue
        fib = [python, FIB, 31]
        commands: dict[str, Command] = {
            "untraced": fib,
            "kernlight run": [*RUN, *fib],
            "kernlight run --all-calls": [*RUN, "--all-calls", *fib],
            "rocprofsys.profile()": ["env", *settings, *fib, "rocprofsys"],
        }
        seconds = compare(printed, commands, 21, min)
        require_rows("SELECT count(*) FROM api WHERE apiName = 'fib'", FIB_CALLS[31])
        untraced = seconds.pop("untraced")
        added = {name: (value - untraced) / FIB_CALLS[31] * 1e9 for name, value in seconds.items()}
        for name, value in added.items():
            show(f"{tag} {name}", value, "ns")
        for name in ("kernlight run", "kernlight run --all-calls"):
            judge(f"{tag} profile() / {name}", added["rocprofsys.profile()"] / added[name], 1.1)


def export() -> None:
    """Chrome's JSON, from the traces of fib(26) and fib(31)"""
    for size in (26, 31):
        output([*RUN, "--all-calls", "-o", f"{size}.rpd", sys.executable, FIB, size])
    ways: dict[str, Callable[[str], Command]] = {
        "kernlight export": lambda trace: [KERNLIGHT, "export", trace, "-o", "out.json"],
        "rpd2tracing.py": lambda trace: [KERNLIGHT.with_name("rpd2tracing.py"), trace, "out.json"],
    }

    def afresh(command: Command) -> float:
        Path("out.json").unlink(missing_ok=True)
        return wall_seconds(command)

    for name, way in ways.items():
        seconds = compare(afresh, {name: way("31.rpd")}, 9, min)[name]
        with open("out.json", "rb") as file:
            events = sum(b'"ph"' in line for line in file)
        if events < FIB_CALLS[31]:
            raise SystemExit(f"{name} wrote only {events} events")
        judge(f"{name}, an event", seconds / events * 1e9, 400, "ns")
        show("  events a second", events / seconds / 1e6, "million")
        small, large = (peak_anonymous_bytes(way(f"{size}.rpd")) / 1e6 for size in (26, 31))
        show("  anonymous memory", large, "MB")
        judge("  more than for an eleventh of the events", large - small, 1, "MB")


def imports() -> None:
    """The PyTorch profiler's JSON, from a ResNet on an MI300X"""
    packed = DATA / "kineto/mi300x_resnet_train.json.gz"
    if not packed.exists():
        print(f"  there is no {packed.name} in KERNLIGHT_TEST_DATA")
        return
    text = gzip.decompress(packed.read_bytes())
    Path("1.json").write_bytes(text)
    events = json.dumps(json.loads(text)["traceEvents"])[1:-1]
    Path("10.json").write_text(f"[{','.join([events] * 10)}]")
    load = "import json, time; t = time.time(); json.load(open('1.json')); print(time.time() - t)"
    theirs = compare(printed, {"": [sys.executable, "-c", load]}, 9, min)[""]
    commands: dict[str, Command] = {
        size: [KERNLIGHT, "import", f"{size}.json", "-o", "trace.rpd"] for size in ("10", "1")
    }
    seconds = compare(wall_seconds, commands, 9, min)
    require_rows("SELECT count(*) FROM kernel", 2995)
    show("json.load", theirs * 1e3, "ms")
    judge("kernlight import", seconds["1"] * 1e3, theirs * 1e3, "ms")
    show("  ten times the events", seconds["10"] / seconds["1"], "times")
    for size, command in commands.items():
        show(
            f"  anonymous memory, {size} times the events",
            peak_anonymous_bytes(command) / 1e6,
            "MB",
        )


def summary() -> None:
    """The summary of an RPD file from vLLM, beside raptor's start-up"""
    packed = DATA / "rpd/mytrace.rpd.gz"
    if not packed.exists():
        print(f"  there is no {packed.name} in KERNLIGHT_TEST_DATA")
        return
    Path("mytrace.rpd").write_bytes(gzip.decompress(packed.read_bytes()))
    commands: dict[str, Command] = {
        "import pandas": [sys.executable, "-c", "import pandas"],
        "kernlight report": [KERNLIGHT, "report", "mytrace.rpd"],
    }
    seconds = compare(wall_seconds, commands, 21)
    for name, value in seconds.items():
        show(name, value * 1e3, "ms")
    judge("kernlight / pandas", seconds["kernlight report"] / seconds["import pandas"], 0.1)


def tables() -> None:
    """Each table, from 1 to 10 million ops"""
    compare_sizes(KERNLIGHT)


def regions() -> None:
    """KL_REGION_BEGIN and KL_REGION_END, 5 million times"""
    count = 5_000_000
    plain, instrumented = compile_c("regions"), compile_c("regions", "-pg")
    commands: dict[str, Command] = {
        "two clock reads": [plain, "clock", count],
        "uftrace": ["uftrace", "record", "--no-libcall", instrumented, "call", count],
        "kernlight, not recording": [plain, "region", count],
        "kernlight": [*RUN, plain, "region", count],
    }
    ns = compare(printed, commands, 7)
    require_rows("SELECT count(*) FROM rocpd_api", count)
    for name, value in ns.items():
        show(name, value, "ns")
    judge("kernlight / two clock reads", ns["kernlight"] / ns["two clock reads"], 1.75)
    judge("kernlight / uftrace", ns["kernlight"] / ns["uftrace"], 0.5)
    for name, threads in (("one core", 1), ("both cores", 2)):
        commands = {
            "bare": [plain, "store", 2 * count, threads],
            "kernlight": [*RUN, plain, "region", 2 * count, threads],
        }
        ns = compare(printed, commands, 9, min)
        require_rows("SELECT count(*) FROM rocpd_api", 2 * count * threads)
        show(f"{name}, two times stored to a mapped file", ns["bare"], "ns")
        judge(f"{name}, kernlight / that", ns["kernlight"] / ns["bare"], 1.1)


def functions() -> None:
    """A call of a C function that is traced, 5 million times"""
    count = 5_000_000
    hooked = compile_c("regions", "-finstrument-functions")
    uftrace = ["uftrace", "record", "--no-libcall"]
    commands: dict[str, Command] = {
        "uftrace, with -pg": [*uftrace, compile_c("regions", "-pg"), "call", count],
        "uftrace, with -finstrument-functions": [*uftrace, hooked, "call", count],
        "kernlight": [*RUN, hooked, "call", count],
        "kernlight --all-calls": [*RUN, "--all-calls", hooked, "call", count],
    }
    ns = compare(printed, commands, 7)
    require_rows("SELECT count(*) FROM api WHERE apiName = 'callee'", count)
    for name, value in ns.items():
        show(name, value, "ns")
    peer_ns = min(value for name, value in ns.items() if name.startswith("uftrace"))
    judge("kernlight --all-calls / the faster uftrace", ns["kernlight --all-calls"] / peer_ns, 0.5)


def samples() -> None:
    """How much slower sampling at 1 kHz makes a program"""
    spy = [Path(sys.executable).with_name("py-spy"), "record", "--native", "--rate=1000"]
    ways = {
        "at the default rate": ["--sample"],
        "with timers alone": ["--sample=1000", "--sample-source=timer"],
        "with perf events alone": ["--sample=1000", "--sample-source=perf"],
        "on wall time": ["--sample=1000", "--sample-clock=wall"],
        "kernlight": ["--sample=1000"],
    }
    library = compile_c("spin", "-shared", "-fPIC", "-D_GNU_SOURCE", f"{ROOT}/src/spool/perf.c")
    loads = {"C": library, "Python": "python", "NumPy": "numpy"}
    for name, load in loads.items():
        work = [sys.executable, BENCH / "steady.py", load]
        commands: dict[str, Command] = {
            way: [*RUN, "--no-python", *flags, *work, 60, "kernlight"]
            for way, flags in ways.items()
        }
        commands = {"a perf event with an empty handler": [*work, 60, library], **commands}
        slower = {way: 100 * (ratio - 1) for way, ratio in compare(printed, commands, 3).items()}
        sql = "SELECT value + 0 BETWEEN 850 AND 1100 AS is_met FROM rocpd_metadata"
        require_rows(f"{sql} WHERE tag = 'sample_achieved_hz'", 1)
        commands = {"untraced": [*work, 15], "py-spy": [*spy, "-o", "spied.svg", "--", *work, 15]}
        seconds = compare(last_printed, commands, 3)
        slower["py-spy record --native"] = spied = 100 * (
            seconds["py-spy"] / seconds["untraced"] - 1
        )
        ours = slower.pop("kernlight")
        for way, value in slower.items():
            show(f"{name}, {way}", value, "%")
        judge(f"{name}, kernlight", ours, min(2, spied), "%")


def stacks() -> None:
    """What --launch-stacks adds to an OpenCL launch"""
    count = 200_000
    loop = [compile_c("launches", "-lOpenCL"), count, 100]
    commands = {"kernlight": [*RUN, *loop], "with stacks": [*RUN, "--launch-stacks", *loop]}
    ns = compare(printed, commands, 15, min)
    require_rows("SELECT count(*) FROM kl_call_stack JOIN kl_launch USING (api_id)", count + 1000)
    show("added", (ns["with stacks"] - ns["kernlight"]) / 1e3, "us")


def start() -> None:
    """Time added to a command that does nothing"""
    python = [sys.executable, "-c", "pass"]
    commands: dict[str, Command] = {
        "true": ["true"],
        "run true": [KERNLIGHT, "run", "true"],
        "python": python,
        "run python": [KERNLIGHT, "run", *python],
    }
    seconds = compare(wall_seconds, commands, 31)
    judge("kernlight run true", (seconds["run true"] - seconds["true"]) * 1e3, 50, "ms")
    added_ms = (seconds["run python"] - seconds["python"]) * 1e3
    show(f"kernlight run python -c pass, on {platform.python_version()}", added_ms, "ms")


def aiming() -> None:
    """A paused recording, a stop, and the trace's estimate of its own cost"""
    for tag in ("3.11", "3.13"):
        python = with_viztracer(tag)
        if not python:
            continue
        fib = [python, FIB, 30]
        commands: dict[str, Command] = {"untraced": fib, "paused": [*RUN, "--paused", *fib]}
        seconds = compare(printed, commands, 31, min)
        judge(
            f"{tag} paused, slower by", 100 * (seconds["paused"] / seconds["untraced"] - 1), 2, "%"
        )

        fib = [python, FIB, 32]
        seconds = compare(printed, {"untraced": fib, "recorded": [*RUN, *fib]}, 5, min)
        sql = "SELECT value FROM rocpd_metadata WHERE tag = 'overhead_ns'"
        ratio = value_in_trace(sql) / 1e9 / (seconds["recorded"] - seconds["untraced"])
        judge(f"{tag} estimated and measured cost, a factor apart", max(ratio, 1 / ratio), 2)

    words = [str(word) for word in (*RUN, "--all-calls", sys.executable, FIB, 50)]
    with subprocess.Popen(words) as job:
        time.sleep(1)
        commands = {action: [KERNLIGHT, "ctl", action, job.pid] for action in ("stop", "start")}
        seconds = compare(wall_seconds, commands, 15)
        job.terminate()
    judge("kernlight ctl stop, on a busy job", seconds["stop"] * 1e3, 10, "ms")


def launches() -> None:
    """An OpenCL launch loop"""
    program = compile_c("launches", "-lOpenCL")
    for name, count, batch in (("each finished", 20_000, 1), ("batches of 100", 200_000, 100)):
        loop = [program, count, batch]
        ns = compare(printed, {"untraced": loop, "kernlight": [*RUN, *loop]}, 15)
        require_rows("SELECT count(*) FROM rocpd_op", count + 1000)
        for who, value in ns.items():
            show(f"{name}, {who}", value / 1e3, "us")
        if batch == 1:
            judge(f"{name}, slower by", 100 * (ns["kernlight"] / ns["untraced"] - 1), 15, "%")
        else:
            judge(f"{name}, added", (ns["kernlight"] - ns["untraced"]) / 1e3, 1, "us")


def hip() -> None:
    """Time added to each call of the real HIP 6.3, which has no device"""
    if not vendors.HIP_6.exists() or os.path.exists("/dev/kfd"):
        print("  this needs HIP from conda-forge, and no AMD GPU; with one, use `make test-gpu`")
        return
    program = compile_c("hip_calls", *vendors.linking(vendors.HIP_6), "-Wl,--allow-shlib-undefined")
    count = 1_000_000
    for function in ("hipGetDevice", "hipMalloc", "hipLaunchKernel"):
        loop = [program, function, count]
        commands = {
            "untraced": loop,
            "paused": [*RUN, "--paused", *loop],
            "kernlight": [*RUN, *loop],
        }
        runs = compare(printed, commands, 15, list)
        require_rows(f"SELECT count(*) FROM api WHERE apiName = '{function}'", count)
        # Other load only ever adds to a time.
        ns = {name: min(values) for name, values in runs.items()}
        typical_ns = statistics.median(runs["kernlight"]) - statistics.median(runs["untraced"])
        show(f"{function}, untraced", ns["untraced"], "ns")
        show(f"{function}, added while paused", ns["paused"] - ns["untraced"], "ns")
        show(f"{function}, added, by the medians", typical_ns, "ns")
        judge(f"{function}, added", ns["kernlight"] - ns["untraced"], 100, "ns")


def records() -> None:
    """Ten million records of kernels, from the stand-in for HIP"""
    standin = vendors.Standin("hip", Path("standin").resolve())
    count = 10_000_000
    flood = [compile_c("hip_records", *vendors.linking(standin.library)), count]
    traced = [
        "env",
        f"KERNLIGHT_SYSFS_ROOT={standin.variables['KERNLIGHT_SYSFS_ROOT']}",
        *RUN,
        *flood,
    ]
    taken_ns = compare(printed, {"kernlight": traced}, 5)["kernlight"]
    stored_ns = compare(wall_seconds, {"kernlight": traced}, 5)["kernlight"] / count * 1e9
    require_rows("SELECT count(*) FROM rocpd_api_ops", count)
    require_rows("SELECT sum(dropped) FROM kl_health", 0)
    judge("a record, taken from the runtime", taken_ns, 200, "ns")
    show("  records a second", 1e3 / taken_ns, "million")
    show("a record, from the start to a finished trace", stored_ns, "ns")
    show("  records a second", 1e3 / stored_ns, "million")


def mpi() -> None:
    """Time added to each of a million calls of MPI"""
    count = 1_000_000
    for library in ("openmpi", "mpich"):
        program = compile_c("messages", compiler=f"mpicc.{library}")
        for call in ("send", "reduce"):
            loop = [program, call, count]
            ns = compare(printed, {"untraced": loop, "kernlight": [*RUN, *loop]}, 9, min)
            require_rows("SELECT count(*) FROM message", count)
            judge(f"{library}, {call}, added", ns["kernlight"] - ns["untraced"], 100, "ns")


def ranks() -> None:
    """Jobs of up to 1,024 ranks, made from copies of two real ones"""
    program = compile_c("messages", compiler="mpicc.mpich")
    for folder, steps in (("short", 1000), ("long", 10_000)):
        output(["mpirun.mpich", "-n", 2, *RUN, "-o", f"{folder}/%r.rpd", program, "job", steps])
    measure_jobs(KERNLIGHT, "short", "long")


def sensors() -> None:
    """One GPU's sensors at 1 kHz, from files like those of an MI300X"""
    tree = Tree(Path("sys").resolve()).add_gpu()
    tree.set_table(revision=7, watts=500, joules=1e6, hotspot=60, busy=100, clock=2100)
    tree.set_hwmon(power1_input=5 * 10**8, in0_label="vddgfx", in0_input=900)
    measure_polling(KERNLIGHT, tree.root, compile_c("ticker"))


def counters() -> None:
    """All the metrics of mixbench on an MI200, and of 10,000 such dispatches"""
    if (DATA / "compute/mi200").exists():
        measure_analysis(KERNLIGHT, DATA / "compute/mi200")
    else:
        print("  there is no compute/mi200 in KERNLIGHT_TEST_DATA")


def ceilings() -> None:
    """The roofline's ceilings on PoCL, beside clpeak's"""
    measure_ceilings(KERNLIGHT)


def scale() -> None:
    """Ten times the events, threads, processes or names"""
    compare_all(KERNLIGHT, compile_c("crowd", "-pthread"))


def viewer() -> None:
    """The viewer, on 10 and 100 million Python calls, kernels, or regions of 32 threads"""
    standin = vendors.Standin("hip", Path("standin").resolve())
    flood = compile_c("hip_records", *vendors.linking(standin.library))
    crowd = compile_c("crowd", "-pthread", "-DAT_A_TIME=32")
    fib = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfor _ in range({}): fib(28)"
    record = ["env", f"KERNLIGHT_SYSFS_ROOT={standin.variables['KERNLIGHT_SYSFS_ROOT']}", *RUN]
    record += ["--all-calls", "--max-size=20G", "-o", "viewed.rpd"]
    with viewing.chromium() as browser:
        for millions in (10, 100):
            programs: dict[str, Command] = {
                "Python": [sys.executable, "-c", fib.format(millions)],
                "GPU": [flood, millions * 1_000_000],
                "32 threads": [crowd, 1, 32, millions * 1_000_000 // 32],
            }
            for name, program in programs.items():
                output([*record, *program])
                measure_viewer(viewing, browser, f"{name}, {millions}", Path("viewed.rpd"))
                Path("viewed.rpd").unlink()


BENCHMARKS: list[Callable[[], None]] = [
    calls,
    whole,
    viztracer,
    programs,
    report,
    compat,
    export,
    imports,
    summary,
    tables,
    regions,
    functions,
    samples,
    stacks,
    start,
    aiming,
    launches,
    hip,
    records,
    mpi,
    ranks,
    sensors,
    counters,
    ceilings,
    scale,
    viewer,
]


def main() -> None:
    by_name = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    names = sys.argv[1:] or list(by_name)
    if not set(names) <= set(by_name):
        raise SystemExit(f"usage: run.py [{'] ['.join(by_name)}]")
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if "model name" in line), "")
    print(f"{model}, {os.cpu_count()} cores, Linux {platform.release()}.")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as directory:
        os.chdir(directory)
        for name in names:
            print(f"\n{name}: {by_name[name].__doc__}")
            by_name[name]()
    print(f"\nMissed: {', '.join(misses)}" if misses else "\nAll targets were met.")


main()
