"""Writes the rows of SQL statements as Parquet files: TRACE DIRECTORY [FILE SQL]...

The name of each column ends in :i, :f or :s, for its type. The files are temporary ones in the
directory, which the command puts in place.
"""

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
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while rows := cursor.fetchmany(BATCH_ROWS):
            writer.write_batch(pyarrow.record_batch(list(zip(*rows, strict=True)), schema))


def main() -> None:
    trace, directory, *tables = sys.argv[1:]
    try:
        db = sqlite3.connect(f"{Path(trace).resolve().as_uri()}?mode=ro", uri=True)
        db.text_factory = lambda text: text.decode(errors="backslashreplace")
        for path, sql in zip(tables[::2], tables[1::2], strict=True):
            write(db, sql, path)
    except ImportError:
        print(f"parquet needs pyarrow in {sys.executable}; run `pip install 'kernlight[parquet]'`")
    except Exception as error:
        print(f"cannot write {directory}: {error}")


main()
