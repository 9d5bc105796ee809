"""Trains a small network, and prints its losses exactly. The argument is a compiler backend."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return torch.arange(8.0).add(index).sin(), torch.tensor([index / 24])


@torch.compiler.disable
def uncompiled(x):
    return x


def after_step():
    pass


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 16), nn.Linear(16, 1)

    def forward(self, x):
        return self.second(uncompiled(self.first(x).relu()))


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x, y in DataLoader(Samples(), batch_size=4, shuffle=True, num_workers=2):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        after_step()
        print(loss.item().hex())


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_num_threads(1)
    backend = sys.argv[1]
    train(Net() if backend == "none" else torch.compile(Net(), backend=backend))
    print(dict(torch._dynamo.utils.counters["stats"]))
