"""Python's and NumPy's values into tensors, and back."""

import contextlib
import copy
import functools
import gc
import operator
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, leaf
from tests.isolation import isolated

MAKERS = [torch.tensor, torch.as_tensor, torch.from_numpy, torch.asarray]


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (True, torch.bool, True),
        ([True, 2], torch.int64, [1, 2]),
        (([1], [2.5]), torch.float32, [[1], [2.5]]),
        ([1, 2j], torch.complex64, [1, 2j]),
        ([[], []], torch.float32, [[], []]),
        (range(2), torch.int64, [0, 1]),
        ([2**63 - 1], torch.int64, [2**63 - 1]),
        (np.float64(0.1), torch.float64, 0.1),
        ([np.ones(1, np.int16)], torch.int16, [[1]]),
        (np.array([1, 2], ">i4"), torch.int32, [1, 2]),
        ([torch.tensor(1), torch.tensor(0.5, dtype=torch.float16)], torch.float16, [1, 0.5]),
    ],
)
def test_the_dtype_is_inferred(data, dtype, values):
    x = torch.tensor(data)
    assert (x.dtype, x.tolist()) == (dtype, values)


def test_a_list_that_holds_itself_is_refused():
    data = []
    data.append(data)
    with pytest.raises(ValueError, match="too many dimensions"):
        torch.tensor(data)


def test_memory_is_shared_with_numpy_unless_it_is_copied_by_tensor():
    array = np.zeros((2, 3))[::-1, 1:]
    shared, also_shared, copied = (
        f(array) for f in (torch.from_numpy, torch.as_tensor, torch.tensor)
    )
    shared[0, 0] = 1
    also_shared.t().numpy()[1, 0] = 2
    assert array.tolist() == shared.tolist() == [[1, 2], [0, 0]]
    assert not copied.any()


def test_read_only_memory_stays_so():
    x = torch.from_numpy(np.frombuffer(bytes(16)))
    for write in (x.zero_, lambda: x.add_(1), lambda: x.data.__setitem__([0], 1)):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert not x.numpy().flags.writeable


def test_a_numpy_function_of_a_tensor_gives_a_tensor():
    root = np.sqrt(torch.tensor([4.0, 9.0]))
    assert (type(root), root.tolist()) == (torch.Tensor, [2, 3])


def test_one_element_is_a_python_number():
    x = torch.tensor([[2.5]])
    assert (x.item(), float(x), int(x), complex(x), bool(x)) == (2.5, 2.5, 2, 2.5, True)
    assert operator.index(torch.tensor(3)) == 3
    assert f"{x[0, 0]:.2f}" == "2.50"


def test_to_copies_only_when_it_must():
    x = torch.tensor([-1.5, 0, 2.5])
    assert x.to(torch.float32) is x.to("cpu") is x.float() is x.type_as(x) is x
    assert x.to(x, copy=True).data_ptr() != x.data_ptr()
    assert (x.long().tolist(), x.bool().tolist()) == ([-1, 0, 2], [True, False, True])


def test_the_class_takes_lengths_or_values():
    assert torch.Tensor(2, 3).shape == torch.Tensor(torch.Size([2, 3])).shape == (2, 3)
    assert torch.Tensor(np.int64(3)).shape == (3,)
    assert (torch.Tensor([2, 3]).dtype, torch.Tensor((2, 3)).tolist()) == (torch.float32, [2, 3])


def test_deep_copies_share_memory_as_their_originals_do():
    x = torch.zeros(2)
    whole, data, part = copy.deepcopy([x, x.data, x[1:]])
    data += 1
    assert (x.tolist(), whole.tolist(), part.tolist()) == ([0, 0], [1, 1], [1])


@pytest.mark.parametrize("count", range(1, 7))
def test_small_complex_tensors_are_aligned_for_other_libraries(count):
    assert torch.ones(count, dtype=torch.complex128).numpy().ctypes.data % 16 == 0


@pytest.mark.parametrize(
    "arrange",
    [
        pytest.param(np.asfortranarray, id="fortran"),
        pytest.param(np.fliplr, id="reversed", marks=pytest.mark.beyond_torch),
        pytest.param(
            lambda a: a.astype(a.dtype.newbyteorder()),
            id="byte_swapped",
            marks=pytest.mark.beyond_torch,
        ),
    ],
)
def test_array_of_any_layout_converts_by_value(arrange):
    array = arrange(np.arange(6.0).reshape(2, 3))
    x = torch.tensor(array, requires_grad=True)
    (x * x).reshape(6).backward(const([1, 2, 3, 4, 5, 6]))
    check(x, array)
    check(x.grad, 2 * array * [[1, 2, 3], [4, 5, 6]])


