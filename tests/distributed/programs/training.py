"""training.py FOLDER STEPS TIMEOUT. The gradients are large enough to need many packets."""

import os
import socket
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
from harness import TIMEOUT, report

import cygrad as torch
import cygrad.distributed as dist
from cygrad import nn

folder, steps, seconds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
dist.init_process_group(timeout=TIMEOUT)
group = dist.new_group(timeout=timedelta(seconds=seconds))
rank, size = dist.get_rank(), dist.get_world_size()
torch.manual_seed(0)
network = nn.Sequential(nn.Linear(300, 400), nn.Tanh(), nn.Linear(400, 300)).double()
model = nn.parallel.DistributedDataParallel(network, process_group=group, bucket_cap_mb=0.5)
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
for step in range(steps):
    x = torch.randn(12, 300, dtype=torch.float64)[rank::size]
    optimizer.zero_grad()
    (model(x) - x).square().mean().backward()
    optimizer.step()
    if step == 2:
        (folder / "under way").touch()
np.save(folder / f"weights{rank}.npy", nn.utils.parameters_to_vector(model.parameters()).detach())
mpi = sys.modules.get("mpi4py.MPI")
report(
    {
        "host": socket.gethostname(),
        "neighbours": int(os.environ["LOCAL_WORLD_SIZE"]),
        "library": mpi and mpi.get_vendor()[0],
    }
)
