"""Real programs, sampled by kernlight and by `perf record --call-graph dwarf` in the same run."""

import bisect
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import KERNLIGHT, ROOT, Trace, execute

# A virtual machine's host can take the processor away for long enough to spoil one set of samples.
pytestmark = [pytest.mark.usefixtures("perf"), pytest.mark.flaky(reruns=2)]


def function_starts(module):
    """Each by its place in the file, which perf gives, with its address, which kernlight gives."""
    text = execute("readelf", "--wide", "--segments", "--debug-dump=frames", module).stdout
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E ", text).groups()
    shift = int(address, 16) - int(offset, 16)
    starts = (int(start, 16) for start in re.findall(r" pc=(\w+)\.\.", text))
    return sorted((start - shift, start) for start in starts)


def perf_shares(program):
    """By the innermost function that is not inlined. perf gives a stripped one no name."""
    fields = "--fields=comm,ip,sym,dso", "--no-inline", "--no-demangle", "--max-stack=1"
    text = execute("perf", "script", "-i", "perf.data", f"--comms={program}", *fields).stdout
    counts, starts = Counter(), {}
    for address, symbol, module in re.findall(r"^\t +(\w+) (.+) \((/.+)\)$", text, re.MULTILINE):
        name = symbol
        if symbol == "[unknown]":
            known = starts[module] = starts.get(module) or function_starts(module)
            _, start = known[bisect.bisect(known, (int(address, 16) + 1,)) - 1]
            name = f"{Path(module).name}+{start:#x}"
        counts[re.sub(r"(\.(cold|isra|part|constprop)|@+GLIBC).*", "", name)] += 1
    names = execute("c++filt", input="\n".join(counts)).stdout.splitlines()
    return {
        n: 100 * count / counts.total() for n, count in zip(names, counts.values(), strict=True)
    }


def own_shares(trace):
    counts = Counter()
    for stack, ns in trace.stacks("user_ns", "iif(is_inlined, '', name)").items():
        counts[next(filter(None, reversed(stack)))] += ns
    return {name: 100 * ns / counts.total() for name, ns in counts.items()}


@pytest.mark.parametrize("program", ["xz", "numpy"])
def test_the_top_functions_agree(program):
    if not shutil.which("perf") or execute("perf", "--version", status=None).returncode:
        pytest.skip("there is no perf")
    if program == "xz":
        Path("input").write_bytes(KERNLIGHT.read_bytes()[:3_000_000])
        command = ["sh", "-c", "for i in 1 2 3 4 5; do xz -T2 -kf input; done"]
    else:
        command = [sys.executable, ROOT / "bench/steady.py", "numpy", 250]
    ours = KERNLIGHT, "run", "-q", "--no-python", "--sample=1000", "--interpreter-frames"
    peer = "perf", "record", "-N", "-e", "cpu-clock:u", "-F", "997", "--call-graph", "dwarf"
    execute(*peer, "-o", "perf.data", *ours, *command)
    trace = Trace("trace.rpd")
    theirs = perf_shares("xz" if program == "xz" else Path(sys.executable).name)
    top = sorted(theirs, key=theirs.get, reverse=True)[:5]
    shares = own_shares(trace)
    print(*(f"{theirs[n]:5.1f} {shares.get(n, 0):5.1f} {n[:60]}" for n in top), sep="\n")
    assert {n: shares.get(n) for n in top} == pytest.approx({n: theirs[n] for n in top}, abs=5)
    assert trace.sampled("[incomplete]") <= 0.01 * trace.stacks().total()
    if program == "numpy":
        assert trace.sampled("<module>") > 0.95 * trace.stacks().total()
