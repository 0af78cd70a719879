"""Each sparse form gives what the dense operator does, and so do its derivatives."""

import numpy as np
import pytest
import scipy.sparse

import cygrad
from cygrad import sparse
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad._ops.sparse import forms
from cygrad.nn import functional as F

from .helpers import LAYOUTS, assert_same, check_derivatives, dense_of, randn, sparse_of

# Of two sparse 4 x 5 matrices and a dense one.
CASES = [
    "a", "a.t()", "a.mH", "a.T.T", "a.permute(0, 1)", "a.clone()", "-a", "a.conj()", "a.real",
    "2.5 * a", "a / 4", "a * x[0, 0]", "a * x", "x[0] * a", "a * x[:, :1]", "a / (x * x + 9)",
    "a * b", "a * a", "a + b", "a - b", "a + a", "a.add(b, alpha=3)", "x + a", "a - x",
    "x.clone().sub_(a, alpha=2)", "sum([a, b])", "a ** 2", "a.sin()",
    "a.sum()", "a.sum(0)", "a.sum(-1, keepdim=True)", "a.sum((0, 1))", "a.norm()", "a.norm(1)",
    "a @ x.T", "a.t() @ x", "x @ a.t()", "x.T @ a", "a @ x[0]", "x[:, 0] @ a", "a.mv(x[1])",
    "a @ cygrad.stack([x.T, 2 * x.T])", "cygrad.stack([x, 2 * x]) @ a.t()",
    "a @ b.t()", "a.t() @ a", "(a @ b.t()) @ (a @ x.T)", "cygrad.spmm(a, x.T)",
    "cygrad.addmm(x[:, 0], a, x.T, beta=2, alpha=3)", "cygrad.addmv(x[:, 0], a, x[0])",
    "F.linear(a, x, x[:, 0])", "F.linear(x, a)",
    "cygrad.bmm(cygrad.stack([a, b]), cygrad.stack([x.T, -x.T]))",
    "a[1]", "a[-1, 2]", "a[1:, ::2]", "a[:, [4, 0, 0, -2]]", "a.narrow(1, 1, 3)", "a.unsqueeze(1)",
    "a.index_select(0, cygrad.tensor([3, 3, 1]))", "a[cygrad.tensor([True, False, True, True])]",
    "cygrad.cat([a, b], 1)", "a.masked_fill(x.real > 0, 0)",
]  # fmt: skip


def evaluate(case, make, first, second, x):
    names = {"a": make(first, seed=1), "b": make(second, seed=2), "x": x}
    return eval(case, {"cygrad": cygrad, "F": F, **names}).to_dense()


@pytest.mark.parametrize("case", CASES)
def test_a_form_equals_the_dense_operator(case):
    for number, layout in enumerate(LAYOUTS):
        dtype = cygrad.complex128 if (number + len(case)) % 2 else cygrad.float64
        shapes = (9,), (12,), (4, 5)
        inputs = [randn(*shape, dtype=dtype, seed=i) for i, shape in enumerate(shapes)]

        def run(*inputs, layout=layout):
            return evaluate(case, lambda v, seed: sparse_of(v, (4, 5), layout, seed), *inputs)

        wanted = evaluate(case, lambda v, seed: dense_of(v, (4, 5), seed), *inputs)
        assert_same(run(*inputs), wanted)
        check_derivatives(run, *inputs)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("counts", [(0, 0), (0, 3), (3, 0)])
def test_tensors_with_no_entries(layout, counts):
    inputs = [randn(counts[0]), randn(counts[1]), randn(4, 5)]
    for case in CASES:
        results = []
        for make in (
            lambda v, seed: sparse_of(v, (4, 5), layout, seed),
            lambda v, seed: dense_of(v, (4, 5), seed),
        ):
            leaves = [each.clone().requires_grad_() for each in inputs]
            result = evaluate(case, make, *leaves)
            results.append(
                [result, *cygrad.autograd.grad(result.sum(), leaves, materialize_grads=True)]
            )
        cygrad.testing.assert_close(*results, msg=case)


