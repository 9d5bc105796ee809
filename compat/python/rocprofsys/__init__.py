"""rocprofiler-systems' Python package, on kernlight's recorder."""

import kernlight

from . import coverage, user
from ._config import Config, config
from ._lifecycle import finalize, initialize, is_finalized, is_initialized
from .profiler import (
    FakeProfiler,
    Profiler,
    noprofile,
    profile,
    profiler_finalize,
    profiler_function,
    profiler_init,
)

__all__ = [
    "Config",
    "FakeProfiler",
    "Profiler",
    "config",
    "coverage",
    "finalize",
    "initialize",
    "is_finalized",
    "is_initialized",
    "noprofile",
    "profile",
    "profiler_finalize",
    "profiler_function",
    "profiler_init",
    "user",
]
__version__ = f"1.2.0+kernlight.{kernlight.__version__}"
