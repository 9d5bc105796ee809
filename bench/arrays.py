"""Prints the seconds that some rounds of work in NumPy take. Takes the number of rounds."""

import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

generator = np.random.default_rng(0)
matrix, vector = generator.random((400, 400)), generator.random(1 << 16)
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    np.matmul(matrix, matrix)
    np.sort(vector)
    np.fft.fft(vector)
    np.exp(vector)
print(time.perf_counter() - start)
