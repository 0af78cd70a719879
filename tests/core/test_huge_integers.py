"""Python ints that int64 cannot hold, as operands."""

import pytest

import cygrad as torch

LARGEST = 2**63 - 1


@pytest.mark.parametrize("number", [2**63, 10**30, -(10**30)])
def test_floats_take_them_as_floats(number):
    x = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
    (x * number).sum().backward()
    assert x.grad.tolist() == [float(number)] * 2
    assert torch.full((), number, dtype=torch.float64).item() == float(number)
    assert (torch.tensor([0]) / number).item() == 0


def test_modular_arithmetic_takes_unsigned_numbers():
    x, factor = torch.tensor([3, -7]), 0x9E3779B97F4A7C15
    assert [each % 2**64 for each in (x * factor).tolist()] == [
        3 * factor % 2**64,
        -7 * factor % 2**64,
    ]
    assert (x & (2**64 - 1)).tolist() == [3, -7]
    assert (2**64 - 1 - x).tolist() == [-4, 6]


def test_comparisons_are_exact():
    x = torch.tensor([LARGEST, -LARGEST - 1])
    assert (x < 2**63).all()
    assert (x > -(2**63) - 1).all()
    assert not (x == 2**63).any()


@pytest.mark.parametrize(
    "call", ["x + 2**64", "x * -2**64", "x % 2**63", "x // 2**63", "x.clamp(max=2**63)"]
)
def test_integers_refuse_what_would_come_out_wrong(call):
    with pytest.raises(OverflowError, match="does not fit int64"):
        eval(call, {"x": torch.tensor([1])})


def test_they_are_not_stored_as_other_integers():
    x = torch.tensor([1])
    with pytest.raises(RuntimeError, match="overflow"):
        x.fill_(2**63)
    with pytest.raises(RuntimeError, match="overflow"):
        x[x > 0] = 2**63
