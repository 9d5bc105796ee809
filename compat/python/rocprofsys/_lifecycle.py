"""The beginning and the end of the recording."""

from __future__ import annotations

import _thread
import os
import sys

import _kernlight_compat as compat
from kernlight import _sessions
from kernlight._backend import native

from . import _config

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class _State:
    lock = _thread.RLock()
    is_initialized = is_finalized = False
    spool: str | None = None  # If this process began the recording.


def _after_fork() -> None:
    _State.lock = _thread.RLock()
    _State.spool = None


os.register_at_fork(after_in_child=_after_fork)


def is_initialized() -> bool:
    return _State.is_initialized


def is_finalized() -> bool:
    return _State.is_finalized


def initialize(argv: str | Iterable[str] | None = None) -> None:
    """Starts the recording, unless the process is in one. The first word names the output."""
    with _State.lock:
        if _State.is_initialized:
            raise RuntimeError("rocprofsys is already initialized")
        if not _sessions.is_in_recording():
            words = [argv] if isinstance(argv, str) else sys.argv if argv is None else argv
            _State.spool = compat.begin("rocprofsys-collect", str(os.getppid()), *words)
        elif not _config.is_own_recording():
            message = "rocprofsys writes no files here; it is part of the recording under way"
            print(f"kernlight: {message}", file=sys.stderr)
        _config.apply()
        # Hooking takes milliseconds the first time, which must not fall within a region.
        native.change_scopes(1)
        native.change_scopes(-1)
        _State.is_initialized = True


def ensure() -> bool:
    """Initializes if need be, and returns whether events are still wanted."""
    if not _State.is_initialized:
        with _State.lock:
            native.change_mutes(1)
            try:
                if not _State.is_initialized and not _State.is_finalized:
                    initialize()
            finally:
                native.change_mutes(-1)
    return not _State.is_finalized


def finalize() -> None:
    """Writes the output now, and not at exit. Nothing more is recorded in this process."""
    with _State.lock:
        if _State.is_finalized:
            raise RuntimeError("rocprofsys is already finalized")
        _State.is_finalized = True
    native.change_mutes(1)
    try:
        if _State.spool:
            compat.end(_State.spool)
        elif _config.is_own_recording():
            native.stop()
            native.flush()
    finally:
        native.change_mutes(-1)
