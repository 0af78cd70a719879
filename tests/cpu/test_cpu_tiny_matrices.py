"""Stacks of tiny matrices go through vectors' lanes, and must give what each matrix gives alone."""

import numpy as np
import pytest

import cygrad as torch
from cygrad import linalg

COUNT = 37  # It leaves lanes idle at every width.
DTYPES = [torch.float32, torch.float64]


def stack(rows, columns, dtype, seed=0):
    values = np.random.default_rng(seed).standard_normal((2, COUNT, rows, columns))
    return torch.tensor(values[0] + 1j * values[1] if dtype.is_complex else values[0]).to(dtype)


def close(found, expected, scale=1):
    tolerance = 100 * scale * torch.finfo(found.dtype).eps
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def by_numpy(function, *tensors):
    found = function(*(each.detach().double().numpy() for each in tensors))
    return torch.tensor(found).to(tensors[0].dtype)


def one_by_one(function, *stacks):
    results = [function(*each) for each in zip(*stacks, strict=True)]
    return [torch.stack(each) for each in zip(*results, strict=True)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", range(1, 9))
def test_systems(n, dtype):
    a = linalg.qr(stack(n, n, dtype))[0] * torch.arange(1, n + 1)
    b, definite = stack(n, 3, dtype, 1), a @ a.mT
    close(linalg.inv(a), by_numpy(np.linalg.inv, a))
    close(linalg.det(a), by_numpy(np.linalg.det, a))
    close(torch.stack(linalg.slogdet(a)), by_numpy(lambda x: np.stack(np.linalg.slogdet(x)), a))
    close(linalg.solve(a, b), by_numpy(np.linalg.solve, a, b))
    close(linalg.cholesky(definite, upper=True).mT, by_numpy(np.linalg.cholesky, definite), n)
    close(b.cholesky_solve(linalg.cholesky(definite)), by_numpy(np.linalg.solve, definite, b), n)
    for upper, triangle in (True, definite.triu()), (False, definite.tril()):
        found = linalg.solve_triangular(definite, b, upper=upper)
        close(found, by_numpy(np.linalg.solve, triangle, b))


@pytest.mark.parametrize("n", [2, 3, 5])
def test_gradients_in_an_uneven_batch(n):
    def everything(a, b):
        a, b = a.transpose(0, 1), b.transpose(0, 1)
        lower = linalg.cholesky(a @ a.mT + torch.eye(n))
        return a.inverse(), a.det(), a.slogdet()[1], linalg.solve(a, b), b.cholesky_solve(lower)

    a = linalg.qr(stack(n, n, torch.float64)[:6])[0].view(2, 3, n, n)
    b = stack(n, 2, torch.float64)[:6].view(2, 3, n, 2)
    inputs = a.requires_grad_(), b.requires_grad_()
    assert torch.autograd.gradcheck(everything, inputs, fast_mode=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", [linalg.lu_factor_ex, linalg.cholesky_ex, linalg.qr])
def test_failures_stay_in_their_lanes(function, dtype):
    a = stack(4, 4, dtype) + 3 * torch.eye(4)
    a[1], a[2, :, 1], a[3, 2, 1], a[4, 1, 1], a[5, 2, 2] = 0, 0, np.nan, np.inf, -1
    for found, expected in zip(function(a), one_by_one(function, a), strict=True):
        close(found.to(dtype), expected.to(dtype), 10)


def test_the_first_failure_is_named():
    a = torch.eye(3).repeat(COUNT, 1, 1)
    a[20, 1, 1] = a[30, 0, 0] = 0
    for function in (linalg.inv, linalg.cholesky):
        with pytest.raises(linalg.LinAlgError, match=r"Batch element 20\).* 2 "):
            function(a)
    factors, pivots, _ = linalg.lu_factor_ex(a)
    with pytest.raises(RuntimeError, match="pivots must be"):
        torch._core.registry.ops._solve(a, a, factors, pivots + 1)


def hard_stack(rows, columns, dtype):
    a = stack(rows, columns, dtype)
    a[0], a[1], a[2], a[3, 0] = 0, 1, torch.eye(rows, columns), 0
    a[4] *= torch.logspace(0, -20, columns)
    a[5] = a[5].triu(1) - a[5].tril(-1).sign()
    return a


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("extreme", [0, 0.9, -0.9])
def test_rotations(n, dtype, extreme):
    a, scale = hard_stack(n, n, dtype), torch.finfo(dtype).max ** extreme
    ones, symmetric = torch.eye(n, dtype=dtype).expand_as(a), a.tril() + a.tril(-1).mT
    values, vectors = linalg.eigh(a * scale)
    close(values / scale, by_numpy(np.linalg.eigvalsh, a))
    close(vectors * (values / scale)[:, None] @ vectors.mT, symmetric)
    u, s, vh = linalg.svd(a * scale)
    close(s / scale, by_numpy(lambda x: np.linalg.svd(x)[1], a))
    close(u * (s / scale)[:, None] @ vh, a)
    for basis in (vectors, u, vh):
        close(basis.mT @ basis, ones)
    assert linalg.eigvalsh(a * scale).equal(values) and linalg.svdvals(a * scale).equal(s)
    assert linalg.svd(a.flip(0) * scale)[0].flip(0).equal(u)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(3, 2), (2, 3), (8, 1), (1, 4), (8, 5), (6, 8)])
