"""`python -m rocprofsys`. rocprof-sys-python runs this file by its path, in any interpreter."""

import os
import sys

if not __package__:
    _directory = os.path.dirname(os.path.abspath(__file__))
    _others = [path for path in sys.path if path != os.path.realpath(_directory)]
    sys.path[:] = [os.path.dirname(_directory), *_others]
    try:
        import rocprofsys  # noqa: F401
    finally:
        sys.path[:] = _others if getattr(sys.flags, "safe_path", False) else ["", *_others]

from rocprofsys._command import main

main()
