"""A pointwise gradient at thousands of points, which reach the branches that samples miss."""

import itertools

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad.testing._checking import check, naming
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import Entry
from cygrad.testing._samples import Sample

_POINTS = 2000
_SMALLEST, _LARGEST = 0.01, 30
_STEP = 1e-5  # Of the magnitude.
_TOLERANCE = 1e-4


@check(
    lambda entry: (
        entry.is_pointwise
        and entry.gradients
        and "float" in entry.kinds
        and not (entry.calls or entry.domain)  # Its author has said where it is valid.
    )
)
def gradients_match_finite_differences_far_and_wide(entry: Entry, device: cygrad.device) -> None:
    for sample in samples_of(entry, cygrad.float64, device):
        if len({each.shape for each in sample.tensors}) == 1 and sample.tensors[0].numel() > 1:
            with naming(sample):
                _sweep(sample, device)


def _sweep(sample: Sample, device: cygrad.device) -> None:
    random = np.random.default_rng(0)
    points = []
    for each in sample.tensors:
        signs = random.choice([-1.0, 1.0], _POINTS)
        values = signs * random.permutation(np.geomspace(_SMALLEST, _LARGEST, _POINTS))
        points.append(cygrad.tensor(values if each.is_floating_point() else signs > 0).to(device))

    def at(position: int, point: Tensor) -> Tensor:
        return sample.call(sample.tensors, [*points[:position], point, *points[position + 1 :]])

    varied = [any(each is other for other in sample.inputs) for each in sample.tensors]
    for position, point in itertools.compress(enumerate(points), varied):
        leaf = point.detach().requires_grad_()
        (found,) = cygrad.autograd.grad(at(position, leaf).sum(), leaf, materialize_grads=True)
        step = point.abs() * _STEP
        values = cygrad.stack([at(position, point + k * step) for k in range(-2, 3)])
        slopes = values.diff(dim=0) / step
        expected = (slopes[1] + slopes[2]) / 2
        allowed = _TOLERANCE * (1 + expected.abs())
        # Differences say nothing where they disagree with each other, or drown in rounding.
        rounding = 1e-13 * values[2].abs() / step
        trusted = (slopes.amax(0) - slopes.amin(0) < allowed) & (rounding < allowed)
        wrong = trusted & ~((found - expected).abs() <= allowed)
        if wrong.any():
            first = wrong.nonzero()[0, 0]
            inputs = ", ".join(f"{each[first].item():.6g}" for each in points)
            raise AssertionError(
                f"at ({inputs}) the formula for tensor {position} gives {found[first].item():.6g}, "
                f"and finite differences give {expected[first].item():.6g}; it is wrong at "
                f"{wrong.sum().item()} of {trusted.sum().item()} points"
            )
