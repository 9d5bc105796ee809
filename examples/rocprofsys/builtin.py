"""Uses the builtin `profile`. Run it with `rocprof-sys-python -b -- builtin.py`.

Only `run` and what it calls are recorded. With `--label line`, labels end in 10, 14 and 28.
"""

import argparse
import random


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def inefficient(n: int) -> float:
    """Counts the cells above the diagonal of a square, and adds some noise.

    It calls only functions that are written in C, so its row has no children.
    """
    pairs = 0
    for row in range(n):
        for column in range(n):
            pairs += row < column
    noise = sum([random.random() for _ in range(n * n)])
    return pairs + noise


# rocprof-sys-python puts this name among the builtins.
@profile
def run(n: int) -> float:
    return fib(n) + inefficient(n)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-n", "--num-iterations", type=int, default=3)
parser.add_argument("-v", "--value", type=int, default=20)
options = parser.parse_args()
for index in range(options.num_iterations):
    print(f"{index}: {run(options.value):.1f}")