@pytest.mark.beyond_torch
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_read_only_array_is_never_written():
    array = np.array([1.0, 2.0])
    array.setflags(write=False)
    x = torch.from_numpy(array)
    check(x * 2, [2, 4])
    with pytest.raises(RuntimeError, match="read-only"):
        x.mul_(2)
    assert array.tolist() == [1, 2]


@pytest.mark.beyond_torch
def test_array_on_either_side_of_an_operator_keeps_the_graph():
    x, array = leaf([1, 2]), np.array([3.0, 5.0])
    y = array * x + (array - x) + x * array
    y.sum().backward()
    check(y, [8, 23])
    check(x.grad, [5, 9])


@isolated
def test_shared_array_may_be_reshaped_or_deleted():
    array = np.full(1_000_000, 3.0)
    x = torch.from_numpy(array).requires_grad_()
    loss = (x * x).sum()
    array.resize((1000, 1000))
    # On Python 3.14 an older NumPy miscounts, and frees the memory even under its own views.
    if sys.version_info < (3, 14) or np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        with contextlib.suppress(ValueError):
            array.resize(1)
    del array
    gc.collect()
    reuse = [np.full(1_000_000, -1.0) for _ in range(8)]
    loss.backward()
    assert x.shape == x.grad.shape == (1_000_000,)
    exported = x.grad.numpy()
    del x, loss
    gc.collect()
    reuse += [torch.zeros(1_000_000, dtype=torch.float64) for _ in range(8)]
    assert (exported == 6).all()


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("kind", "largest"), [("u2", 2**16 - 1), ("u4", 2**32 - 1), ("u8", 2**64 - 1)]
)
def test_unsigned_arrays_keep_their_values(make, kind, largest):
    assert make(np.array([[0, largest]], kind)).tolist() == [[0, largest]]


def test_unsigned_arrays_are_shared():
    array = np.ones(2, np.uint16)
    torch.from_numpy(array).add_(1)
    assert array.tolist() == [2, 2]
    assert torch.tensor(np.array([2**63], np.uint64), dtype=torch.float64).item() == 2.0**63


@pytest.mark.parametrize("make", [torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor])
def test_pandas_converts_by_position(make):
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]}, index=[7, 5])
    assert make(frame).tolist() == [[1, 3], [2, 4]]
    assert make([frame.a, frame.b]).tolist() == [[1, 2], [3, 4]]
    assert make(frame.a).add_(1).tolist() == [2, 3]
    assert frame.a.tolist() == [1, 2]
    assert make(pd.Series([[1, 2], np.array([3, 4])])).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(TypeError, match="str"):
        make(frame.assign(b="text"))


@pytest.mark.parametrize("make", [torch.as_tensor, torch.asarray])
def test_a_list_of_results_keeps_its_graph(make):
    def rotation(t):
        return make([[t.cos(), -t.sin()], [0, t.reshape(1) * 2]])

    t = torch.tensor(0.3, dtype=torch.float64, requires_grad=True)
    assert rotation(t).requires_grad
    assert torch.autograd.gradcheck(rotation, t, check_forward_ad=True)
    assert torch.vmap(rotation)(torch.ones(3))[:, 1, 1].tolist() == [2] * 3
    assert make([t, 1], dtype=torch.float32).dtype is torch.float32


@pytest.mark.parametrize("make", [torch.tensor, torch.Tensor, torch.ones(1).new_tensor])
def test_a_copy_warns_that_it_drops_the_graph(make):
    results = list(torch.ones(2, requires_grad=True) * 2)
    with pytest.warns(UserWarning, match="drops its gradient"):
        assert not make(results).requires_grad
    with warnings.catch_warnings(action="error"), torch.no_grad():
        assert make(results).tolist() == [2, 2]


def test_copying_a_tensor_warns():
    with pytest.warns(UserWarning, match="copy construct"):
        torch.tensor(torch.ones(1))


def test_a_nest_that_stands_for_too_much_is_refused():
    with pytest.raises(MemoryError):
        torch.tensor(functools.reduce(lambda inner, _: [inner] * 8, range(15), 1.0))
