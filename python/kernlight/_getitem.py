"""Keeps CPython 3.11 from calling `__getitem__` behind the frame evaluator's back.

3.11 specialises `x[i]` to run the method inline, even when an evaluator is set. It does so only for
a function whose version number fits in 16 bits. Numbers are handed out in order, one each time a
new or changed function is specialised for, so this module uses up the small ones.
"""

_SITES = 64
_SMALL_VERSIONS = 1 << 16


class _Subject:
    def __getitem__(self, index: int) -> None:
        pass


def _use_up_for_each_site(subject: _Subject, method: object) -> None:
    """Its code is replaced."""


def _use_up_small_versions() -> None:
    # A fresh copy of the code warms up in the loop, and then specialises each site at once.
    source = (
        "def run(x, f):\n for _ in range(9): pass\n" + " x[0]; f.__defaults__ = None\n" * _SITES
    )

    code = compile(source, __file__, "exec").co_consts[0]
    for _ in range(_SMALL_VERSIONS // _SITES):
        _use_up_for_each_site.__code__ = code.replace()
        _use_up_for_each_site(_Subject(), _Subject.__getitem__)


def _renumber_existing_methods() -> None:
    seen = set()
    waiting: list[type] = [object]
    while waiting:
        kind = waiting.pop()
        if id(kind) not in seen:
            seen.add(id(kind))
            waiting += type.__subclasses__(kind)
            method = type.__dict__["__dict__"].__get__(kind).get("__getitem__")
            if type(method) is type(_use_up_small_versions):
                method.__defaults__ = method.__defaults__


_use_up_small_versions()
_renumber_existing_methods()
