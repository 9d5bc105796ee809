"""Builds and runs every test suite, and ends with one line that sums them.

A suite that cannot be built, crashes, reports nothing or runs no test counts as a failure.
"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
REPORT = ROOT / "build" / "test-report.xml"


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def run_suite(*command: str | Path) -> Counter[str]:
    """Runs a command that writes REPORT in JUnit's format, and counts its outcomes."""
    REPORT.unlink(missing_ok=True)
    succeeded = succeeds(*command)
    try:
        counts = Counter(map(outcome, ElementTree.parse(REPORT).iter("testcase")))
    except (OSError, ElementTree.ParseError):
        counts = Counter()
    if not (succeeded and counts["passed"]):
        counts["failed"] = max(counts["failed"], 1)
    return counts


def run_ctest(directory: str, *options: str) -> Counter[str]:
    return run_suite(
        *("ctest", "--test-dir", directory, "--output-on-failure", "--output-junit", REPORT),
        *("--timeout", "600", "--parallel", str(len(os.sched_getaffinity(0))), *options),
    )


def test_release() -> Counter[str]:
    if not succeeds(
        "scripts/build", "build/release", "-DKERNLIGHT_TESTS=ON", "-DKERNLIGHT_COMPAT=ON"
    ):
        return Counter(failed=1)
    pytest = (sys.executable, "-m", "pytest", "--numprocesses=auto", f"--junit-xml={REPORT}")
    return run_ctest("build/release") + run_suite(*pytest)


def test_sanitized(name: str, targets: list[str]) -> Counter[str]:
    options = ["-DKERNLIGHT_TESTS=ON", "-DKERNLIGHT_COMPAT=ON", f"-DKERNLIGHT_{name.upper()}=ON"]
    # The sanitizers' manuals recommend -O1, which also builds in half the time.
    options += ["-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -g1"]
    if not succeeds("scripts/build", f"build/{name}", *options, *targets):
        return Counter(failed=1)
    return run_ctest(f"build/{name}", "--tests-regex", f"^({'|'.join(targets)})$")


def main() -> int:
    counts = test_sanitized("sanitize", [source.stem for source in ROOT.glob("tests/c/test_*.c")])
    counts += test_sanitized("tsan", ["test_collector", "test_races"])
    counts += test_release()
    print()
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
