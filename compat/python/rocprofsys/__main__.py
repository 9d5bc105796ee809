"""`python -m rocprofsys`. rocprof-sys-python runs this file by its path, in any interpreter."""

import os
import sys

if sys.hexversion < 0x030A0000:
    sys.exit("rocprof-sys-python needs Python 3.10 or later; set PYTHON_EXECUTABLE to one")

if not __package__:
    _directory = os.path.dirname(os.path.abspath(__file__))
    _others = [path for path in sys.path if path != os.path.realpath(_directory)]
    sys.path[:] = [os.path.dirname(_directory), *_others]
    try:
        import rocprofsys._command  # noqa: F401
    finally:
        sys.path[:] = _others if getattr(sys.flags, "safe_path", False) else ["", *_others]

from rocprofsys._command import main

main()
