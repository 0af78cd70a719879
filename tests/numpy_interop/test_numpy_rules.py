"""When a result is an array, that no gradient is lost in silence, and DLPack."""

import operator
import runpy
import weakref
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import cygrad as torch
from cygrad.utils.dlpack import from_dlpack, to_dlpack


def leaf():
    return torch.tensor([1.0, 2.0], requires_grad=True)


def test_plain_tensors_give_what_pytorch_gives():
    x = torch.tensor([1.0, 2.0])
    for array in (np.concatenate([x, x]), np.stack(deque([x, x])), np.zeros_like(x)):
        assert type(array) is np.ndarray
    for tensor in (np.sqrt(x), np.clip(x, 0, 1), np.sum(x), scipy.special.spence(x)):
        assert type(tensor) is torch.Tensor
    index = torch.tensor([1, 0])
    for array in (np.take(np.ones(2), index), np.searchsorted([0, 1], x), np.add.outer(x, x)):
        assert type(array) is np.ndarray
    for tensor in (np.delete(x, 0), np.linspace(x[0], x[1]), np.array([1, 2], like=x)):
        assert type(tensor) is torch.Tensor
    assert list(map(type, np.linalg.eigh(x.diag()))) == [np.ndarray, torch.Tensor]
    total = before = np.ones(2)
    total += x
    assert total is before
    assert total.tolist() == [2, 3]


@pytest.mark.parametrize(
    "lose",
    [
        np.asarray,
        scipy.special.spence,
        lambda x: np.array([x[0], x[1]]),
        lambda x: operator.iadd(np.ones(2), x),
        lambda x: np.cumsum(x, out=np.ones(2)),
        lambda x: np.copyto(np.ones(2), x),
    ],
)
def test_nothing_is_lost_in_silence(lose):
    x = leaf().detach()
    for run in (
        lambda: lose(leaf()),
        lambda: torch.func.jvp(lose, (x,), (x,)),
        lambda: torch.vmap(lose)(x.expand(3, 2)),
    ):
        with pytest.raises((TypeError, RuntimeError), match="cannot carry|cannot write into"):
            run()


def test_storing_an_element_in_an_array_warns():
    with pytest.warns(UserWarning, match="drops its gradient"):
        np.zeros(2)[0] = leaf()[0]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"])
def test_arrays_and_scalars_on_either_side(name):
    apply, values = getattr(operator, name), leaf().detach().numpy()
    for other, dtype in ((np.float64(3), torch.float32), (np.array([3.0, 5]), torch.float64)):
        for found, expected in (
            (apply(leaf(), other), apply(values, other)),
            (apply(other, leaf()), apply(other, values)),
        ):
            assert (found.dtype, found.requires_grad) == (dtype, True)
            np.testing.assert_allclose(found.detach(), expected, 1e-6)
        target = leaf() * 1
        assert getattr(operator, f"i{name}")(target, other) is target


def test_a_mask_is_never_dropped():
    masked = np.ma.array([3.0, 4.0], mask=[True, False])
    with pytest.raises(TypeError, match="data type"):  # NumPy's own error, as for PyTorch.
        leaf().detach() * masked
    for apply in (operator.mul, operator.pow, operator.matmul, np.add):
        with pytest.raises((TypeError, RuntimeError), match="cannot carry|mask"):
            apply(leaf(), masked)
    with pytest.raises(RuntimeError, match="cannot carry"):
        operator.imul(leaf() * 1, masked)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_never_multiplies_by_element():
    matrix = np.matrix([[1.0, 2.0], [3.0, 4.0]])
    assert (leaf() * matrix).tolist() == [7, 10]
    with pytest.raises(TypeError, match="unsupported operand"):
        matrix * leaf()


def test_operands_that_the_direct_route_refuses():
    assert (np.eye(2) @ leaf()).dtype == torch.float64
    assert (np.array([3, 4], np.uint16) * leaf()).tolist() == [3, 8]
    x, held = leaf(), np.empty(2, object)
    held[0], held[1] = x
    np.multiply(held, x).sum().backward()
    assert x.grad.tolist() == [2, 4]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.5.0", reason="needs `descending`")
@pytest.mark.parametrize("values", [[1, np.nan, 3, 1, -np.inf], [2, 5, 2], [1j, 2, 1j, -1j]])
def test_descending_sorts(values):
    array, options = np.array(values), {"stable": True, "descending": True}
    x = torch.tensor(array, requires_grad=array.dtype.kind != "i")
    for function in (np.sort, np.argsort):
        found = torch.as_tensor(function(x, **options)).detach().numpy()
        np.testing.assert_array_equal(found, function(array, **options))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.6.0", reason="needs `descending`")
@pytest.mark.parametrize("kth", range(5))
def test_descending_partitions(kth):
    values = np.array([1, np.nan, 3, 2, -np.inf])
    expected = np.partition(values, kth, descending=True)[kth]
    x = torch.tensor(values, requires_grad=True)
    found = np.partition(x, kth, descending=True)[kth]
    np.testing.assert_equal(found.item(), expected)
    found.backward()
    place = np.argpartition(x, kth, descending=True)[kth].item()
    assert x.grad.tolist() == np.eye(5)[place].tolist()
    partitioned, ordered = torch.numpy.array(values), torch.numpy.array(values)
    partitioned.partition(kth, descending=True)
    ordered.sort(descending=True)
    np.testing.assert_equal([partitioned[kth].item(), ordered[kth].item()], [expected] * 2)


def test_the_example_finds_the_minimum(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/scipy_minimize.py"))["main"]()
    assert "at [1. 1. 1. 1. 1. 1. 1. 1.]" in capsys.readouterr().out


def test_a_write_by_numpy_is_seen_by_backward():
    for write in (lambda c: np.copyto(c, 5), lambda c: scipy.special.spence(c, out=c)):
        factor = torch.ones(2)
        y = (leaf() * factor).sum()
        write(factor)
        with pytest.raises(RuntimeError, match="modified"):
            y.backward()


def test_a_capsule_shares_memory_keeps_it_alive_and_opens_once():
    array = np.zeros(2)
    alive, capsule = weakref.ref(array), to_dlpack(torch.from_numpy(array))
    del array
    x = torch.asarray(capsule)
    x[0] = 1
    assert alive().tolist() == [1, 0]
    with pytest.raises(RuntimeError, match="once"):
        from_dlpack(capsule)
    del x, capsule
    assert alive() is None


def test_dlpack_copies_when_asked_and_for_negative_strides():
    x = torch.arange(3.0)
    assert from_dlpack(x.__dlpack__(copy=True, max_version=(1, 0))).data_ptr() != x.data_ptr()
    assert np.from_dlpack(x[::-1]).strides == (4,)
    assert from_dlpack(np.arange(3)[::-1]).tolist() == [2, 1, 0]
    with pytest.raises(BufferError, match="negative strides"):
        x[::-1].__dlpack__(copy=False)
    with pytest.raises(RuntimeError, match="read-only"):
        from_dlpack(np.frombuffer(bytes(8))).zero_()


@pytest.mark.parametrize("integers", ["bool", "int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("floats", ["float16", "float32", "float64", "complex64"])
def test_integer_tensors_and_masks_promote_as_in_numpy(floats, integers):
    a, b = np.ones(2, floats), np.ones(2, integers)
    for function in (np.add, np.multiply, np.dot, np.append, lambda x, y: np.where(y, x, y)):
        found = function(torch.tensor(a, requires_grad=True), torch.tensor(b))
        assert found.detach().numpy().dtype == function(a, b).dtype
    assert np.multiply(torch.tensor(b), 0.1).tolist() == [0.1, 0.1]
