"""A recorded program that the test steps through, line by line."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from support import KERNLIGHT, kernlight

# Runs each line that it reads, and answers once that is done.
SERVER = """
import os, sys, threading, time, kernlight
def work(): pass
def other(): pass
def repeat(count):
    for _ in range(count): work()
def serve():
    while True:
        os.write(1, b"%d\\n" % os.getpid())
        line = os.read(0, 4096)
        if not line: return
        exec(line, globals())
with kernlight.region("serving"): serve()
"""


class Server:
    def __init__(self, process):
        self.process = process
        self.pid = int(process.stdout.readline())

    def do(self, statement):
        self.process.stdin.write(statement.encode())
        assert int(self.process.stdout.readline()) == self.pid

    def ctl(self, action, *options):
        return kernlight("ctl", action, self.pid, *options)

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0

    def kill_all(self):
        """As a batch system does: the launcher first, so that it cannot finish the trace."""
        self.process.kill()
        self.process.wait()
        os.killpg(self.process.pid, signal.SIGKILL)
        wait_until(lambda: not _group_runs(self.process.pid))


def _group_runs(group):
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat") as stat:
            state, _, its_group = stat.read().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def serving(*flags, python=sys.executable):
    command = [KERNLIGHT, "run", "-q", *flags, python, "-c", SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield Server(process)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
