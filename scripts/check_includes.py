"""Checks that includes point one way, as docs/architecture.md has it."""

import re
import sys
from pathlib import Path

# A part may include itself, and those on later lines.
LAYERS = [
    ["compat"],
    ["cli"],
    ["view"],
    ["collect", "import", "export"],
    ["counters"],
    ["analyze"],
    ["sensors", "symbols", "store"],
    ["record"],
    ["stack"],
    ["spool"],
    ["base"],
]
DEPTHS = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
# What is loaded into recorded programs is the only user of the recorder.
INSIDE = ("src/record/", "compat/inside/")


def is_allowed(path: Path, included: str) -> bool:
    own = path.parts[1] if path.parts[0] == "src" else path.parts[0]
    part = included.partition("/")[0]
    if part not in DEPTHS:
        return own == "compat" or not Path("compat", included).exists()
    if str(path).startswith(INSIDE):
        return DEPTHS[part] >= DEPTHS["record"]
    return part == own or (part != "record" and DEPTHS[part] > DEPTHS[own])


def main() -> int:
    faults = [
        f"{path}: may not include {included}"
        for top in ("src", "compat")
        for path in sorted(Path(top).rglob("*.[ch]"))
        for included in re.findall(r'(?m)^#include "(.+)"', path.read_text())
        if not is_allowed(path, included)
    ]
    print(*faults, sep="\n", end="\n" * bool(faults))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
