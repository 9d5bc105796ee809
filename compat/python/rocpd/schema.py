"""`python -m rocpd.schema --create FILE` makes an empty trace."""

import argparse
import os
import sqlite3
import tempfile
from contextlib import closing

import _kernlight_compat as compat
import kernlight


class RocpdSchema:
    def writeSchema(self, connection: sqlite3.Connection) -> None:
        """Makes the tables and views of a trace in an empty database."""
        with tempfile.TemporaryDirectory() as directory:
            path = os.path.join(directory, "empty.rpd")
            compat.run("rpd-create", path)
            with closing(sqlite3.connect(path)) as empty:
                connection.executescript("\n".join(empty.iterdump()))


def main() -> None:
    parser = argparse.ArgumentParser("python -m rocpd.schema", description="Makes an empty trace.")
    version = f"rocpd.schema (kernlight {kernlight.__version__})"
    parser.add_argument("--version", action="version", version=version)
    parser.add_argument(
        "--create", required=True, metavar="FILE", help="one that exists becomes FILE.old"
    )
    compat.become("rpd-create", parser.parse_args().create)


if __name__ == "__main__":
    main()
