#!/usr/bin/env python3
"""Converts an RPD file to Chrome's JSON. It is Python because people run it with `python`."""

import os
import signal
import sys

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
program = os.path.join(os.path.dirname(os.path.realpath(__file__)), "kernlight-compat")
os.execv(program, [program, "rpd2tracing.py", *sys.argv[1:]])
