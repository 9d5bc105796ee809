"""The reports and the merging of jobs with many ranks."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from measure import compare, judge, output, peak_anonymous_bytes, show, wall_seconds

SLOW_RANK = 5
RANKS_ON_A_HOST = 8


def multiply(pair: str, folder: str, size: int) -> str:
    """Makes a job from the traces of a quick rank and a slow one. Each host has its own clock."""
    Path(folder).mkdir()
    for rank in range(size):
        path = shutil.copy(f"{pair}/{int(rank == SLOW_RANK)}.rpd", f"{folder}/{rank}.rpd")
        host = f"node{rank // RANKS_ON_A_HOST}"
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("UPDATE kl_rank SET rank = ?, size = ?, host = ?", (rank, size, host))
            db.execute("UPDATE rocpd_metadata SET value = ? WHERE tag IN ('host', 'clock')", [host])
    os.sync()
    return folder


def measure_report(kernlight: Path, name: str, folder: str) -> tuple[float, float]:
    found = output([kernlight, "report", folder, "--table=stragglers", "--format=json"])
    if [(row["rank"], row["name"]) for row in json.loads(found)] != [(SLOW_RANK, "refine")]:
        raise SystemExit(f"the slow rank was not found: {found}")
    command = [kernlight, "report", folder]
    seconds = compare(wall_seconds, {name: command}, 3)[name]
    megabytes = peak_anonymous_bytes(command) / 1e6
    show(f"report, {name}", seconds, "s")
    show("  anonymous memory", megabytes, "MB")
    return seconds, megabytes


def measure_jobs(kernlight: Path, short: str, long: str) -> None:
    """Takes two folders with a pair of traces each, of 100,000 events and of a million."""
    few = measure_report(kernlight, "64 ranks of 100,000 events", multiply(short, "few", 64))
    seconds = compare(wall_seconds, {"": [kernlight, "merge", "few", "-o", "merged.rpd"]}, 3)[""]
    sql = "SELECT count(*) AS rows FROM rocpd_api"
    rows = int(output([kernlight, "query", "--format=csv", "merged.rpd", sql]).split()[1])
    judge("merge, for each row", seconds / rows * 1e9, 1e3 / 3, "ns")
    show("  rows a second", rows / seconds / 1e6, "million")
    busy = measure_report(kernlight, "64 ranks of a million", multiply(long, "busy", 64))
    judge("  more memory, for ten times the events", busy[1] - few[1], 5, "MB")
    shutil.rmtree("busy")
    many = measure_report(kernlight, "1,024 ranks of 100,000", multiply(short, "many", 1024))
    judge("  time, for 16 times the ranks", many[0] / few[0], 20, "times")
    shutil.rmtree("many")
