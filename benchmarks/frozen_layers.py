"""What `DataParallel` saves on frozen layers: `python -m benchmarks.frozen_layers`.

The baseline is the same wrapper on a broadcast whose every copy requires grad.
"""

import statistics
import time
from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor, nn
from cygrad.autograd.graph import saved_tensors_hooks
from cygrad.nn.parallel import Broadcast
from cygrad.nn.parallel.replicate import _replica_with

DEVICES = ["cpu", "cpu"]
LAYERS, WIDTH, BATCH, REPEATS = 12, 256, 512, 15


class EveryCopyRequiresGrad(nn.DataParallel[nn.Module]):
    """Makes the same copies, but records those of frozen parameters as it does the others."""

    def replicate(self, module: nn.Module, device_ids: Sequence[Any]) -> list[nn.Module]:
        originals = list(module.parameters())
        sources = [x if x.requires_grad else x.detach().requires_grad_() for x in originals]
        copies = [(x, *Broadcast.apply(device_ids[1:], x)) for x in sources]
        return [
            _replica_with(module, dict(zip(map(id, originals), on_device, strict=True)))
            for on_device in zip(*copies, strict=True)
        ]


def model_with(trained: int) -> nn.Module:
    model = nn.Sequential(
        *(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(LAYERS))
    )
    model[: LAYERS - trained].requires_grad_(False)
    return model


def graph_size(model: nn.Module, batch: Tensor) -> tuple[int, float]:
    """The nodes of one forward pass, and the megabytes of the distinct tensors that they save."""
    saved: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.data_ptr()] = tensor.numel() * tensor.element_size()
        return tensor

    with saved_tensors_hooks(note, lambda tensor: tensor):
        pending, nodes = [model(batch).grad_fn], set()
    while pending:
        if (node := pending.pop()) is not None and node not in nodes:
            nodes.add(node)
            pending += [each for each, _ in node.next_functions]
    return len(nodes), sum(saved.values()) / 1e6


def step_milliseconds(model: nn.Module, batch: Tensor) -> float:
    model.zero_grad()
    start = time.perf_counter()
    model(batch).sum().backward()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    cygrad.manual_seed(0)
    batch = cygrad.randn(BATCH, WIDTH)
    print(f"DataParallel on {DEVICES}: {LAYERS} layers of width {WIDTH}, a batch of {BATCH}.")
    print(
        f"Forward and backward, the median of {REPEATS}. In brackets: every copy requires grad.\n"
    )
    print("| Layers trained | Milliseconds | Faster by | Nodes | Saved MB |")
    print("| --- | --- | --- | --- | --- |")
    for trained in (1, 3, LAYERS):
        model = model_with(trained)
        pair = nn.DataParallel(model, DEVICES), EveryCopyRequiresGrad(model, DEVICES)
        (nodes, megabytes), (all_nodes, all_megabytes) = (graph_size(x, batch) for x in pair)
        rounds = [[step_milliseconds(each, batch) for each in pair] for _ in range(REPEATS)]
        ours, baseline = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"| {trained} of {LAYERS} | {ours:.1f} ({baseline:.1f}) | {baseline / ours:.1f}x "
            f"| {nodes} ({all_nodes}) | {megabytes:.1f} ({all_megabytes:.1f}) |"
        )


if __name__ == "__main__":
    main()
