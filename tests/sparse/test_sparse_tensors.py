"""Making, storing and writing sparse tensors, and what refuses them."""

import copy
import io
import pickle

import numpy as np
import pytest
import scipy.sparse

import cygrad
from cygrad import nn, sparse, sparse_coo_tensor, sparse_csr_tensor
from cygrad._ops.sparse import forms
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import tensors_in

from .helpers import LAYOUTS, assert_same, randn, sparse_of

MATRIX = [[0.0, 2.0, 0.0], [3.0, 0.0, 4.0]]


def test_the_parts_of_each_layout():
    coo = sparse_coo_tensor([[1, 0, 1, 1], [2, 1, 0, 2]], [1.0, 2.0, 3.0, 3.0])
    assert (coo.shape, coo._nnz(), coo.is_sparse, coo.is_coalesced()) == ((2, 3), 4, True, False)
    assert type(coo) is cygrad.Tensor and coo.to_dense().tolist() == MATRIX
    with pytest.raises(RuntimeError, match="coalesce"):
        coo.values()
    assert coo.coalesce().indices().tolist() == [[0, 1, 1], [1, 0, 2]]
    csr, csc = coo.to_sparse_csr(), coo.to_sparse_csc()
    assert (csr.is_sparse, csr.is_sparse_csr, csr.t().layout) == (False, True, cygrad.sparse_csc)
    parts = csr.crow_indices(), csr.col_indices(), csr.values()
    assert [each.tolist() for each in parts] == [[0, 1, 3], [1, 0, 2], [2, 3, 4]]
    parts = csc.ccol_indices(), csc.row_indices(), csc.values()
    assert [each.tolist() for each in parts] == [[0, 1, 2, 3], [1, 0, 1], [3, 2, 4]]
    assert cygrad.sparse_csc_tensor(*parts).to_dense().tolist() == MATRIX
    unsorted = sparse_csr_tensor([0, 1, 3], [1, 2, 0], [2.0, 4.0, 3.0])
    assert unsorted.values().tolist() == [2, 4, 3]
    assert_same(unsorted @ unsorted.t(), csr @ csr.t())


def test_assert_close_compares_places_and_values():
    matrix = cygrad.tensor(MATRIX).to_sparse()
    cygrad.testing.assert_close(matrix, matrix.t().t())
    for other, message in (
        (2 * matrix, "not close"),
        (matrix[[1, 0]], "places"),
        (matrix.to_dense(), "layout"),
    ):
        with pytest.raises(AssertionError, match=message):
            cygrad.testing.assert_close(matrix, other)


def test_printing():
    assert repr(cygrad.tensor(MATRIX).to_sparse().requires_grad_()) == (
        "tensor(indices=tensor([[0, 1, 1],\n"
        "                       [1, 0, 2]]),\n"
        "       values=tensor([2., 3., 4.]),\n"
        "       size=(2, 3), nnz=3, layout=cygrad.sparse_coo, requires_grad=True)"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sparse_coo_tensor([[0, 3]], [1.0, 2.0], (3,)), "index 3 is out of bounds"),
        (lambda: sparse_coo_tensor([[-1]], [1.0], check_invariants=False), "index -1 is out"),
        (lambda: sparse_coo_tensor([[0.5]], [1.0]), "must be integers"),
        (lambda: sparse_coo_tensor([0], [1.0]), "must have 2 dims"),
        (lambda: sparse_coo_tensor([[0, 1]], [1.0]), "2 indices, but 1 values"),
        (lambda: sparse_coo_tensor([[0]], [1.0], (2, 2)), "does not fit"),
        (lambda: sparse_coo_tensor([[1, 1]], [1.0, 2.0], is_coalesced=True), "repeat"),
        (lambda: sparse_coo_tensor([[1], [1]], [1.0], (1 << 40, 1 << 40)), "overflowed"),
        (lambda: sparse_csr_tensor([0, 2, 1], [0], [1.0]), "must rise"),
        (lambda: sparse_csr_tensor([1, 1], [0], [1.0]), "must rise"),
        (lambda: sparse_csr_tensor([0, 1], [0], [1.0], (2, 2)), "do not fit"),
        (lambda: sparse_csr_tensor([0, 1], [5], [1.0], (1, 2)), "out of bounds"),
        (lambda: sparse_csr_tensor([0, 2], [1, 1], [1.0, 2.0]), "twice"),
    ],
)
def test_bad_indices_are_refused(make, message):
    with pytest.raises(RuntimeError, match=message):
        make()


