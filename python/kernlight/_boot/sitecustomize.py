"""Starts tracing in an interpreter that `kernlight run` has put this directory in front of.

Any Python may run this file, 2.7 included. It takes its directory off `sys.path` again, and runs
the `sitecustomize` that it has hidden.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BOOT = os.path.dirname(os.path.abspath(__file__))


class _Finder:
    """Makes `import kernlight` give the package of the install that is recording."""

    def find_spec(self, name, _path=None, _target=None):
        # type: (str, object, object) -> object
        if name != "kernlight":
            return None
        # importlib.machinery has the same class, but is not loaded yet.
        finder = sys.modules["_frozen_importlib_external"].PathFinder
        return finder.find_spec(name, [os.path.dirname(os.path.dirname(os.path.realpath(_BOOT)))])


def _is_boot_directory(path):
    # type: (str) -> bool
    return os.path.basename(path) == "_boot" and os.path.exists(
        os.path.join(path, os.pardir, "libkernlight-preload.so")
    )


def _start_tracing():
    # type: () -> None
    # Another implementation may have no sys.implementation, and has none of CPython's hooks.
    if sys.hexversion < 0x030A0000 or sys.implementation.name != "cpython":
        return
    try:
        __import__("kernlight")
    except ImportError:
        # The trace's health table names this interpreter.
        return


def _main():
    # type: () -> None
    sys.path[:] = [path for path in sys.path if not _is_boot_directory(path)]
    sys.path_importer_cache.pop(_BOOT, None)
    finder = _Finder()  # type: Any
    if sys.hexversion >= 0x030A0000:
        sys.meta_path.insert(0, finder)
    # Python 2 clears a module's names once nothing refers to it.
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", None) != "sitecustomize" and "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)
        _start_tracing()
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)


_main()
