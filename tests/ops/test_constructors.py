"""Typed constructors, the limits of dtypes, and tensors over borrowed memory."""

import array

import numpy as np
import pytest

import cygrad


def test_limits():
    half = cygrad.finfo(cygrad.float16)
    assert (half.bits, half.eps, half.max, half.tiny) == (16, 2**-10, 65504, 2**-14)
    assert cygrad.finfo(cygrad.complex64) == cygrad.finfo() != half
    assert (cygrad.iinfo(cygrad.int8).min, cygrad.iinfo(cygrad.uint8).max) == (-128, 255)
    with pytest.raises(TypeError, match="iinfo"):
        cygrad.finfo(cygrad.int32)
    with pytest.raises(TypeError, match="integer"):
        cygrad.iinfo(cygrad.bool)


def test_result_type():
    small = cygrad.ones(2, dtype=cygrad.int8)
    assert cygrad.result_type(small, cygrad.tensor(1)) is cygrad.int8
    assert cygrad.result_type(small, cygrad.tensor([1])) is cygrad.int64
    assert cygrad.result_type(small, 1.0) is cygrad.float32
    assert cygrad.result_type(True, 1j) is cygrad.complex64


def test_typed_constructors_take_lengths_or_data():
    assert cygrad.LongTensor(2, 3).shape == cygrad.ByteTensor(cygrad.Size([2, 3])).shape == (2, 3)
    assert cygrad.FloatTensor(np.int64(3)).shape == (3,)
    assert cygrad.FloatTensor().shape == (0,)
    made = cygrad.DoubleTensor([2, 3])
    assert (made.dtype, made.tolist()) == (cygrad.float64, [2, 3])
    assert made.new([1]).dtype is cygrad.float64
    assert isinstance(made, cygrad.DoubleTensor)
    assert not isinstance(made, (cygrad.FloatTensor, cygrad.cuda.DoubleTensor))
    with pytest.raises(TypeError, match="DoubleTensor"):
        cygrad.FloatTensor(made)


def test_type_names_and_converts():
    x = cygrad.ones(2, requires_grad=True)
    assert x.type() == cygrad.typename(x) == "torch.FloatTensor"
    assert x.type(x.type()) is x
    for kind in (cygrad.float64, cygrad.DoubleTensor, "torch.DoubleTensor"):
        assert x.type(kind).dtype is cygrad.float64
        assert x.type(kind).requires_grad
    with pytest.raises(ValueError, match="invalid type"):
        x.type("float")


def test_asarray_shares_unless_told_to_copy():
    values = np.zeros(2)
    shared, copied = cygrad.asarray(values), cygrad.asarray(values, copy=True)
    values[0] = 1
    assert (shared.tolist(), copied.tolist()) == ([1, 0], [0, 0])
    for source in (values, [1.0]):
        with pytest.raises(ValueError, match="share"):
            cygrad.asarray(source, dtype=cygrad.float32, copy=False)


def test_frombuffer_holds_its_buffer():
    buffer = array.array("i", [1, 2, 3])
    view = cygrad.frombuffer(buffer, dtype=cygrad.int32, offset=4).neg_()
    assert buffer.tolist() == [1, -2, -3]
    with pytest.raises(BufferError):
        buffer.append(4)
    assert view.tolist() == [-2, -3]


def test_dlpack_goes_both_ways():
    x = cygrad.zeros(2, 3)
    returned = cygrad.from_dlpack(np.from_dlpack(x.T))
    x[0, 2] = 1  # Older versions of NumPy make what they import read-only.
    assert returned.tolist() == [[0, 0], [0, 0], [1, 0]]
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x.requires_grad_())


def test_rare_factories():
    assert cygrad.empty_permuted((2, 3, 4), (2, 0, 1)).stride() == (3, 1, 6)
    assert cygrad.tensor(1).new_empty_strided((2,), (3,)).dtype is cygrad.int64
    assert cygrad.scalar_tensor(1).dtype is cygrad.float32