def test_indices_cannot_be_changed_afterwards():
    indices = cygrad.tensor([[0, 1]])
    vector = sparse_coo_tensor(indices, [1.0, 2.0], is_coalesced=True)
    indices += 99
    assert vector.to_dense().tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="read-only"):
        vector.indices().add_(99)


@pytest.mark.parametrize(
    "call",
    [
        "a.exp()", "a + 1", "1 / a", "a ** 0", "a.view(-1)", "a.numpy()", "a.tolist()",
        "a.stride()", "a.data_ptr()", "np.asarray(a)", "np.sin(a) + np.cos(a)",
        "a.untyped_storage()", "list(a)", "a.softmax(0)", "a.as_strided((1,), (1,))",
        "cygrad.ones_like(a)", "cygrad.rand_like(a)", "cygrad.tensor(a).numpy()", "x.copy_(a)",
        "x.mul_(a)", "a.add_(x)", "a.fill_(1)", "a.normal_()", "a.resize_(9)", "x.set_(a)",
        "x[a.long()]", "cygrad.cat([a, x])", "a.__dlpack__()", "a + x[0]", "a.__setitem__(0, 1)",
        "x.__setitem__(..., a)", "setattr(x, 'data', a)", "a == a", "cygrad.add(a, a, out=x)",
        "a[:1, :1].item()", "bool(a[:1, :1])", "cygrad.vmap(cygrad.sin)(a)",
        "cygrad.where(x > 0, a, x)", "cygrad.linalg.solve(a, x)", "nn.Conv1d(2, 1, 1)(a)",
        "x.new_tensor(a).numpy()",
    ],
)  # fmt: skip
def test_nothing_is_made_dense_silently(call):
    a, x = cygrad.tensor(MATRIX).to_sparse(), cygrad.ones(2, 3)
    with pytest.raises((RuntimeError, TypeError, BufferError), match="sparse"):
        eval(call, {"a": a, "x": x, "cygrad": cygrad, "np": np, "nn": nn})
    assert a.to_dense().tolist() == MATRIX


@pytest.mark.filterwarnings("ignore")
def test_every_entry_refuses_a_sparse_argument_or_gives_the_dense_result():
    served = set()
    for entry in built_in_entries():
        if entry.calls == [] or not entry.inexact_dtypes:
            continue
        sample = next(iter(samples_of(entry, entry.inexact_dtypes[0])))
        for tensor in [each for each in sample.tensors if each.ndim][:3]:
            try:
                found = sample.call([tensor], [tensor.to_sparse()])
            except (RuntimeError, IndexError) as error:
                assert "sparse" in str(error) or "dense" in str(error), sample
                continue
            served.add(entry.name)
            for result, wanted in zip(
                tensors_in(found), tensors_in(sample.call((), ())), strict=True
            ):
                assert_same(result, wanted, equal_nan=True, msg=str(sample))
    names = {entry.name for entry in built_in_entries()}
    assert {"mm", "sum", "sin"} <= served
    assert forms.FORMS.keys() | forms.ON_VALUES | forms.AS_THEY_ARE <= names


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_leaf_has_a_gradient_at_its_entries(layout):
    matrix, x = sparse_of(randn(9), (4, 5), layout).requires_grad_(), randn(5, 3)
    stored = matrix.to_dense() != 0
    for _ in range(2):
        ((matrix @ x).sum() + matrix.to_dense().sum()).backward()
    assert matrix.grad.layout is matrix.layout
    assert_same(matrix.grad, 2 * (x.sum(1) + 1) * stored)
    matrix.grad = None
    matrix.backward(cygrad.ones(4, 5, dtype=cygrad.float64))
    assert_same(matrix.grad, stored.double())


def test_custom_functions_and_hooks_see_sparse_gradients():
    class Doubled(cygrad.autograd.Function):
        forward = backward = staticmethod(lambda ctx, tensor: 2 * tensor)

    values = randn(9).requires_grad_()
    matrix = Doubled.apply(sparse_of(values, (4, 5), "csr"))
    matrix.register_hook(lambda grad: 3 * grad)
    matrix.retain_grad()
    matrix.sum().backward()
    assert values.grad.tolist() == [6] * 9 and matrix.grad.is_sparse_csr


def test_a_tensor_follows_the_updates_of_its_leaf():
    values = cygrad.ones(2, requires_grad=True)
    vector = sparse_coo_tensor([[0, 2]], values)
    for wanted in (2, 4):
        values.grad = None
        (vector * vector).sum().backward()
        assert values.grad.tolist() == [wanted] * 2
        with cygrad.no_grad():
            values += 1


