"""Regions, marks, counters and recording control for the kernlight profiler.

With no recording under way, `region`, `mark` and `counter` do nothing. This package is imported
by every recorded interpreter, so it loads next to nothing until it is used. A frozen program may
lack `__future__`, so the modules that load with it put their annotations in quotes where needed.
"""

import atexit
import os

from ._backend import native as _native
from ._errors import Error
from ._scopes import noprofile, profile
from ._sessions import record
from ._trace import Trace, open

__all__ = [
    "Error",
    "Trace",
    "counter",
    "mark",
    "noprofile",
    "open",
    "profile",
    "record",
    "region",
    "start",
    "stop",
]
__version__ = "0.1.0"

region = _native.region
mark = _native.mark
counter = _native.counter
start = _native.start
stop = _native.stop

os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork,
    after_in_child=_native.after_fork_in_child,
)
atexit.register(_native.before_exit)
_native.begin(os.path.dirname(__file__))
