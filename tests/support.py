"""Runs the built command and reads its traces."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("KERNLIGHT_TEST_BUILD", ROOT / "build" / "release")).resolve()
KERNLIGHT = BUILD / "bin" / "kernlight"


def execute(*command, status=0, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    result = subprocess.run([str(word) for word in command], check=False, **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def kernlight(*arguments, **options):
    return execute(KERNLIGHT, *arguments, **options)


class Trace:
    def __init__(self, path):
        self.path = Path(path)
        assert self.sql("PRAGMA integrity_check") == [("ok",)]

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            return db.execute(statement, parameters).fetchall()

    def column(self, statement, *parameters):
        return [row[0] for row in self.sql(statement, *parameters)]

    def value(self, statement, *parameters):
        [value] = self.column(statement, *parameters)
        return value

    def table(self, name):
        return json.loads(kernlight("report", self.path, "--table", name, "--format=json").stdout)
