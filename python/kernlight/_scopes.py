"""`profile` and `noprofile`, which choose where Python calls are recorded."""

from . import _sessions
from ._backend import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    from typing_extensions import Self

    F = TypeVar("F", bound=Callable[..., Any])


class _Scope:
    """A decorator or a context manager, bare or called."""

    _name = ""

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *exception: object) -> None:
        raise NotImplementedError

    def _prepare(self) -> None:
        pass

    if TYPE_CHECKING:

        @overload
        def __call__(self) -> "Self": ...
        @overload
        def __call__(self, function: "F") -> "F": ...

    def __call__(self, function: "Any" = None) -> "Any":
        if function is None:
            return self
        self._prepare()
        native.change_mutes(1)
        try:
            from ._decorators import decorate
        finally:
            native.change_mutes(-1)
        return decorate(self, function)

    def __repr__(self) -> str:
        return f"kernlight.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class _Profile(_Scope):
    """Records the Python calls within it, and those of threads started within it.

    Under plain `python`, it also starts a recording, which becomes trace.rpd or KERNLIGHT_OUTPUT
    when the program ends.
    """

    _name = "profile"

    def _prepare(self) -> None:
        # Early, so that processes forked from here on are in the same trace.
        _sessions.ensure_recording()

    def __enter__(self) -> None:
        _sessions.ensure_recording()
        native.change_scopes(1)

    def __exit__(self, *exception: object) -> None:
        native.change_scopes(-1)


class _NoProfile(_Scope):
    """Leaves out the Python calls within it. Regions and GPU work are still recorded."""

    _name = "noprofile"

    def __enter__(self) -> None:
        native.change_mutes(1)

    def __exit__(self, *exception: object) -> None:
        native.change_mutes(-1)


profile = _Profile()
noprofile = _NoProfile()
