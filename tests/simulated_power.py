"""Traces of a simulated GPU, whose kernels each draw a known power, as a poor sensor sees it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from crafted import Crafted

MS = 10**6
START = 1000 * MS
IDLE = "[idle]"
WATTS = {"gemm": 620, "attention": 480, "norm": 300, "copy": 220, IDLE: 90}


@dataclass
class Sensor:
    """Each `period` it shows the mean of the last `window`, or adds to its counter, with noise."""

    period: int = 20 * MS
    window: int = 100 * MS
    interval: int = 20 * MS
    noise: float = 0.03
    has_counter: bool = False


def phases(random, seconds, names=tuple(WATTS)):
    """Kernels of about a millisecond, in a mix that changes about twice a second."""
    work, left = [(IDLE, 200 * MS)], seconds * 1000 * MS
    while left > 0:
        count = int(random.integers(200, 800))
        chosen = random.choice(len(names), count, p=random.dirichlet([0.7] * len(names)))
        lengths = random.integers(MS // 5, 2 * MS, count)
        work += [(names[i], int(ns)) for i, ns in zip(chosen, lengths, strict=True)]
        left -= lengths.sum()
    return [*work, (IDLE, 200 * MS)]


def add_sensor(crafted, device=0, is_used=True):
    """A GPU's number, or the name of a processor's domain."""
    if isinstance(device, str):
        return crafted.add("kl_sensor", "cpu", device, "", "node", "rapl", 1, 0, 0, "")
    address = f"0000:{device + 1}1:00.0"
    crafted.add("kl_device", device, "GPU", "HIP" * is_used, 0, address)
    return crafted.add("kl_sensor", "gpu", "GPU", address, "node", "amdgpu", 1, 0, 0, "")


def add_readings(crafted, sensor, rows):
    """Each has a time, watts, joules, the percentage throttled, and the clock."""
    crafted.db.executemany(f"INSERT INTO kl_power VALUES (NULL, {sensor}, ?, ?, ?, ?, ?)", rows)


def begin(path, end):
    crafted = Crafted(path)
    for table in ("kl_sensor", "kl_power", "kl_device", "rocpd_monitor"):
        crafted.db.execute(f"DELETE FROM {table}")
    crafted.metadata(start_ns=START, end_ns=end)
    return crafted


def simulate(path, work, sensor, random, watts=WATTS):
    """`work` has names and durations, one after another. Gives a Crafted, and the true joules."""
    edges = START + np.cumsum([0, *(ns for _, ns in work)])
    energies = [watts[name] * ns / 1e9 for name, ns in work]
    truth = Counter()
    for (name, _), joules in zip(work, energies, strict=True):
        truth[name] += joules
    crafted = begin(path, int(edges[-1]))
    names = {name: crafted.string(name) for name in watts}
    kind = crafted.string("KernelExecution")
    crafted.db.executemany(
        f"INSERT INTO rocpd_op VALUES (NULL, 0, 0, 0, ?, ?, ?, {kind})",
        (
            (start, start + ns, names[name])
            for (name, ns), start in zip(work, edges.tolist(), strict=False)
            if name != IDLE
        ),
    )

    def energy(times):
        # The device was idle before.
        curve = [-watts[IDLE] * 10, *np.cumsum([0, *energies])]
        return np.interp(times, [START - 10**10, *edges], curve)

    updates = np.arange(START - random.integers(1, sensor.period), edges[-1], sensor.period)
    window = sensor.period if sensor.has_counter else sensor.window
    shown = (energy(updates) - energy(updates - window)) / window * 1e9
    shown *= 1 + sensor.noise * random.standard_normal(len(updates))
    counter = 5000 + np.cumsum(shown) * sensor.period / 1e9
    times = np.arange(START, edges[-1], sensor.interval)
    times = np.append(times[:-1] + random.integers(0, MS // 10, len(times) - 1), edges[-1])
    latest = np.searchsorted(updates, times, "right") - 1
    rows = (
        (time, round(shown[i]), counter[i] if sensor.has_counter else None, None, None)
        for time, i in zip(times.tolist(), latest, strict=True)
    )
    add_readings(crafted, add_sensor(crafted), rows)
    return crafted, truth
