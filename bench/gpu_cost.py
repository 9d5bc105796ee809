"""What recording costs the calls and kernels of OpenCL and HIP."""

import os
import statistics
from pathlib import Path

import vendors
from measure import Command, compare, judge, printed, show, wall_seconds
from project import RUN, compile_c, require_rows


def stacks() -> None:
    """What --launch-stacks adds to an OpenCL launch"""
    count = 200_000
    loop = [compile_c("launches", "-lOpenCL"), count, 100]
    commands = {"kernlight": [*RUN, *loop], "with stacks": [*RUN, "--launch-stacks", *loop]}
    ns = compare(printed, commands, 15, min)
    require_rows("SELECT count(*) FROM kl_call_stack JOIN kl_launch USING (api_id)", count + 1000)
    show("added", (ns["with stacks"] - ns["kernlight"]) / 1e3, "us")


def launches() -> None:
    """An OpenCL launch loop"""
    program = compile_c("launches", "-lOpenCL")
    for name, count, batch in (("each finished", 20_000, 1), ("batches of 100", 200_000, 100)):
        loop = [program, count, batch]
        commands = {
            "untraced": loop,
            "timed by the program": [*loop, "timed"],
            "kernlight": [*RUN, *loop],
        }
        ns = compare(printed, commands, 15 if batch == 1 else 41)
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
        commands: dict[str, Command] = {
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


def prepare_flood() -> tuple[Command, str]:
    """`kernlight run` for the stand-in for HIP, and a program that has it report N kernels."""
    standin = vendors.Standin("hip", Path("standin").resolve())
    run = ["env", f"KERNLIGHT_SYSFS_ROOT={standin.variables['KERNLIGHT_SYSFS_ROOT']}", *RUN]
    return run, compile_c("hip_records", *vendors.linking(standin.library))


def records() -> None:
    """Ten million records of kernels, from the stand-in for HIP"""
    run, flood = prepare_flood()
    count = 10_000_000
    traced = [*run, flood, count]
    taken_ns = compare(printed, {"kernlight": traced}, 5)["kernlight"]
    stored_ns = compare(wall_seconds, {"kernlight": traced}, 5)["kernlight"] / count * 1e9
    require_rows("SELECT count(*) FROM rocpd_api_ops", count)
    require_rows("SELECT sum(dropped) FROM kl_health", 0)
    judge("a record, taken from the runtime", taken_ns, 200, "ns")
    show("  records a second", 1e3 / taken_ns, "million")
    show("a record, from the start to a finished trace", stored_ns, "ns")
    show("  records a second", 1e3 / stored_ns, "million")
