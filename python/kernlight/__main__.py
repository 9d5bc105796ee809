"""`python -m kernlight` is the `kernlight` command."""

import os
import signal
import sys

from ._backend import command

# Python ignores these two, and a recorded program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(command(), ["kernlight", *sys.argv[1:]])
