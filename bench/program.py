"""Real work under a profiler.

program.py train PEER      prints the time of training with it, as a multiple of that without
program.py imports [PEER]  prints the seconds of many imports
"""

import contextlib
import functools
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

MODULES = "asyncio email.mime.text http.server unittest xml.dom.minidom numpy torch"


def prepare_training() -> Callable[[], None]:
    """A small transformer, on one thread, with a DataLoader and AdamW."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_num_threads(1)
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(500, 128), nn.TransformerEncoder(layer, 2), nn.Linear(128, 500)
    )
    optimiser = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(500, (16 * 2, 33))
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(tokens), 16)

    def train() -> None:
        for (batch,) in batches:
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(batch[:, :-1]).mT, batch[:, 1:]).backward()
            optimiser.step()

    train()
    return train


def import_all() -> None:
    for name in MODULES.split():
        importlib.import_module(name)


@contextlib.contextmanager
def profiled(peer: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if peer == "cProfile":
            stack.enter_context(importlib.import_module(peer).Profile())
        elif peer == "torch.profiler":
            stack.enter_context(importlib.import_module(peer).profile(with_stack=True))
        elif peer in ("VizTracer", "kernlight"):
            tracer = find_tracer(peer)
            tracer.start()
            stack.callback(tracer.stop)
        yield


@functools.cache
def find_tracer(peer: str) -> Any:
    module = importlib.import_module(peer.lower())
    return module.VizTracer(verbose=0) if peer == "VizTracer" else module


def measure(work: Callable[[], None], peer: str) -> float:
    with profiled(peer):
        begun = time.perf_counter()
        work()
        return time.perf_counter() - begun


def main() -> None:
    if sys.argv[1] == "imports":
        print(measure(import_all, sys.argv[-1]))
        return
    # The machine's speed changes within seconds, so each epoch is compared with the next.
    train = prepare_training()
    print(statistics.median(measure(train, sys.argv[2]) / measure(train, "") for _ in range(60)))


main()