@pytest.mark.parametrize(
    "case",
    [
        "a.sum(0)", "a.sum(2)", "a.sum((0, 1))", "a.sum((1, 2), keepdim=True)", "a * x",
        "a * x[0, 0]", "a + b", "a * b", "x + a", "a.transpose(0, 1)", "a[..., 1]", "a[2]",
        "a[2, 1]", "a[:, :, 1:]", "a.unsqueeze(-1)", "a[:, :, [1, 1]]", "x.to_sparse(2)",
        "x.to_sparse_csr(1)",
    ],
)  # fmt: skip
def test_dense_dims(case):
    inputs = randn(9, 2), randn(7, 2, seed=1), randn(4, 5, 2)

    def run(*inputs):
        return evaluate(case, lambda v, seed: sparse_of(v, (4, 5, 2), "repeated", seed), *inputs)

    assert_same(run(*inputs), evaluate(case, lambda v, seed: dense_of(v, (4, 5, 2), seed), *inputs))
    check_derivatives(run, *inputs)


@pytest.mark.parametrize("name", sorted(forms.ON_VALUES - {"_conj"}))
def test_functions_of_the_values_keep_zero(name):
    values = randn(9).sigmoid() / 3
    function = getattr(cygrad, name)
    assert_same(function(sparse_of(values, (4, 5), "repeated")), function(dense_of(values, (4, 5))))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("dim", [0, -1])
def test_softmax_is_over_the_entries(layout, name, dim):
    def run(values):
        return getattr(sparse, name)(sparse_of(values, (4, 5), layout), dim).to_dense()

    dense = dense_of(500 * randn(9), (4, 5))
    wanted = getattr(dense.masked_fill(dense == 0, -cygrad.inf), name)(dim)
    assert_same(run(500 * randn(9)), wanted.masked_fill(dense == 0, 0))
    check_derivatives(run, randn(9))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sampled_products_and_masks(layout):
    def run(values, left, right):
        matrix = sparse_of(values, (4, 5), layout)
        masked = (left @ right).sparse_mask(matrix)
        return (sparse.sampled_addmm(matrix, left, right, beta=2, alpha=3) + masked).to_dense()

    values, left, right = inputs = randn(9), randn(4, 3), randn(3, 5)
    dense = dense_of(values, (4, 5))
    assert_same(run(*inputs), 2 * dense + 4 * (left @ right) * (dense != 0))
    check_derivatives(run, *inputs)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_recorded_writes(layout):
    inputs = [each.requires_grad_() for each in (randn(9), randn(12, seed=1), randn(4, 5))]

    def run(*inputs):
        case = "(a * 1).mul_(x).add_(b).sin_()"
        return evaluate(case, lambda v, seed: sparse_of(v, (4, 5), layout, seed), *inputs)

    assert_same(
        run(*inputs),
        evaluate("(a * x + b).sin()", lambda v, seed: dense_of(v, (4, 5), seed), *inputs),
    )
    assert cygrad.autograd.gradcheck(run, inputs)


def test_products_that_reduce_otherwise():
    matrix = cygrad.tensor([[1.0, 0, 2], [0, 0, 0]]).to_sparse_csr()
    column = cygrad.tensor([[-1.0], [5], [-3]])
    found = [sparse.mm(matrix, column, how).view(-1).tolist() for how in ("mean", "amax", "amin")]
    assert found == [[-3.5, 0], [-1, 0], [-6, 0]]