def test_writes_to_the_values_never_go_unnoticed():
    weight, values = cygrad.ones(2, requires_grad=True), cygrad.ones(2)
    vector = sparse_coo_tensor([[0, 1]], values, is_coalesced=True)
    loss = (vector * weight).sum()
    vector.values().mul_(2)
    assert vector.sum() == 4
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()
    with pytest.raises(RuntimeError, match="modified inplace"):
        vector.values().mul_(weight)
    values *= weight
    with pytest.raises(RuntimeError, match="recorded inplace"):
        vector.sum()
    with pytest.raises(RuntimeError, match="leaf"):
        cygrad.ones(2).to_sparse().requires_grad_().mul_(2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", ["a.clone()", "+a * 1", "a.sum(1)", "a[:]", "a.unsqueeze(0)"])
def test_a_write_to_a_copy_leaves_the_original(layout, case):
    a = sparse_of(randn(9), (4, 5), layout)
    before = a.to_dense()
    eval(case).mul_(2)._values().zero_()
    assert_same(a, before)


def test_patterns_that_were_used_for_inference_serve_training():
    matrix = sparse_of(randn(9), (4, 5), "repeated").requires_grad_()
    with cygrad.inference_mode():
        sparse.softmax(matrix, 1), matrix.t() @ randn(4), matrix.to_dense()
    (sparse.softmax(matrix, 1).to_dense().T @ randn(4)).sum().backward()
    assert matrix.grad.is_coalesced()


def saved_and_loaded(value):
    cygrad.save(value, file := io.BytesIO())
    return cygrad.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "copied", [saved_and_loaded, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_and_checkpoints(layout, copied):
    matrix = sparse_of(randn(9), (4, 5), layout)
    noted = matrix.clone()
    noted.note = "kept"
    originals = [matrix, matrix.clone().requires_grad_(), nn.Parameter(matrix.clone()), noted]
    for found, original in zip(copied(originals), originals, strict=True):
        assert (type(found), vars(found)) == (type(original), vars(original))
        assert (found.layout, found._nnz()) == (original.layout, original._nnz())
        assert found.is_leaf and found.requires_grad == original.requires_grad
        assert_same(found, original)


def test_a_checkpoint_with_bad_indices_is_refused():
    cygrad.save(
        sparse_coo_tensor([[76]], [1.0], (77,)),
        file := io.BytesIO(),
        _use_new_zipfile_serialization=False,
    )
    assert file.getvalue().count(b"K\x4d\x85") == 1
    with pytest.raises(Exception, match="sparse tensor is not valid"):
        cygrad.load(io.BytesIO(file.getvalue().replace(b"K\x4d\x85", b"K\x05\x85")))


def test_modules_hold_sparse_parameters_and_buffers():
    def make(seed):
        module = nn.Module()
        module.weight = nn.Parameter(sparse_of(randn(9), (4, 5), "csr", seed))
        module.register_buffer("graph", sparse_of(randn(9), (4, 5), "coo", seed))
        return module

    first, second = make(0), make(1)
    first.weight.sum().backward()
    second.load_state_dict(saved_and_loaded(first.float().state_dict()))
    assert first.weight.dtype is first.weight.grad.dtype is first.graph.dtype is cygrad.float32
    assert_same(second.weight.float(), first.weight)
    assert_same(second.graph.float(), first.graph)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dia", "bsr", "dok"])
def test_scipy_and_back(form):
    matrix = scipy.sparse.csr_matrix(MATRIX).asformat(form)
    tensor = sparse.from_scipy(matrix)
    assert tensor.dtype is cygrad.float64 and tensor.to_dense().tolist() == MATRIX
    back = sparse.to_scipy(tensor)
    assert back.toarray().tolist() == MATRIX
    back.data[:] = 0
    assert tensor.sum() == 9
    with pytest.raises(RuntimeError, match="requires grad"):
        sparse.to_scipy(tensor.requires_grad_())


def test_compiled_functions_run_sparse_operators():
    def loss(values, x):
        matrix = (
            sparse_of(values.tanh(), (4, 5)) + (x @ x.T)[:4].relu().to_sparse()
        ).to_sparse_csr()
        return (matrix @ x.sin()).cos().sum()

    compiled = cygrad.compile(loss)
    for seed in range(6):
        leaves = randn(9, seed=seed).requires_grad_(), randn(5, 2, seed=seed).requires_grad_()
        found, wanted = (cygrad.autograd.grad(f(*leaves), leaves) for f in (compiled, loss))
        cygrad.testing.assert_close(found, wanted)
