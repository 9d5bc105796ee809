"""Imports the package, and has a region. Run it with `python source.py`."""

import argparse
import random

import rocprofsys


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def _sum(values: list[float]) -> float:
    return sum(values)


def inefficient(n: int) -> float:
    pairs = 0
    for row in range(n):
        for column in range(n):
            pairs += row < column
    return pairs + _sum([random.random() for _ in range(n * n)])


@rocprofsys.profile()
def run(n: int) -> float:
    return fib(n) + inefficient(n)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-n", "--num-iterations", type=int, default=3)
parser.add_argument("-v", "--value", type=int, default=20)
parser.add_argument("-s", "--stop-profile", type=int, default=0, help="the iteration to stop in")
options = parser.parse_args()
for index in range(options.num_iterations):
    with rocprofsys.user.region("main_loop"):
        if 0 < options.stop_profile == index:
            rocprofsys.user.stop_trace()
        print(f"{index}: {run(options.value):.1f}")
