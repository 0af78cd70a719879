"""The basic factories: values, default dtypes and layouts."""

import numpy as np
import pytest

import cygrad as torch


@pytest.mark.parametrize(
    ("make", "dtype", "values"),
    [
        (lambda: torch.zeros(1, 2), torch.float32, [[0, 0]]),
        (lambda: torch.ones([]), torch.float32, 1),
        (lambda: torch.empty(2, 0), torch.float32, [[], []]),
        (lambda: torch.full((1,), 7), torch.int64, [7]),
        (lambda: torch.full((1,), True), torch.bool, [True]),
        (lambda: torch.arange(5, 0, -2), torch.int64, [5, 3, 1]),
        (lambda: torch.arange(0, 1, 0.5), torch.float32, [0, 0.5]),
        (lambda: torch.linspace(0, 1, 3), torch.float32, [0, 0.5, 1]),
        (lambda: torch.eye(2, 3), torch.float32, [[1, 0, 0], [0, 1, 0]]),
        (lambda: torch.full_like(torch.arange(2), 2.5), torch.int64, [2, 2]),
        (lambda: torch.ones(1).double().new_ones(2), torch.float64, [1, 1]),
    ],
)
def test_values(make, dtype, values):
    x = make()
    assert (x.dtype, x.tolist(), x.requires_grad) == (dtype, values, False)


def test_like_keeps_a_dense_layout_and_drops_history():
    model = torch.ones(2, 3, requires_grad=True)
    assert torch.zeros_like(model.t()).stride() == (1, 3)
    assert torch.zeros_like(model[0].expand(2, 3)).stride() == (3, 1)
    assert not torch.zeros_like(model).requires_grad


def test_the_default_dtype_reaches_factories_and_numbers():
    torch.set_default_dtype(torch.float64)
    try:
        made = torch.ones(1), torch.tensor(0.5), torch.arange(2) / 2, torch.tensor(1j).real
    finally:
        torch.set_default_dtype(torch.float32)
    assert {each.dtype for each in made} == {torch.float64}


def test_shapes_stay_right_when_there_are_more_than_are_remembered():
    shapes = [(a, b, 1, 0, 2, 3, 1)[:n] for a in range(12) for b in range(12) for n in range(8)]
    found = [torch.empty(shape).shape for shape in shapes * 2]
    assert found == shapes * 2
    assert {type(each) for each in found} == {torch.Size}


@pytest.mark.parametrize("ends", [(0, 1), (0.1, -7.3), (2, 2), (True, 1e300)])
@pytest.mark.parametrize("steps", [0, 1, 2, 49])
def test_linspace_hits_both_ends_and_spaces_evenly(ends, steps):
    found = torch.linspace(*ends, steps, dtype=torch.float64).numpy()
    np.testing.assert_allclose(found, np.linspace(*ends, steps), rtol=1e-14)
    assert steps < 2 or (found[0], found[-1]) == ends
