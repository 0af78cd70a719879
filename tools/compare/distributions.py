"""Holds each distribution, transform and divergence equal to PyTorch's, with its gradients."""

import itertools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import torch

import cygrad
from tests.distributions.cases import OTHERS, SCALARS, tensors_of, transforms_of

_Question = Callable[[ModuleType, list[Any]], Any]
_WRONG_IN_PYTORCH = ("Kumaraswamy.mode",)  # It gives NaN where the density has a peak.


def _make(library: ModuleType, case: Any, leaves: list[Any]) -> Any:
    arguments = tensors_of(library, case[1])
    leaves += [each for each in arguments.values() if isinstance(each, library.Tensor)]
    return getattr(library.distributions, case[0])(**arguments)


def _ask(case: Any, name: str, *values: Any) -> _Question:
    def question(library: ModuleType, leaves: list[Any]) -> Any:
        found = getattr(_make(library, case, leaves), name)
        return found(*map(library.tensor, values)) if callable(found) else found

    return question


def _divergence(*cases: Any) -> _Question:
    return lambda library, leaves: library.distributions.kl_divergence(
        *(_make(library, case, leaves) for case in cases)
    )


def _transform(name: str, determinant: bool) -> _Question:
    def question(library: ModuleType, leaves: list[Any]) -> Any:
        transform, shape = transforms_of(library)[name]
        x = library.tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)
        leaves.append(x)
        return transform.log_abs_det_jacobian(x, transform(x)) if determinant else transform(x)

    return question


def _questions() -> Iterator[tuple[str, _Question]]:
    cygrad.manual_seed(0)
    for case in SCALARS + OTHERS:
        drawn = _make(cygrad, case, []).sample((3,)).numpy()
        asked = {"log_prob": [drawn], "cdf": [drawn], "icdf": [np.array([[0.1], [0.8]])]}
        for name in (*asked, "mean", "mode", "variance", "entropy", "enumerate_support"):
            yield f"{case[0]}.{name}", _ask(case, name, *asked.get(name, ()))
    for p, q in itertools.product(SCALARS + OTHERS, repeat=2):
        yield f"KL({p[0]}, {q[0]})", _divergence(p, q)
    for name, determinant in itertools.product(transforms_of(cygrad), (False, True)):
        yield f"transform {name}{', determinant' * determinant}", _transform(name, determinant)


def _answer(library: ModuleType, question: _Question) -> list[Any] | None:
    """The value and its gradients, or None if the library has no formula."""
    leaves: list[Any] = []
    try:
        results = [value := question(library, leaves)]
    except NotImplementedError:
        return None
    if value.requires_grad and value.isfinite().all():
        try:
            results += library.autograd.grad(value.sum(), leaves, materialize_grads=True)
        except NotImplementedError:  # That of `igamma` in its first argument.
            results = results[:1]
    return [each.detach().numpy() for each in results]


def main() -> int:
    differing, lacking, count = [], [], 0
    for label, question in _questions():
        if label in _WRONG_IN_PYTORCH or (theirs := _answer(torch, question)) is None:
            continue
        if (ours := _answer(cygrad, question)) is None:
            lacking.append(label)
            continue
        count += 1
        for a, b in zip(ours, theirs, strict=False):
            if a.shape != b.shape or not np.allclose(a, b, 1e-6, 1e-6, equal_nan=True):
                differing.append(f"{label}: {a.tolist()}, but PyTorch has {b.tolist()}")
                break
    print(f"{count} compared, {len(differing)} differ", *differing, sep="\n")
    print(f"{len(lacking)} have no closed form in cygrad: {', '.join(lacking)}")
    return int(bool(differing))