@pytest.mark.parametrize("decomposes", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int32"])
def test_kernels_agree_with_scipy_at_every_width(dtype, decomposes):
    random, dtype = np.random.default_rng(0), getattr(cygrad, dtype)

    def whole(size):
        return random.integers(1, 3, size)

    left, right = (
        scipy.sparse.random_array(shape, density=0.05, format="csr", rng=random, data_sampler=whole)
        for shape in ((500, 400), (400, 300))
    )
    first, second = (sparse.from_scipy(each, dtype=dtype) for each in (left, right))
    before = prefer_decompositions(decomposes)
    try:
        for width in (0, 1, 3, 8, 23, 64, 127):
            dense, other = whole((400, width)), whole((500, width))
            x, y = cygrad.tensor(dense, dtype=dtype), cygrad.tensor(other, dtype=dtype)
            np.testing.assert_array_equal((first @ x).numpy(), left @ dense)
            np.testing.assert_array_equal((first.t() @ y).numpy(), left.T @ other)
            dots = sparse.sampled_addmm(first, y, x.T, beta=0).to_dense()
            np.testing.assert_array_equal(dots.numpy(), (other @ dense.T) * (left != 0).toarray())
        if dtype is not cygrad.int32:
            first.requires_grad_(), second.requires_grad_()
        product = first @ second
        np.testing.assert_array_equal(
            product.to_dense().numpy(force=True), (left @ right).toarray()
        )
        if product.requires_grad:
            product.sum().real.backward()
            wanted = (
                (left != 0).toarray() * right.sum(1),
                (right != 0).toarray() * left.sum(0)[:, None],
            )
            for leaf, grad in zip((first, second), wanted, strict=True):
                np.testing.assert_array_equal(leaf.grad.to_dense().numpy(), grad)
    finally:
        prefer_decompositions(before)


def test_nothing_costs_as_much_as_a_side_of_a_huge_matrix():
    n = 500_000_000
    values = cygrad.tensor([1.0, 2.0, 3.0], requires_grad=True)
    a = cygrad.sparse_coo_tensor([[0, n - 1, 0], [n - 1, 7, n - 1]], values, (n, n))
    result = sparse.softmax(a + a.t(), 1) * 2 + (a @ a)[: n // 2].sum() * a.abs()
    assert result.sum(0)._nnz() == 3
    (a @ a).sum().backward()
    assert values.grad.tolist() == [2, 4, 2]
    assert "nnz=3" in repr(a)


def test_transforms_nest():
    values, x = randn(9), randn(5, 2)

    def loss(make):
        return lambda v, x: ((make(v) @ make(v).t()) @ (make(v) @ x)).sin().sum()

    ours, dense = loss(lambda v: sparse_of(v, (4, 5), "csr")), loss(lambda v: dense_of(v, (4, 5)))
    func, batch = cygrad.func, cygrad.stack([values, 2 * values, -values])
    for transform, arguments in (
        (lambda f: func.jacrev(func.hessian(f)), (values, x)),
        (lambda f: func.vmap(func.grad(f, (0, 1)), (0, None)), (batch, x)),
        (lambda f: func.vmap(func.grad(f, (0, 1)), (None, 0)), (values, cygrad.stack([x, -x]))),
        (
            lambda f: func.grad(lambda v, x: func.vmap(f, (None, 0))(v, x).sum()),
            (values, x.expand(3, 5, 2)),
        ),
    ):
        cygrad.testing.assert_close(transform(ours)(*arguments), transform(dense)(*arguments))


def test_a_sparse_tensor_that_a_finished_vmap_shared_gets_the_sum():
    matrix, xs = sparse_of(randn(9), (4, 5), "csr").requires_grad_(), randn(3, 5)
    (cygrad.vmap(lambda x: matrix @ x)(xs).sum() + matrix.sum()).backward()
    assert matrix.grad.layout is cygrad.sparse_csr
    assert_same(matrix.grad, (xs.sum(0) + 1) * (matrix.to_dense() != 0))


def test_transforms_take_sparse_arguments():
    matrix, x = sparse_of(randn(9), (4, 5), "csr"), randn(5)
    assert_same(cygrad.func.grad(lambda a: (a @ x).sum())(matrix), x * (matrix.to_dense() != 0))
    assert_same(cygrad.func.jvp(lambda a: a @ x, (matrix,), (2 * matrix,))[1], 2 * matrix @ x)
    matrix.requires_grad_()
    assert cygrad.autograd.gradcheck(lambda a: (a @ a.t(), a @ x), matrix, masked=True)
    with pytest.raises(NotImplementedError, match="masked=True"):
        cygrad.autograd.gradcheck(lambda a: a @ x, matrix)
