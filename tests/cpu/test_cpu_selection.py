"""The kernels that pick, find and move elements, at the sizes where their methods change."""

import numpy as np
import pytest

import cygrad as torch

RANDOM = np.random.default_rng(0)


def lines(length, dtype):
    values = 40 * RANDOM.standard_normal((6, length))
    values[1], values[2], values[3] = 7, np.sort(values[2]), np.arange(length) % 48
    if np.dtype(dtype).kind == "f":
        values[4, ::3], values[4, 1], values[4, 2] = np.nan, np.inf, -np.inf
        values[5] = np.copysign(0, values[5])
        return torch.tensor(values.astype(dtype))
    return torch.tensor(values.astype("int64").astype(dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8", "int64"])
@pytest.mark.parametrize(("length", "k"), [(32, 5), (33, 33), (200, 2), (999, 70), (3000, 500)])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_is_the_start_of_a_stable_sort(length, k, largest, dtype):
    values = lines(length, dtype)
    expected = values.argsort(dim=1, descending=largest, stable=True)[:, :k]
    assert values.topk(k, 1, largest).indices.equal(expected)
    assert values.T.contiguous().topk(k, 0, largest).indices.equal(expected.T)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [1, 2, 37])
def test_searches_in_step(length, side):
    edges = np.sort(np.append(RANDOM.integers(9, size=length - 1), np.nan))
    values = np.insert(RANDOM.integers(-1, 11, size=60).astype(float), 20, np.nan)
    found = torch.searchsorted(torch.tensor(edges), torch.tensor(values), side=side)
    assert found.tolist() == np.searchsorted(edges, values, side).tolist()


@pytest.mark.parametrize("shape", [(1,), (2500,), (40, 3), (3, 1, 5, 37)])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_nonzero(shape, share):
    flags = RANDOM.random(shape) < share
    for values in (flags, flags.T, np.where(flags, np.nan, -0.0), flags * 1j):
        assert np.array_equal(torch.tensor(values).nonzero().numpy(), np.argwhere(values))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_stacking_along_the_last_dim(count, dtype):
    parts = [(99 * RANDOM.random((61, 71))).astype(dtype) for _ in range(count)]
    for each in (parts, [*parts[:-1], parts[-1][::-1]], [*parts[:-1], parts[-1].astype("f8")]):
        found = torch.stack([torch.from_numpy(part) for part in each], -1)
        assert np.array_equal(found.numpy(), np.stack(each, -1))


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax"])
@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("width", [300, 301])
def test_an_expanded_index_acts_as_its_copy(reduce, include_self, width):
    expanded = torch.tensor(RANDOM.integers(8, size=(30, 1))).expand(30, 300)
    inputs = [
        torch.tensor(RANDOM.random(shape), requires_grad=True) for shape in ((9, width), (30, 300))
    ]

    def outcome(index):
        result = inputs[0].scatter_reduce(0, index, inputs[1], reduce, include_self=include_self)
        return result, *torch.autograd.grad(result.square().sum(), inputs)

    torch.testing.assert_close(outcome(expanded), outcome(expanded.contiguous()))


@pytest.mark.parametrize("padding", ["zeros", "border"])
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_whole_blocks_of_a_grid_are_sampled_as_its_rows_are(padding, aligned, dtype):
    points = RANDOM.uniform(-2.5, 2.5, (1, 20, 16, 2))
    points[0, 1, :6, 0] = points[0, 2, :6, 1] = np.nan, np.inf, -np.inf, -1, 1, 0
    grid = torch.tensor(points, dtype=dtype, requires_grad=True)
    image = torch.tensor(RANDOM.random((1, 2, 5, 9)), dtype=dtype, requires_grad=True)

    def outcome(parts):
        sample = torch.nn.functional.grid_sample
        result = torch.cat([sample(image, part, "bilinear", padding, aligned) for part in parts], 2)
        return result, *torch.autograd.grad(result, (image, grid), torch.ones_like(result))

    torch.testing.assert_close(outcome([grid]), outcome(grid.split(1, 1)), equal_nan=True)
