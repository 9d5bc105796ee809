"""Writes the rows of SQL statements as Parquet files: TRACE DIRECTORY NAME=SQL...

The name of each column ends in :i, :f or :s, for its type.
"""

import os
import sqlite3
import sys
from pathlib import Path

BATCH_ROWS = 100_000


def write(db: sqlite3.Connection, sql: str, path: str) -> None:
    import pyarrow
    import pyarrow.parquet

    types = {"i": pyarrow.int64(), "f": pyarrow.float64(), "s": pyarrow.string()}
    cursor = db.execute(sql)
    schema = pyarrow.schema((name[:-2], types[name[-1]]) for name, *_ in cursor.description)
    partial = os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.part")
    try:
        with pyarrow.parquet.ParquetWriter(partial, schema) as writer:
            while rows := cursor.fetchmany(BATCH_ROWS):
                writer.write_batch(pyarrow.record_batch(list(zip(*rows, strict=True)), schema))
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def main() -> None:
    trace, directory, *tables = sys.argv[1:]
    try:
        db = sqlite3.connect(f"{Path(trace).resolve().as_uri()}?mode=ro", uri=True)
        db.text_factory = lambda text: text.decode(errors="backslashreplace")
        for name, _, sql in (table.partition("=") for table in tables):
            write(db, sql, os.path.join(directory, f"{name}.parquet"))
    except ImportError:
        print(f"parquet needs pyarrow in {sys.executable}; run `pip install 'kernlight[parquet]'`")
    except Exception as error:
        print(f"cannot write {directory}: {error}")


main()
