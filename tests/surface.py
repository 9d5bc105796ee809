"""Lists the names that users' programs depend on. Run it to add the new ones to promised.txt."""

import re
import sys
from pathlib import Path

from support import BUILD, execute, kernlight

PROMISED = Path(__file__).with_name("promised.txt")
API = """
import inspect, kernlight
def show(name, thing):
    print(name)
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return
    for place, each in enumerate(parameters):
        print(name, "keyword" if each.kind == each.KEYWORD_ONLY else place, each.name)
for name in kernlight.__all__:
    show(name, getattr(kernlight, name))
for name, member in vars(kernlight.Trace).items():
    if not name.startswith("_"):
        show(f"Trace.{name}", member)
"""


def commands(*words):
    """Maps each command to its flags, with VALUE after those that need one."""
    text = kernlight(*words, "--help").stdout
    found = {}
    if words:
        found[" ".join(words)] = flags = []
        for letter, name, value in re.findall(r"(?m)^  (?:(-\w),|   ) (--[\w-]+)( [A-Z])?", text):
            flags += [flag + " VALUE" * bool(value) for flag in (letter, name) if flag]
        flags += [f"{name} VALUE" for name in re.findall(r"Also called (\S+)", text)]
        flags[:] = [flag for flag in flags if flag not in ("-h", "--help")]
    listed = re.search(r"(?m)^Commands.*:\n((?:  .*\n)+)", text)
    for verb in re.findall(r"(?m)^  (\S+)", listed[1] if listed else ""):
        found |= commands(*words, verb)
    return found


def symbols():
    for library in sorted(BUILD.glob("lib/*.so")):
        for line in execute("nm", "-D", "--defined-only", library).stdout.splitlines():
            kind, name = line.split()[1:]
            if kind != "A" and (not name.startswith("kl_") or re.search(r"@KERNLIGHT_\d", name)):
                yield f"{library.name} {name}"


def columns(trace):
    for line in kernlight("complete", "--", "report", "--table", "").stdout.splitlines():
        name = line.split("\t")[0]
        header = kernlight("report", trace, "--table", name, "--format=csv").stdout.split()[0]
        yield from (f"{name} {column}" for column in header.split(","))


def current():
    env = {"PYTHONPATH": str(BUILD / "lib")}
    groups = {
        "symbol": symbols(),
        "python": execute(sys.executable, "-c", API, env=env).stdout.splitlines(),
        "flag": [f"{name} {flag}" for name, flags in commands().items() for flag in flags],
        "column": columns(PROMISED.with_name("traces") / "format-1.rpd.gz"),
    }
    return {f"{group} {name}" for group, names in groups.items() for name in names}


def promised():
    return set(PROMISED.read_text().splitlines()) if PROMISED.exists() else set()


if __name__ == "__main__":
    PROMISED.write_text("".join(f"{line}\n" for line in sorted(current() | promised())))
