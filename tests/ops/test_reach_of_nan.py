"""A NaN or an infinity reaches the results that depend on it, and no others."""

import itertools

import numpy as np
import pytest

import cygrad as torch
import cygrad.nn.functional as F
from cygrad import linalg
from tests.ops.matrices import definite, each_dtype, put, random

NAN, INF = np.nan, np.inf
each_size = pytest.mark.parametrize("n", [2, 5, 70])


def with_value(array, place, value=NAN):
    array = array.copy()
    array[place] = value
    return array


def places(n):
    return itertools.product({0, n // 2, n - 1}, repeat=2)


def nans(tensor):
    return tensor.isnan().numpy(force=True)


def assert_reach(function, array, place, value=NAN):
    """Against the results that change when that element does."""
    before = function(put(array))
    changed = function(put(with_value(array, place, array[place] + 0.37))) - before
    depends = np.abs(changed.numpy(force=True)) > 1e-13
    found = function(put(with_value(array, place, value)))
    np.testing.assert_array_equal(~found.isfinite().numpy(force=True), depends)
    np.testing.assert_allclose(*(x.numpy(force=True)[~depends] for x in (found, before)), 0, 1e-11)


@each_dtype
@each_size
@pytest.mark.parametrize("dense", [False, True])
def test_a_nan_in_a_matrix_reaches_all_of_its_solution(dtype, n, dense, either_multiplier):
    a = definite(2, n, dtype=dtype) if dense else np.stack([np.eye(n, dtype=dtype)] * 2)
    solvers = [linalg.inv, linalg.det, lambda a: torch.stack(list(linalg.slogdet(a)), -1)]
    for columns, scale in itertools.product((1, 9), (0, 1)):
        b = put(random(2, n, columns, dtype=dtype) * scale)
        solvers += [
            lambda a, b=b: linalg.solve(a, b),
            lambda a, b=b: linalg.lu_solve(*linalg.lu_factor(a), b, adjoint=True),
            lambda a, b=b: linalg.lstsq(a, b, driver="gels").solution,
        ]
    for place, solver in itertools.product(places(n), solvers):
        found = solver(put(with_value(a / n if dense else a, (1, *place))))
        assert nans(found[1]).all()
        assert found[0].isfinite().all()


@each_size
@pytest.mark.parametrize("columns", [2, 9])
def test_a_nan_on_the_right_reaches_its_own_column(n, columns, either_multiplier):
    a, b = put(np.eye(n)), with_value(np.zeros((n, columns)), (n // 2, 1))
    expected = np.broadcast_to(np.arange(columns) == 1, b.shape)
    for found in (
        linalg.solve(a, put(b)),
        torch.cholesky_solve(put(b), a),
        linalg.lstsq(a, put(b)).solution,
        linalg.ldl_solve(*linalg.ldl_factor(a), put(b)),
    ):
        np.testing.assert_array_equal(nans(found), expected)


def test_an_infinite_coefficient_gives_the_limit():
    a = put([[INF, 1], [2, 4]])
    assert linalg.solve(a, put([1.0, 1])).tolist() == [0, 0.25]
    assert linalg.det(a).item() == INF
    assert linalg.det(put([[INF, 1], [NAN, 4]])).isnan()
    assert linalg.det(put([[0, NAN], [0, 4]])).isnan()


@each_dtype
@each_size
@pytest.mark.parametrize("columns", [1, 3, 9])
@pytest.mark.parametrize("scale", [0, 1])
def test_triangular_systems(dtype, n, columns, scale, either_multiplier):
    a, b = definite(n, dtype=dtype), put(random(n, columns, dtype=dtype) * scale)
    for (i, j), unit in itertools.product(places(n), (False, True)):
        spoilt = put(with_value(a / a.max(), (i, j)))
        expected = np.broadcast_to((np.arange(n)[:, None] >= i) & (i - j >= unit), b.shape)
        found = linalg.solve_triangular(spoilt, b, upper=False, unitriangular=unit)
        np.testing.assert_array_equal(nans(found), expected)
        found = linalg.solve_triangular(spoilt.T, b.T, upper=True, left=False, unitriangular=unit)
        np.testing.assert_array_equal(nans(found).T, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)], ids=str)
@pytest.mark.parametrize("value", [NAN, INF])
def test_qr(dtype, shape, value):
    def joined(factors):
        return torch.cat([each.flatten() for each in factors])

    for place, mode in itertools.product(np.ndindex(shape), ("reduced", "complete")):
        a = random(*shape, dtype=dtype)
        assert_reach(lambda a, mode=mode: joined(linalg.qr(a, mode)), a, place, value)
        assert_reach(lambda a: joined(torch.geqrf(a)), a, place, value)


def test_products_of_reflections():
    packed, scales = torch.geqrf(put(random(5, 3)))
    for place in itertools.product(range(5), (1, 2)):
        assert_reach(lambda a: linalg.householder_product(a, scales), packed.cpu().numpy(), place)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_cholesky(dtype):
    a = definite(4, dtype=dtype)
    for i, j in np.ndindex(4, 4):
        assert_reach(lambda a: linalg.cholesky_ex(a).L, a, (i, j))
        assert linalg.cholesky_ex(put(with_value(a, (i, j)))).info.item() == (i + 1) * (i >= j)


@each_dtype
@each_size
@pytest.mark.parametrize("value", [NAN, INF])
def test_hermitian_matrices_are_spoilt_one_by_one(dtype, n, value):
    for i, j in places(n):
        a = put(with_value(np.stack([np.eye(n, dtype=dtype)] * 2), (1, i, j), value))
        factors = linalg.ldl_factor(a)
        for found in (
            *linalg.eigh(a),
            linalg.eigvalsh(a),
            linalg.pinv(a, hermitian=True),
            linalg.ldl_solve(*factors, torch.zeros_like(a)),
        ):
            assert nans(found[1]).all() if i >= j else found[1].isfinite().all()
            assert found[0].isfinite().all()


@pytest.mark.parametrize("value", [NAN, INF])
@pytest.mark.parametrize(
    "function",
    [
        linalg.svdvals,
        linalg.eigvals,
        linalg.pinv,
        linalg.matrix_rank,
        lambda a: linalg.matrix_rank(a, hermitian=True),
        lambda a: linalg.lstsq(a, a, driver="gelsd"),
    ],
)
def test_what_iterates_or_counts_refuses(value, function):
    with pytest.raises(RuntimeError, match="non-finite|infs or NaNs"):
        function(put(with_value(np.eye(3), (1, 0), value)))


@each_dtype
@pytest.mark.parametrize("sizes", list(itertools.product((1, 3, 40), repeat=3)), ids=str)
def test_products_skip_no_zeros(dtype, sizes, either_multiplier):
    m, k, n = sizes
    a, zeros = put(with_value(np.zeros((m, k), dtype), (0, -1))), put(np.zeros((k, n), dtype))
    expected = np.broadcast_to(np.arange(m)[:, None] == 0, (m, n))
    for left, right in itertools.product((a, a.T.contiguous().T), (zeros, zeros.T.contiguous().T)):
        np.testing.assert_array_equal(nans(left @ right), expected)
        np.testing.assert_array_equal(nans(right.T @ left.T).T, expected)


@pytest.mark.parametrize(
    "channels", [(1, 1, 1), (2, 2, 2), (2, 1, 1), (3, 2, 1), (4, 6, 2)], ids=str
)
@pytest.mark.parametrize("size", [(4,), (3, 4), (2, 2, 3)], ids=str)
@pytest.mark.parametrize("steps", [(1, 0, 1, 0), (2, 1, 1, 1), (3, 0, 2, 0), (1, 1, 3, 2)], ids=str)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_convolutions(channels, size, steps, dtype, either_multiplier):
    (inputs, outputs, groups), (stride, padding, dilation, extra) = channels, steps
    conv, transposed = (getattr(F, f"{name}{len(size)}d") for name in ("conv", "conv_transpose"))
    x = random(2, inputs, *size, dtype=dtype)
    w = random(inputs, outputs // groups, *[2] * len(size), dtype=dtype)

    def up(x, w):
        return transposed(x, w, None, stride, padding, extra, groups, dilation)

    # The zeros of `padding` are factors like any others, so this has none.
    def down(y, w):
        return conv(y, w, None, stride, 0, dilation, groups)

    y = random(*transposed(put(x), put(w), None, stride, 0, 0, groups, dilation).shape, dtype=dtype)

    def to_weight(x, y):
        return torch.func.vjp(lambda w: down(y, w), put(w))[1](x)[0]

    for function, first, second in ((up, x, w), (down, y, w), (to_weight, x, y)):
        for end in (0, 1, -1):
            place = np.unravel_index(end % first.size, first.shape)
            assert_reach(lambda a, f=function, b=second: f(a, put(b)), first, place)
            place = np.unravel_index(end % second.size, second.shape)
            assert_reach(lambda b, f=function, a=first: f(put(a), b), second, place, INF)
        for place in np.ndindex(*second.shape[2:]):
            assert_reach(lambda b, f=function, a=first: f(put(a), b), second, (0, 0, *place))


@pytest.mark.parametrize("sizes", [(4, 148), (6, 74), (7, 21), (15, 5), (8, 8), (11, 33)], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        *[(mode, aligned) for mode in ("bilinear", "bicubic") for aligned in (False, True)],
        *[(mode, False, None, True) for mode in ("bilinear", "bicubic", "lanczos")],
        ("area",),
    ],
    ids=str,
)
def test_interpolation(sizes, options):
    old, new = sizes

    def resized(x):
        return F.interpolate(x, (2, new), None, *options)

    x, y = random(1, 1, 2, old), random(1, 1, 2, new)
    for i in range(old):
        assert_reach(resized, x, (0, 0, 0, i))
    for i in range(new):
        assert_reach(lambda y: torch.func.vjp(resized, put(x))[1](y)[0], y, (0, 0, 1, i))


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_point_of_a_grid_that_is_nowhere(mode, padding):
    x = put(np.arange(1.0, 10).reshape(1, 1, 3, 3))
    grid = put([[[[NAN, 0], [0, NAN], [0, 0], [INF, 0]]]])
    far = {"zeros": 0, "border": 6, "reflection": NAN}[padding]
    found = F.grid_sample(x, grid, mode, padding, True)
    np.testing.assert_array_equal(found.numpy(force=True).ravel(), [NAN, NAN, 5, far])


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_pixels_of_no_weight_in_a_grid(mode, padding):
    x, across = random(1, 1, 5, 5), [-1.5, -1, -0.3, 0, 0.5, 1]
    grid = put(np.stack(np.meshgrid(across, across), -1)[None])

    def sampled(x, grid=grid):
        return F.grid_sample(x, grid, mode, padding, True)

    for place in np.ndindex(x.shape):
        assert_reach(sampled, x, place)
    y = random(1, 1, 6, 6)
    for place in np.ndindex(y.shape):
        assert_reach(lambda y: torch.func.vjp(sampled, put(x))[1](y)[0], y, place)


def test_the_slope_of_a_grid_reads_the_pixels_along_it():
    def slope(x):
        grid = put([[[[0.0, 0.0]]]])
        return torch.func.grad(lambda g: F.grid_sample(x, g, align_corners=True).sum())(grid)

    for place in np.ndindex(1, 1, 3, 3):
        assert_reach(slope, random(1, 1, 3, 3), place)
