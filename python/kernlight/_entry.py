"""Starts tracing. The preloaded library runs this in each interpreter, just before `site`.

The interpreter may be isolated or frozen, so this imports nothing, and the package only `os`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PARENT = __file__.rsplit("/", 2)[0]


class _Finder:
    """Makes `import kernlight` give the package of the install that is recording."""

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> object:
        if name != "kernlight":
            return None
        # importlib.machinery has the same class, but is not loaded yet.
        spec = sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, [_PARENT])
        sys.path_importer_cache.pop(_PARENT, None)
        return spec


# The user's sitecustomize may import the package too.
_finder: "Any" = _Finder()
sys.meta_path.insert(0, _finder)


def imports_site() -> bool:
    return not sys.flags.no_site


def enter() -> bytes:
    """Imports the package, which starts the tracing. Returns the cause if that fails."""
    try:
        __import__("kernlight")
    except Exception as error:
        cause = f" ran untraced: it could not import kernlight: {error}"
        if "undefined symbol" in cause:
            cause = " ran untraced: it does not export Python's functions to extension modules"
        return cause.encode(errors="replace")
    finally:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _finder]
    return b""
