"""Rounds of work, of about 15 ms each. Takes python, numpy or a library of spin.c; and the rounds.

Prints the seconds of the median round. With a third argument, kernlight or that library, it turns
the recording or bare interrupts on and off by turns. It then prints the median ratio of neighbours,
in which the machine's changes of speed cancel.
"""

import ctypes
import os
import statistics
import sys
import timeit
from collections.abc import Callable


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def in_numpy() -> Callable[[], object]:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np

    generator = np.random.default_rng(0)
    matrix, vector = generator.random((400, 400)), generator.random(1 << 16)
    calls = (np.sort, np.fft.fft, np.exp)
    return lambda: [(matrix @ matrix, [call(vector) for call in calls]) for _ in range(2)]


def choose(name: str) -> Callable[[], object]:
    if name == "python":
        return lambda: fib(25)
    return in_numpy() if name == "numpy" else ctypes.CDLL(name).spin


def choose_switch(name: str) -> Callable[[bool], object]:
    if name != "kernlight":
        return ctypes.CDLL(name).interrupt
    import kernlight

    return lambda is_on: kernlight.start() if is_on else kernlight.stop()


def main() -> None:
    work, rounds = choose(sys.argv[1]), int(sys.argv[2])
    if len(sys.argv) < 4:
        print(statistics.median(timeit.repeat(work, number=1, repeat=rounds)))
        return
    switch = choose_switch(sys.argv[3])

    def measure(*, is_on: bool) -> float:
        """The first round is left out, as the sampler takes a tick to follow the switch."""
        switch(is_on)
        return timeit.repeat(work, number=1, repeat=2)[1]

    print(statistics.median(measure(is_on=True) / measure(is_on=False) for _ in range(rounds)))


main()
