"""The dtype of a result, and what may be written into which tensor."""

import itertools

import numpy as np
import pytest

import cygrad as torch

NAMES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"
DTYPES = [getattr(torch, name) for name in NAMES.split()]


def ones(name, *shape):
    return torch.ones(shape, dtype=getattr(torch, name))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("bool", "uint8", "uint8"),
        ("uint8", "int8", "int16"),
        ("int32", "int64", "int64"),
        ("int64", "float16", "float16"),
        ("float16", "float32", "float32"),
        ("float32", "complex64", "complex64"),
        ("float64", "complex64", "complex128"),
    ],
)
@pytest.mark.parametrize("shape", [(), (2,)])
def test_tensors_of_one_rank(first, second, expected, shape):
    left, right = ones(first, *shape), ones(second, *shape)
    assert (left + right).dtype is (right * left).dtype is getattr(torch, expected)


def test_operators_and_joins_agree_with_promote_types():
    for first, second in itertools.product(DTYPES, repeat=2):
        left, right = torch.ones(1, dtype=first), torch.ones(1, dtype=second)
        for result in (left * right, torch.cat([left, right]), torch.stack([left, right])):
            assert result.dtype is torch.promote_types(second, first)
            assert result.flatten().tolist() == [1] * result.numel()


@pytest.mark.parametrize(
    ("sized", "weak", "expected"),
    [
        ("int8", 1, "int8"),
        ("bool", 1, "int64"),
        ("bool", True, "bool"),
        ("int64", 1.0, "float32"),
        ("float16", 1.0, "float16"),
        ("float32", np.float64(1), "float32"),
        ("float64", 1j, "complex128"),
        ("int32", 1j, "complex64"),
        ("int8", ones("int64"), "int8"),
        ("float32", ones("float64"), "float32"),
        ("int64", ones("float64"), "float64"),
        ("float32", ones("complex128"), "complex64"),
    ],
)
def test_numbers_and_0d_tensors_count_only_by_their_kind(sized, weak, expected):
    assert (ones(sized, 2) * weak).dtype is (weak * ones(sized, 2)).dtype
    assert (ones(sized, 2) * weak).dtype is getattr(torch, expected)


def test_integers_become_floats_or_int64_where_the_result_needs_it():
    x = torch.tensor([100, 100], dtype=torch.int8)
    assert (x / x).dtype is x.sin().dtype is torch.float32
    assert (x // x).dtype is torch.int8
    assert (x.sum().item(), x.prod().item()) == (200, 10_000)


def test_a_write_may_narrow_but_not_change_the_kind():
    assert ones("float32", 2).add_(ones("float64", 2)).dtype is torch.float32
    whole = ones("int64", 2)
    with pytest.raises(RuntimeError, match="can't be cast"):
        whole *= 2.5
    assert whole.tolist() == [1, 1]


def test_a_gradient_has_the_dtype_of_its_leaf():
    x = ones("float16", 2).requires_grad_()
    (x * torch.tensor([2 + 3j, 4j], dtype=torch.complex128)).imag.sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (torch.float16, [3, 4])
