"""Fills a profile with labels, which include arguments. Run it with `python fill.py`."""

import argparse

import rocprofsys


def loop(n: int) -> None:
    pass


@rocprofsys.profile()
def run(i: int, n: int, v: int) -> int:
    for offset in range(n * n):
        loop(v + offset)
    return v + n * n


rocprofsys.config.include_args = True

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-n", "--num-iterations", type=int, default=100)
parser.add_argument("-v", "--value", type=int, default=10)
options = parser.parse_args()
result = 0
for index in range(options.num_iterations):
    result = run(index, options.value, result)
print(result)
