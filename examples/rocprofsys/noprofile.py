"""Leaves two functions out. Run it with `rocprof-sys-python -b -- noprofile.py`."""

import argparse
import random


@noprofile
def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


@noprofile
def inefficient(n: int) -> float:
    pairs = 0
    for row in range(n):
        for column in range(n):
            pairs += row < column
    return pairs + sum([random.random() for _ in range(n * n)])


@profile
def run(n: int) -> float:
    return fib(n) + inefficient(n)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-n", "--num-iterations", type=int, default=3)
parser.add_argument("-v", "--value", type=int, default=20)
options = parser.parse_args()
for index in range(options.num_iterations):
    print(f"{index}: {run(options.value):.1f}")
