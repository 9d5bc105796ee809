"""`profile` and `noprofile`, which choose where Python calls are recorded."""

from __future__ import annotations

import sys

import kernlight
from kernlight._backend import native

from ._config import Config, api, config
from ._lifecycle import ensure, is_finalized

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from typing_extensions import Self

__all__ = ["Config", "FakeProfiler", "Profiler", "config", "noprofile", "profile"]


class Decorator:
    """A context manager that also wraps functions, generators and coroutines."""

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *exception: object) -> None:
        raise NotImplementedError

    def __call__(self, function: Any = None) -> Any:
        if function is None:
            return self
        with kernlight.noprofile:
            from kernlight._decorators import decorate
        if isinstance(function, type):
            # As upstream, a class becomes a function that makes its instances.
            def create(*arguments: Any, **keywords: Any) -> Any:
                return function(*arguments, **keywords)

            create.__name__, create.__qualname__ = function.__name__, function.__qualname__
            return decorate(self, create)
        return decorate(self, function)

    def runcall(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        with self:
            return function(*arguments, **keywords)


class _BareDecorator(Decorator):
    """The class itself can be the decorator."""

    def __new__(cls, *arguments: object, **_keywords: object) -> Any:
        if len(arguments) == 1 and callable(arguments[0]):
            return cls()(arguments[0])
        return super().__new__(cls)


class Profiler(_BareDecorator):
    """Records the Python calls within it, and those of threads started within it."""

    _condition: Callable[[], object] | None = None

    def __init__(self, debug: bool = False, **_ignored: object) -> None:
        self.debug = debug
        self._count = self._refused = 0

    @staticmethod
    def condition(function: Callable[[], object]) -> None:
        """From now on, a profiler starts only if the function returns True."""
        Profiler._condition = function

    @staticmethod
    def is_enabled() -> bool:
        if is_finalized() or not Profiler._condition:
            return not is_finalized()
        try:
            with kernlight.noprofile:
                return Profiler._condition() is True
        except Exception:
            return False

    def start(self) -> int:
        if self.is_enabled() and ensure():
            self._count += 1
            native.change_scopes(1)
        else:
            self._refused += 1
        return self._count

    def stop(self) -> int:
        if self._refused:
            self._refused -= 1
        elif self._count:
            self._count -= 1
            native.change_scopes(-1)
        return self._count

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def run(self, cmd: Any) -> Self:
        names = vars(sys.modules["__main__"])
        return self.runctx(" ".join(cmd) if isinstance(cmd, list | tuple) else cmd, names, names)

    def runctx(self, cmd: Any, globals: dict[str, Any], locals: Any) -> Self:
        with self:
            exec(cmd, globals, locals)
        return self


class FakeProfiler(_BareDecorator):
    """Leaves out this thread's Python calls within it."""

    def __init__(self, *_arguments: object, **_keywords: object) -> None:
        pass

    @staticmethod
    def condition(_function: object) -> None:
        pass

    @staticmethod
    def is_enabled() -> bool:
        return False

    def __enter__(self) -> None:
        profiler_pause()

    def __exit__(self, *exception: object) -> None:
        profiler_resume()


profile = Profiler
noprofile = FakeProfiler


def profiler_function(frame: FrameType, event: str, _arg: object) -> None:
    """A hook for sys.setprofile. That is too late for the tracer, so each call is a region."""
    name = frame.f_code.co_name
    if event in ("call", "return") and not name.startswith("<") and ensure():
        (api.push_region if event == "call" else api.pop_region)(name)


def profiler_init() -> None:
    config._is_running = ensure()


def profiler_finalize() -> None:
    config._is_running = False


def profiler_pause() -> None:
    native.change_mutes(1)


def profiler_resume() -> None:
    native.change_mutes(-1)
