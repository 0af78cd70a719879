"""Train a classifier of handwritten digits on several processes, or on one.

    mpiexec -n 2 python examples/train_distributed.py --checkpoint digits.pt

A run that is given the checkpoint of an interrupted one goes on from its last whole epoch. The data
is that of digits.py.
"""

import argparse
import sys
from pathlib import Path

from sklearn.datasets import load_digits

import cygrad as torch
import cygrad.distributed as dist
from cygrad import nn
from cygrad.utils.data import DataLoader, DistributedSampler, TensorDataset

BATCH = 48  # For all ranks together.
HELD_OUT = 357
REQUIRED_ACCURACY = 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on each process that mpiexec starts.")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--checkpoint", type=Path, help="a file that every rank can read")
    options = parser.parse_args()

    dist.init_process_group()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)  # So that all ranks hold out the same digits.
    pixels, digits = load_digits(return_X_y=True)
    order = torch.randperm(len(digits))
    images, labels = torch.tensor(pixels / 16).float()[order], torch.tensor(digits)[order]
    dataset = TensorDataset(images[HELD_OUT:], labels[HELD_OUT:])
    sampler = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=max(1, BATCH // ranks), sampler=sampler)

    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    done = 0
    if options.checkpoint and options.checkpoint.exists():
        state = torch.load(options.checkpoint)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["epochs"]

    for epoch in range(done, options.epochs):
        sampler.set_epoch(epoch)
        mean_loss = torch.zeros(())
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            mean_loss += loss.detach() / len(loader)
        dist.all_reduce(mean_loss, dist.ReduceOp.AVG)
        if rank == 0:
            print(f"epoch {epoch + 1:2}  loss {mean_loss.item():.4f}", flush=True)
            if options.checkpoint:
                parts = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
                torch.save({**parts, "epochs": epoch + 1}, options.checkpoint)

    dist.destroy_process_group()
    if rank == 0:
        with torch.no_grad():
            hits = network(images[:HELD_OUT]).argmax(dim=1) == labels[:HELD_OUT]
        accuracy = hits.float().mean().item()
        print(f"held-out accuracy after training on {ranks} rank(s): {accuracy:.1%}")
        if accuracy < REQUIRED_ACCURACY:
            sys.exit(f"expected at least {REQUIRED_ACCURACY:.0%}")


if __name__ == "__main__":
    main()