@pytest.mark.parametrize("full", [False, True])
def test_singular_values_of_oblong_matrices(shape, full, dtype):
    a, k = hard_stack(*shape, dtype), min(shape)
    u, s, vh = linalg.svd(a, full)
    close(s, by_numpy(lambda x: np.linalg.svd(x)[1], a))
    close(u[..., :k] * s[:, None] @ vh[:, :k], a)
    for square in (u.mT @ u, vh @ vh.mT):
        close(square, torch.eye(square.shape[-1], dtype=dtype).expand_as(square))
    assert linalg.svdvals(a).equal(s)


def test_rotations_of_what_is_not_finite():
    a = stack(3, 3, torch.float32)
    a[7, 2, 0], a[8, 0, 2] = np.inf, np.nan
    for result in linalg.eigh(a):
        assert result.flatten(1).isnan().sum(1).nonzero().tolist() == [[7]]
    with pytest.raises(linalg.LinAlgError, match="non-finite"):
        linalg.svd(a)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 5), (8, 3), (4, 1), (1, 4)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_has_lapacks_signs(shape, mode, dtype):
    a, scale = stack(*shape, dtype), torch.finfo(dtype).max ** 0.9
    a[0], a[1] = 0, -a[1].triu()
    q, r = linalg.qr(a * scale, mode)
    close(q, by_numpy(lambda x: np.linalg.qr(x, mode)[0], a), 10)
    close(r / scale, by_numpy(lambda x: np.linalg.qr(x, mode)[1], a), 10)


def test_determinants_out_of_range():
    a = torch.diag(torch.tensor([1e30, -1e30, 1e-30, 1e-30]))
    assert linalg.det(a).item() == pytest.approx(-1)
    sign, log = linalg.slogdet(torch.eye(8, dtype=torch.float64) * -1e300)
    assert (sign.item(), log.item()) == (1, pytest.approx(2400 * np.log(10)))


@pytest.mark.parametrize("dtype", [*DTYPES, torch.complex64, torch.complex128])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (2, 2, 2), (3, 8, 1), (8, 3, 5), (8, 8, 8)])
def test_products(m, k, n, dtype):
    a, b = stack(m, k, dtype), stack(n, k, dtype, 1).mT
    for left, right in (a, b), (a[:1], b.contiguous()), (a.mT.contiguous().mT, b[:1]):
        close(left @ right, torch.tensor(left.numpy() @ right.numpy()))
