#!/usr/bin/env python3
"""Installed under the name of each replaced command that people run with `python`."""

import os
import signal
import sys

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
directory, name = os.path.split(os.path.realpath(__file__))
program = os.path.join(directory, "kernlight-compat")
os.execv(program, [program, name, *sys.argv[1:]])
