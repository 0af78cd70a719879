"""Time a graph convolution beside PyTorch, and a sparse solve and its gradient beside SciPy's.

Results must agree first. The sides then take turns, and a time is the median of a side's rounds.
"""

import argparse
import importlib
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import cygrad

from . import results
from .operators import seconds_per_step

NODES, EDGES, WIDTHS = 20_000, 100_000, (64, 64, 16)
SIDE = 200  # Of the grid whose heat equation is solved.
SETTLE_SECONDS = 0.05  # Lets the other library's threads stop spinning.
Step = Callable[[], np.ndarray]


def graph() -> Any:
    """Random undirected edges and a loop at each node, normalised by the degrees on both sides."""
    ends = np.random.default_rng(0).integers(NODES, size=(2, EDGES))
    links = scipy.sparse.coo_array((np.ones(EDGES), tuple(ends)), (NODES, NODES))
    links = links + links.T + scipy.sparse.eye_array(NODES)
    scales = scipy.sparse.diags_array(links.sum(1) ** -0.5)
    return (scales @ links @ scales).tocsr().sorted_indices().astype(np.float32)


def convolution(torch: Any, links: Any, learns_edges: bool) -> Step:
    """The loss and the gradients of two layers on a CSR matrix."""
    random = np.random.default_rng(1)

    def normal(*shape: int) -> Any:
        return torch.tensor(random.normal(size=shape).astype(np.float32))

    starts, columns = torch.tensor(links.indptr).long(), torch.tensor(links.indices).long()
    matrix = torch.sparse_csr_tensor(starts, columns, torch.tensor(links.data), links.shape)
    features, labels = (
        normal(NODES, WIDTHS[0]),
        torch.tensor(random.integers(WIDTHS[2], size=NODES)),
    )
    first, second = ((normal(*WIDTHS[i : i + 2]) / 8).requires_grad_() for i in range(2))
    leaves = [first, second, matrix.requires_grad_()] if learns_edges else [first, second]

    def step() -> np.ndarray:
        hidden = torch.sparse.mm(matrix, features @ first).relu()
        loss = torch.nn.functional.cross_entropy(torch.sparse.mm(matrix, hidden @ second), labels)
        grads = torch.autograd.grad(loss, leaves)
        found: np.ndarray = (grads[2].values() if learns_edges else grads[0]).numpy()
        return found

    return step


def solves() -> tuple[Step, Step]:
    """Ours makes the tensor, solves, and finds the gradients of the entries and of the load."""
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(SIDE, SIDE))
    matrix = scipy.sparse.kronsum(line, line, format="csr")
    load = np.random.default_rng(0).random(SIDE**2)
    leaves = [cygrad.tensor(each, requires_grad=True) for each in (matrix.data, load)]

    def ours() -> np.ndarray:
        tensor = cygrad.sparse_csr_tensor(matrix.indptr, matrix.indices, leaves[0], matrix.shape)
        solution = cygrad.sparse.spsolve(tensor, leaves[1])
        cygrad.autograd.grad(solution.square().sum(), leaves)
        return np.asarray(solution.detach())

    return ours, lambda: scipy.sparse.linalg.spsolve(matrix, load)


def compare(name: str, steps: Sequence[Step], rounds: int, count: int) -> float:
    """Print a row, and return how many times as fast the first step is as the second."""
    ours, theirs = (step() for step in steps)
    if not abs(ours - theirs).max() <= 1e-3 * abs(theirs).max():
        raise ArithmeticError(f"the results of {name} disagree")
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for step, side in zip(steps, times, strict=True):
            time.sleep(SETTLE_SECONDS)
            side.append(1e3 * seconds_per_step(step, count))
    first, second = map(statistics.median, times)
    print(f"| {name} | {first:.1f} | {second:.1f} | {second / first:.2f}x |")
    return second / first


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks sparse", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    warnings.filterwarnings("ignore", "Sparse")  # PyTorch calls them beta.
    libraries, links = (cygrad, importlib.import_module("torch")), graph()
    print("| Case | cygrad, ms | The other, ms | Speed-up |\n| --- | --- | --- | --- |")
    convolutions = {
        name: compare(name, [convolution(each, links, learns) for each in libraries], rounds, 5)
        for name, learns in (("graph_convolution", False), ("learned_edges", True))
    }
    solve = compare("solve_and_gradient", solves(), rounds, 1)
    results.report("Sparse products, over PyTorch", convolutions, True)
    results.report("Sparse solve with its gradient, over SciPy's alone", {"grid": solve}, True)


if __name__ == "__main__":
    main()
