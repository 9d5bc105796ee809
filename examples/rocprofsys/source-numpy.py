"""As source.py, with NumPy if that is installed. Run it with `python source-numpy.py`."""

import argparse
import random

import rocprofsys

try:
    from numpy.random import rand
except ImportError:
    rand = None


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def _sum(count: int) -> float:
    return float(rand(count).sum()) if rand else sum([random.random() for _ in range(count)])


def inefficient(n: int) -> float:
    pairs = 0
    for row in range(n):
        for column in range(n):
            pairs += row < column
    return pairs + _sum(n * n)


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
