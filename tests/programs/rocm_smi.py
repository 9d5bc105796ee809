"""Prints what AMD's library reads from the first GPU, under the names of `kernlight power`."""

import ctypes as c
import json
import sys

library = c.CDLL(sys.argv[1])
assert not library.rsmi_init(c.c_uint64(0))
values = {}


def ask(name, unit, kind, function, *arguments, more=()):
    value = kind()
    if not getattr(library, f"rsmi_dev_{function}")(0, *arguments, c.byref(value), *more):
        values[name] = value.value * unit


ask("average_power_w", 1e-6, c.c_uint64, "power_ave_get", 0)
ask("voltage_mv", 1, c.c_int64, "volt_metric_get", 0, 0)
for sensor, prefix in enumerate(["edge_", "", "memory_"]):
    ask(f"{prefix}temperature_c", 1e-3, c.c_int64, "temp_metric_get", sensor, 0)
ask("fan_rpm", 1, c.c_int64, "fan_rpms_get", 0)
ask(
    "energy_counter_j", 2**-16, c.c_uint64, "energy_count_get", more=[c.create_string_buffer(8)] * 2
)

# The library's own table has one layout for all revisions. These are places in it.
table = (c.c_uint16 * 8192)()
assert not library.rsmi_dev_gpu_metrics_info_get(0, table)
places = json.loads(sys.argv[2])
values |= {name: table[offset // 2] for name, offset in places.items()}
print(json.dumps({name: value for name, value in values.items() if value not in (0, 0xFFFF)}))
