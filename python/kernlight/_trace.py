"""Reads traces, through the command."""

from __future__ import annotations

import os

from ._backend import run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from typing_extensions import Self


class Trace:
    """A trace file. Rows are dictionaries, and times are integer nanoseconds."""

    __module__ = "kernlight"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(os.fsdecode(path))
        self.query("SELECT 1")

    def _rows(self, *arguments: str) -> list[dict[str, Any]]:
        import json

        rows: list[dict[str, Any]] = json.loads(run(*arguments))
        return rows

    def table(self, name: str) -> list[dict[str, Any]]:
        """The rows of a table of `kernlight report`, such as "functions" or "kernels"."""
        return self._rows("report", "--format=json", f"--table={name}", "--", self.path)

    def query(self, sql: str) -> list[dict[str, Any]]:
        """The rows of an SQL statement that only reads."""
        return self._rows("query", "--format=json", "--", self.path, sql)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Nothing is held open between calls."""

    def __repr__(self) -> str:
        return f"kernlight.open({self.path!r})"


def open(path: str | os.PathLike[str]) -> Trace:
    """Opens a trace for reading, or raises `Error`."""
    return Trace(path)
