"""Trains a small model with DistributedDataParallel on gloo. Rank 1 is slow to get its batches."""

import time

import torch
import torch.distributed as dist


def augment():
    if dist.get_rank() == 1:
        time.sleep(0.03)


def make_batch():
    augment()
    return torch.randn(64, 128)


def train_step(model, optimiser):
    loss = model(make_batch()).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    dist.all_reduce(loss.detach())


def main():
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(128, 128))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    dist.barrier()
    for _ in range(20):
        train_step(model, optimiser)
    dist.destroy_process_group()


main()
