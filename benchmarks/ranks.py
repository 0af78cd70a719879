"""Samples per second on one and two ranks of one thread each, beside PyTorch with gloo.

Each library runs as two processes. Rounds alternate between rank 0 training the plain model while
rank 1 sleeps, and both training the wrapped one, each on a batch of its own. A time is the median
of the rounds' steps. The two libraries must reach the same loss. All traffic stays on this machine.
"""

import functools
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

WIDTH, LAYERS, BATCH = 512, 4, 2048
ROUNDS, STEPS = 5, 4
SIZES = {"4 KB": 1 << 10, "16 MB": 1 << 22}  # Elements of float32.
LIMIT_SECONDS = 120
ROW = "{:<8}{:>12}{:>12}{:>9}{:>10}{:>13}{:>15}{:>15}"


def _times(action: Callable[[], object], count: int) -> list[float]:
    found = []
    for _ in range(count):
        start = time.perf_counter()
        action()
        found.append(time.perf_counter() - start)
    return found


def _trainer(torch: Any, rank: int, wrap: Callable[[Any], Any]) -> Callable[[], float]:
    rng, nn = np.random.default_rng(0), torch.nn
    layers = [nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(LAYERS)]
    for layer in layers:
        weight = rng.normal(0, (2 / WIDTH) ** 0.5, (WIDTH, WIDTH)).astype("float32")
        layer.load_state_dict({"weight": torch.tensor(weight)})
    model = wrap(nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU()))))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    x = torch.tensor(np.random.default_rng(rank + 1).normal(size=(BATCH, WIDTH)).astype("float32"))

    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def _serve(library: str, folder: str) -> None:
    torch = importlib.import_module(library)
    dist = importlib.import_module(f"{library}.distributed")
    rank, timeout = int(os.environ["RANK"]), timedelta(seconds=LIMIT_SECONDS)
    meeting = f"file://{folder}/store" if library == "torch" else None
    dist.init_process_group("gloo", meeting, timeout, world_size=2, rank=rank)
    alone = _trainer(torch, rank, lambda model: model)
    together = _trainer(torch, rank, torch.nn.parallel.DistributedDataParallel)
    one, two = [], []
    for _ in range(ROUNDS):
        one += _times(alone, STEPS + 1)[1:] if rank == 0 else []
        dist.barrier()
        two += _times(together, STEPS + 1)[1:]
    figures = {"loss": together(), "two": statistics.median(two)}
    for name, size in SIZES.items():
        add_up = functools.partial(dist.all_reduce, torch.zeros(size))
        figures[name] = statistics.median(_times(add_up, 15))
    if rank == 0:
        figures["one"] = statistics.median(one)
        Path(folder, "figures.json").write_text(json.dumps(figures))
    dist.destroy_process_group()


def _measure(library: str) -> dict[str, float]:
    dropped = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    environment |= dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
    )
    environment |= {"UCX_TLS": "self,sm", "GLOO_SOCKET_IFNAME": "lo"}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.ranks", library, folder]
        if library == "torch":
            starts = [(command, {"RANK": str(rank)}) for rank in range(2)]
        else:
            # Unlike the default launcher, this one opens no port.
            launcher = shutil.which("mpiexec.gforker", path=Path(sys.executable).parent)
            if launcher is None:
                sys.exit("this benchmark needs MPI: pip install mpi4py mpich")
            starts = [([launcher, "-n", "2", *command], {})]
        root = Path(__file__).resolve().parents[1]
        started = [subprocess.Popen(each, cwd=root, env=environment | own) for each, own in starts]
        try:
            if any(each.wait(LIMIT_SECONDS) for each in started):
                sys.exit(f"the ranks of {library} failed")
        finally:
            for each in started:
                each.terminate()
        return dict(json.loads(Path(folder, "figures.json").read_text()))


def main() -> int:
    """Print the table. The status is 1 if the libraries' losses differ."""
    print(f"{LAYERS} layers of {WIDTH} x {WIDTH}, batches of {BATCH} on each rank; ", end="")
    print(f"{4 * LAYERS * WIDTH**2 / 1e6:.2f} MB of gradients in each step")
    sums = [f"sum {name}, ms" for name in SIZES]
    print(ROW.format("", "1 rank /s", "2 ranks /s", "scaling", "step, ms", "2 ranks, ms", *sums))
    losses = []
    for library in ("cygrad", "torch"):
        found = _measure(library)
        one, two = found["one"], found["two"]
        rates = f"{BATCH / one:.0f}", f"{2 * BATCH / two:.0f}", f"{2 * one / two:.2f}x"
        times = [f"{1e3 * found[name]:.2f}" for name in ("one", "two", *SIZES)]
        print(ROW.format(library, *rates, *times), flush=True)
        losses.append(found["loss"])
    if not abs(losses[0] - losses[1]) <= 1e-4 * abs(losses[1]):
        print(f"FAILED: the losses differ: {losses}")
        return 1
    return 0


if __name__ == "__main__":
    if sys.argv[1:]:
        _serve(*sys.argv[1:])
    else:
        sys.exit(main())
