"""Heat spreading through a plate, computed with OpenCL.

It has a typical flaw: the check for convergence copies the plate back and loops over it in Python,
and the device waits meanwhile. Run `kernlight run python examples/demo.py` to see what that costs.
"""

import numpy as np
import pyopencl as cl

import kernlight

SIZE = 768
ROUNDS = 12
STEPS_PER_ROUND = 60

SOURCE = """
__kernel void diffuse(__global const float *old, __global float *new)
{
    int width = get_global_size(0), x = get_global_id(0), y = get_global_id(1);
    int at = y * width + x;
    bool is_edge = x == 0 || y == 0 || x == width - 1 || y == width - 1;
    new[at] = is_edge ? 0 : (old[at - 1] + old[at + 1] + old[at - width] + old[at + width]) / 4;
}

__kernel void heat_centre(__global float *plate, int width)
{
    int corner = (width - get_global_size(0)) / 2;
    plate[(corner + get_global_id(1)) * width + corner + get_global_id(0)] = 100;
}
"""


class Plate:
    def __init__(self) -> None:
        context = cl.create_some_context(interactive=False)
        self.queue = cl.CommandQueue(context)
        program = cl.Program(context, SOURCE).build()
        self.diffuse, self.heat_centre = program.diffuse, program.heat_centre
        cold = np.zeros((SIZE, SIZE), np.float32)
        self.old, self.new = (cl.Buffer(context, 0, cold.nbytes) for _ in range(2))
        cl.enqueue_copy(self.queue, self.old, cold)

    def step(self) -> None:
        self.heat_centre(self.queue, (64, 64), None, self.old, np.int32(SIZE))
        self.diffuse(self.queue, (SIZE, SIZE), None, self.old, self.new)
        self.old, self.new = self.new, self.old

    def download(self) -> np.ndarray:
        values = np.empty((SIZE, SIZE), np.float32)
        cl.enqueue_copy(self.queue, values, self.old)
        return values


def row_change(before: list[float], after: list[float]) -> float:
    return max([abs(a - b) for a, b in zip(before, after, strict=True)])


def largest_change(before: np.ndarray, after: np.ndarray) -> float:
    return max(map(row_change, before.tolist(), after.tolist()))


def main() -> None:
    with kernlight.region("set up"):
        plate = Plate()
        before = plate.download()
    for _ in range(ROUNDS):
        with kernlight.region("simulate"):
            for _ in range(STEPS_PER_ROUND):
                plate.step()
            plate.queue.finish()
        with kernlight.region("check convergence"):
            after = plate.download()
            change = largest_change(before, after)
            before = after
        kernlight.counter("largest change", change)
    print(f"After {ROUNDS * STEPS_PER_ROUND} steps, the largest change was {change:.2f} degrees.")


if __name__ == "__main__":
    main()
