"""RPD's control of its tracer, on kernlight's recorder."""

from __future__ import annotations

import ctypes
import os
import sys

import _kernlight_compat as compat
from kernlight import _sessions
from kernlight._backend import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Self

native.set_own(__file__, True)

_LIBRARY = os.path.join(os.path.dirname(os.path.dirname(compat.PROGRAM)), "lib", "librpd_tracer.so")


class rpdTracerControl:
    """Loads the tracer, paused. Starts and stops are counted, and `with` does one of each."""

    _users_file = os.environ.get("RPDT_FILENAME")
    _creates = _loads = True
    _library: ctypes.CDLL | None = None
    _traces_python = False

    @classmethod
    def setFilename(cls, name: str | os.PathLike[str], append: bool = False) -> None:
        """Call it in the main process, before any instance is made. RPDT_FILENAME wins."""
        if native.spool():
            if os.path.abspath(name) != os.path.abspath(os.environ.get("RPDT_FILENAME", "")):
                print(f"kernlight: {name} is not used, as the recording has begun", file=sys.stderr)
            return
        os.environ["RPDT_FILENAME"] = cls._users_file or os.path.abspath(name)
        cls._prepare_file(append)

    @classmethod
    def skipCreate(cls) -> None:
        """Adds to the file that exists."""
        rpdTracerControl._creates = False

    @classmethod
    def skipLoad(cls) -> None:
        """Makes all methods do nothing, unless the process is being recorded anyway."""
        rpdTracerControl._loads = False

    @classmethod
    def _prepare_file(cls, append: bool) -> None:
        if cls._creates and cls._loads and not compat.is_worker():
            compat.run(
                "rpd-create", os.environ.get("RPDT_FILENAME") or "trace.rpd", *["keep"] * append
            )
        cls.skipCreate()

    def __init__(self) -> None:
        native.change_mutes(1)
        try:
            if self._loads and not _sessions.is_in_recording():
                self._prepare_file(append=False)
                if compat.begin("rpd-collect", "paused", *sys.orig_argv):
                    os.environ["RPDT_LOADED"] = "1"
            if native.spool() and not self._library:
                rpdTracerControl._library = ctypes.CDLL(_LIBRARY)
        finally:
            native.change_mutes(-1)

    def _call(self, name: str, *texts: str) -> None:
        native.change_mutes(1)
        try:
            if self._library:
                getattr(self._library, name)(*(text.encode(errors="replace") for text in texts))
        finally:
            native.change_mutes(-1)

    def start(self) -> None:
        self._call("rpdstart")
        # Puts the interpreter's hooks back at once, on any thread.
        if native.is_recording():
            native.start()

    def stop(self) -> None:
        self._call("rpdstop")

    def flush(self) -> None:
        """Returns once the file has all that was recorded so far."""
        self._call("rpdflush")

    def rangePush(self, domain: str, apiName: str, args: str) -> None:
        self._call("rpd_rangePush", domain, apiName, args)

    def rangePop(self) -> None:
        self._call("rpd_rangePop")

    def setPythonTrace(self, doTrace: bool) -> None:
        """Records the Python calls of this thread, and of those that start later."""
        if bool(doTrace) != rpdTracerControl._traces_python:
            rpdTracerControl._traces_python = bool(doTrace)
            native.change_scopes(1 if doTrace else -1)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
