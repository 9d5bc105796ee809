"""RPD's scoped marker, as a region of kernlight."""

from __future__ import annotations

import kernlight
from kernlight._backend import native

native.set_own(__file__, True)


class hipScopedMarker:
    def __init__(self, text: str) -> None:
        self._region = kernlight.region(str(text))

    def __enter__(self) -> hipScopedMarker:
        self._region.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._region.__exit__(*exception)

    @staticmethod
    def emitMarker(text: str) -> None:
        kernlight.mark(str(text))
