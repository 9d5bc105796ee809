"""Trains on a GPU. With the argument "profile", prints the kernels that torch.profiler has seen."""

import contextlib
import json
import sys
from collections import Counter

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.GELU()).cuda().half()
batch = torch.randn(4096, 2048, device="cuda", dtype=torch.half)


def step():
    model.zero_grad()
    model(batch).float().square().mean().backward()
    torch.cuda.synchronize()


for _ in range(3):
    step()

is_profiled = sys.argv[1:] == ["profile"]
activities = [torch.profiler.ProfilerActivity.CUDA]
with (
    torch.profiler.profile(activities=activities)
    if is_profiled
    else contextlib.nullcontext() as profile
):
    torch.cuda.nvtx.range_push("steps")
    for _ in range(10):
        step()
    torch.cuda.nvtx.range_pop()

if is_profiled:
    profile.export_chrome_trace("kineto.json")
    with open("kineto.json") as file:
        kernels = [
            event for event in json.load(file)["traceEvents"] if event.get("cat") == "kernel"
        ]
    counts = sorted(Counter(kernel["name"] for kernel in kernels).values())
    print(json.dumps([counts, sum(kernel["dur"] for kernel in kernels) * 1000]))
