"""Show how time and memory grow with a graph, as costs for each node, beside PyTorch.

The graph is a chain of `(y * a + b).tanh()` on 8 elements, with the collector on. Each size has a
process of its own. A time is the best of three graphs, and includes freeing. Memory is the growth
of the peak resident size.
"""

import importlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from .worker import peak_mb

SIZES = (10_000, 100_000, 1_000_000)
LIBRARIES = ("cygrad", "torch")


def cost_per_node(library: str, nodes: int) -> tuple[float, float]:
    """Microseconds and bytes."""
    torch = importlib.import_module(library)
    scale, shift = (torch.full((8,), value, requires_grad=True) for value in (1.0, 0.0))

    def seconds(count: int) -> float:
        start = time.perf_counter()
        y = torch.ones(8)
        for _ in range(count // 3):
            y = (y * scale + shift).tanh()
        y.sum().backward()
        del y
        return time.perf_counter() - start

    seconds(30)
    before = peak_mb()
    best = min(seconds(nodes) for _ in range(3))
    return 1e6 * best / nodes, 2**20 * (peak_mb() - before) / nodes


def main() -> None:
    print("| Nodes | cygrad, us | PyTorch, us | cygrad, bytes | PyTorch, bytes |")
    print("| --- | --- | --- | --- | --- |")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for nodes in SIZES:
            costs = [pool.submit(cost_per_node, name, nodes).result() for name in LIBRARIES]
            cells = [f"{cost[0]:.2f}" for cost in costs] + [f"{cost[1]:.0f}" for cost in costs]
            print(f"| {nodes:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
