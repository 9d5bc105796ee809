"""The names of upstream's native module."""

import sys

from . import coverage, profiler, user
from ._lifecycle import finalize, initialize, is_finalized, is_initialized

__all__ = [
    "coverage",
    "finalize",
    "initialize",
    "is_finalized",
    "is_initialized",
    "profiler",
    "user",
]

for _name in ("coverage", "profiler", "user"):
    sys.modules[f"{__name__}.{_name}"] = globals()[_name]
