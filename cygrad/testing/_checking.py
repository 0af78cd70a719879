"""What the checks of a table share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import cygrad
from cygrad._core.tensor.values import host_array
from cygrad.testing._entries import Entry
from cygrad.testing._samples import Sample, TensorFunction, Tensors, random_like, tensors_in

Run = Callable[[Entry, cygrad.device], None]


@dataclass(frozen=True)
class Check:
    run: Run  # Raises if the entry fails on the device.
    applies_to: Callable[[Entry], object]

    @property
    def name(self) -> str:
        return self.run.__name__


def check(applies_to: Callable[[Entry], object]) -> Callable[[Run], Check]:
    return lambda run: Check(run, applies_to)


def require(condition: object, message: str) -> None:
    """Unlike `assert`, this stays under `python -O`."""
    if not condition:
        raise AssertionError(message)


@contextmanager
def naming(sample: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"in {sample}")
        raise


@contextmanager
def refused(errors: tuple[type[Exception], ...], what: str, saying: str = "") -> Iterator[None]:
    try:
        yield
    except errors as error:
        require(saying in str(error), f"the refusal of {what} does not say {saying!r}: {error}")
    else:
        raise AssertionError(f"{what} is not refused")


def agree(actual: Any, expected: Any, what: str, tolerance: float = 1e-9) -> None:
    actual, expected = tensors_in(actual), tensors_in(expected)
    require(len(actual) == len(expected), f"{what}: {len(actual)} tensors, not {len(expected)}")
    for found, wanted in zip(actual, expected, strict=True):
        require(found.shape == wanted.shape, f"{what}: shape {found.shape}, not {wanted.shape}")
        found, wanted = host_array(found), host_array(wanted)
        if not np.allclose(found, wanted, tolerance, tolerance, equal_nan=True):
            raise AssertionError(f"{what}: found\n{found}\nbut expected\n{wanted}")


def gradients(
    function: TensorFunction, leaves: Sequence[cygrad.Tensor], create_graph: bool = False
) -> Tensors:
    """Of a fixed random weighting of the results."""
    results = function(*leaves)
    pairs = [
        pair for pair in zip(results, random_like(results), strict=True) if pair[0].requires_grad
    ]
    if not pairs:
        return ()
    outputs, weights = zip(*pairs, strict=True)
    return cygrad.autograd.grad(
        outputs, leaves, weights, create_graph=create_graph, materialize_grads=True
    )


def differentiable_part(sample: Sample) -> TensorFunction | None:
    """The sample as a function that returns only results with history, or None."""
    kept = [each.requires_grad for each in sample(*sample.leaves())]
    if not any(kept):
        has_values = any(each.numel() for each in sample.inputs)
        require(not (sample.entry.gradients and has_values), "no result has a gradient")
        return None
    return lambda *inputs: tuple(r for r, keep in zip(sample(*inputs), kept, strict=True) if keep)
