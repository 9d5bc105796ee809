"""Stands for the module of this name in kernlight's install.

`kernlight config --python-path` names the folder of these copies. The real modules may lie among
other packages, which must not come before the user's own.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _forward() -> None:
    # A package is a folder below the one with the modules, which is in the package kernlight.
    root = os.path.realpath(__file__)
    for _ in range(4 if __package__ else 3):
        root = os.path.dirname(root)
    spec = PathFinder.find_spec(__name__, [root])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError(f"{root} lacks {__name__}; install kernlight again")
    module = sys.modules[__name__] = module_from_spec(spec)
    spec.loader.exec_module(module)


_forward()
