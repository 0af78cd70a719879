"""Trains with checkpoints. Rank 1 meets the fate that the second argument names, at step 3."""

import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

from harness import TIMEOUT, digest, report

import cygrad as torch
import cygrad.distributed as dist

saved, fate = Path(sys.argv[1], "state.pt"), sys.argv[2]
if fate == "no mpi4py":
    sys.modules["mpi4py"] = None
if fate == "never starts" and os.environ["RANK"] == "1":
    sys.exit(0)
if fate == "raises before starting" and os.environ["RANK"] == "1":
    raise KeyError("planted")
dist.init_process_group(timeout=timedelta(seconds=1) if fate == "never starts" else TIMEOUT)
rank = dist.get_rank()
impatient = dist.new_group(timeout=timedelta(seconds=0.5))
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 2))
optimizer = torch.optim.Adam(model.parameters(), 0.1)
first = 0
if saved.exists():
    state = torch.load(saved)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    first = state["step"]
for step in range(first, 6):
    if step == 3 and rank == 1:
        if fate == "raises":
            raise KeyError("planted")
        if fate.startswith("exits"):
            sys.exit(0)
        if fate == "vanishes":
            os._exit(0)
        if fate.startswith("is killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        if fate == "stalls":
            time.sleep(1000)
    if step == 3 and fate == "is killed beside a busy rank":
        sum(range(1 << 60))  # No handler of Python's runs meanwhile.
    if step == 3 and fate == "stalls":
        dist.barrier(impatient)
    if step == 3 and fate == "exits before a send":
        dist.recv(torch.zeros(1), 1)
    if step == 3 and fate == "exits before a recv":
        dist.send(torch.zeros(1 << 20), 1)
    optimizer.zero_grad()
    model(torch.arange(3.0) + step * rank).square().sum().backward()
    optimizer.step()
    if rank == 0:
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step + 1}
        torch.save(state, saved)
    dist.barrier()
if rank == 0:
    time.sleep(0.7)  # Going on alone for longer than a timeout is no failure.
report({"first": first, "weights": digest(model.parameters())})
