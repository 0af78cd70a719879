"""One sample of the table, run in either library: its results and derivatives as arrays."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

import cygrad

Facts = list[Any]


def _leaves_of(value: Any) -> Iterator[Any]:
    if isinstance(value, (tuple, list)):
        for each in value:
            yield from _leaves_of(each)
    else:
        yield value


class Observer:
    def __init__(
        self, library: ModuleType, function: Callable[..., Any], sample: Any, *, phase_free: bool
    ) -> None:
        self.library, self.function, self.sample = library, function, sample
        self.phase_free = phase_free

    def _translated(self, value: Any, inputs: dict[int, Any]) -> Any:
        if isinstance(value, cygrad.Tensor):
            # A copy, since the operator may write to it.
            return inputs.get(id(value), self._tensor(value)).clone()
        if isinstance(value, cygrad.dtype):
            return getattr(self.library, str(value).rpartition(".")[2])
        if type(value) in (list, tuple):
            return type(value)(self._translated(each, inputs) for each in value)
        return value

    def _tensor(self, tensor: Any) -> Any:
        return self.library.tensor(tensor.numpy(force=True))

    def _noise(self, like: Any, seed: int) -> Any:
        real, imag = np.random.default_rng(seed).standard_normal((2, *like.shape))
        values = np.asarray(real + 1j * imag if like.is_complex() else real)
        return self.library.tensor(values, dtype=like.dtype)

    def _run(self, inputs: list[Any]) -> list[Any]:
        given = dict(zip(map(id, self.sample.inputs), inputs, strict=True))
        kwargs = {
            "input" if name == "self" else name: self._translated(value, given)
            for name, value in self.sample.kwargs.items()
        }
        found = self.function(*self._translated(self.sample.args, given), **kwargs)
        return [each.abs() if self.phase_free else each for each in _leaves_of(found)]

    def _inputs(self) -> list[Any]:
        return [self._tensor(each) for each in self.sample.inputs]

    def _arrays(self, values: list[Any]) -> Facts:
        tensor = self.library.Tensor
        return [each.numpy(force=True) if isinstance(each, tensor) else each for each in values]

    def _pull(self, results: list[Any], leaves: list[Any]) -> list[Any]:
        live = [
            (i, each) for i, each in enumerate(results) if getattr(each, "requires_grad", False)
        ]
        if not live:
            return [self.library.zeros_like(leaf) for leaf in leaves]
        weights = [self._noise(each, i) for i, each in live]
        return self.library.autograd.grad(
            [each for _, each in live], leaves, weights, create_graph=True, materialize_grads=True
        )

    def _first_gradients(self, leaves: list[Any]) -> list[Any]:
        results = self._run(leaves)
        if not any(getattr(each, "requires_grad", False) for each in results):
            raise NotImplementedError("no result has a gradient")
        return self._pull(results, leaves)

    def values(self) -> Facts:
        return self._arrays(self._run(self._inputs()))

    def values_in_integers(self) -> Facts:
        return self._arrays(self._run([(each * 2).ceil().long() for each in self._inputs()]))

    def gradients(self) -> Facts:
        leaves = [each.requires_grad_() for each in self._inputs()]
        return self._arrays(self._first_gradients(leaves))

    def second_gradients(self) -> Facts:
        leaves = [each.requires_grad_() for each in self._inputs()]
        return self._arrays(self._pull(self._first_gradients(leaves), leaves))

    def tangents(self) -> Facts:
        # Without a gradient, a missing tangent does not mean zero.
        self.gradients()
        forward_ad = self.library.autograd.forward_ad
        with forward_ad.dual_level():
            pairs = [(each, self._noise(each, 50 + i)) for i, each in enumerate(self._inputs())]
            results = self._run([forward_ad.make_dual(*pair) for pair in pairs])
            tensors = [each for each in results if isinstance(each, self.library.Tensor)]
            return self._arrays(
                [
                    self.library.zeros_like(primal) if tangent is None else tangent
                    for primal, tangent in map(forward_ad.unpack_dual, tensors)
                ]
            )


def difference(ours: Facts, theirs: Facts, tolerance: float | None) -> str | None:
    """The first difference, in words. With no tolerance, only shapes and dtypes count."""
    if len(ours) != len(theirs):
        return f"{len(ours)} results, where PyTorch has {len(theirs)}"
    for found, expected in zip(map(np.asarray, ours), map(np.asarray, theirs), strict=True):
        if (found.dtype, found.shape) != (expected.dtype, expected.shape):
            return (
                f"{found.dtype}{list(found.shape)}, where PyTorch has "
                f"{expected.dtype}{list(expected.shape)}"
            )
        if tolerance is None:
            continue
        if found.dtype.kind in "fc":
            limit = max(tolerance, float(np.finfo(found.dtype).eps) * 1000)
            same = np.isclose(found, expected, limit, limit, equal_nan=True)
        else:
            same = np.asarray(found == expected)
        if not same.all():
            return f"{found[~same][0]}, where PyTorch has {expected[~same][0]}"
    return None
