"""An entry's tangent and batching."""

import functools
from collections.abc import Iterator, Sequence

import cygrad
from cygrad import Tensor
from cygrad.func import jvp, vjp, vmap
from cygrad.testing._checking import agree, check, differentiable_part, naming, refused
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import Entry
from cygrad.testing._samples import (
    Sample,
    TensorFunction,
    Tensors,
    is_inexact,
    random_like,
    tensors_in,
)

_STEP = 1e-6


def _check_tangent(function: TensorFunction, sample: Sample, what: str) -> None:
    inputs = tuple(sample.inputs)
    directions = random_like(inputs, 7)
    ahead, behind = (
        function(*[x + step * v for x, v in zip(inputs, directions, strict=True)])
        for step in (_STEP, -_STEP)
    )
    expected = [(a - b) / (2 * _STEP) for a, b in zip(ahead, behind, strict=True)]
    values, tangents = jvp(function, inputs, directions)
    agree(values, function(*inputs), what)
    agree(tangents, expected, f"tangents of {what}", 2e-5)


def _pulled_back(function: TensorFunction) -> TensorFunction:
    def gradient(*inputs: Tensor) -> Tensors:
        results, pull = vjp(function, *inputs)
        # Weights that vary, so that a linear operator is tested too.
        weights = zip(random_like(results), results, strict=True)
        return pull(tuple(weight * (1 + result) for weight, result in weights))

    return gradient


@check(lambda entry: entry.is_differentiable)
def tangents_match_finite_differences(entry: Entry, device: cygrad.device) -> None:
    for dtype in entry.inexact_dtypes:
        for sample in samples_of(entry, dtype, device):
            with naming(sample):
                if function := differentiable_part(sample):
                    _check_tangent(function, sample, "values")
                    _check_tangent(_pulled_back(function), sample, "gradients")


def _variation(tensor: Tensor) -> Tensor:
    """Other values that keep a sample's structure, such as symmetry or a range of indices."""
    if is_inexact(tensor):
        return tensor * 0.9375
    return tensor.flip(0) if tensor.ndim and tensor.shape[0] > 2 else tensor


def _batching_plans(tensors: Sequence[Tensor]) -> Iterator[tuple[int | None, ...]]:
    """Every tensor at the front, then at the back, then one at a time in the middle."""
    yield (0,) * len(tensors)
    yield tuple(each.ndim for each in tensors)
    for chosen, tensor in enumerate(tensors):
        yield tuple(tensor.ndim // 2 if i == chosen else None for i in range(len(tensors)))


def _check_vmap(function: TensorFunction, tensors: Sequence[Tensor], sample: Sample) -> None:
    for dims in dict.fromkeys(_batching_plans(tensors)):
        if "dense(" in sample.text and any(dims):
            continue
        second = [t if d is None else _variation(t) for t, d in zip(tensors, dims, strict=True)]
        batched = [
            first if dim is None else cygrad.stack([first, other], dim)
            for first, other, dim in zip(tensors, second, dims, strict=True)
        ]
        looped = zip(function(*tensors), function(*second), strict=True)
        expected = [cygrad.stack(pair) for pair in looped]
        agree(vmap(function, dims, randomness="same")(*batched), expected, f"in_dims={dims}")


def _of_all_tensors(sample: Sample, *tensors: Tensor) -> Tensors:
    return tuple(tensors_in(sample.call(sample.tensors, tensors)))


@check(lambda entry: entry.inexact_dtypes and entry.returns != "object")
def vmap_matches_a_loop(entry: Entry, device: cygrad.device) -> None:
    for sample in samples_of(entry, entry.inexact_dtypes[0], device):
        function = functools.partial(_of_all_tensors, sample)
        with naming(sample):
            if not sample.tensors or not function(*sample.tensors):
                continue
            if entry.declaration.batch == "never":
                with refused((RuntimeError,), "a batch", saying="vmap"):
                    vmap(function)(*[each[None] for each in sample.tensors])
                continue
            _check_vmap(function, sample.tensors, sample)
            if entry.is_differentiable and (part := differentiable_part(sample)):
                _check_vmap(_pulled_back(part), sample.inputs, sample)
