"""A number that an integer dtype cannot hold gives the true result, or an error."""

import pytest

import cygrad as torch
from cygrad.nn import functional as F

LARGEST = 2**63 - 1

YES = torch.tensor([True])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.clamp(min=300),
        lambda x: x.clamp_(max=-1),
        lambda x: x.clamp_min_(torch.tensor(300)),
        lambda x: x.int().clamp(min=2**40),
        lambda x: torch.maximum(x, torch.tensor(300)),
        lambda x: torch.where(~YES, x, 300),
        lambda x: x.masked_fill_(YES, torch.tensor(300)),
        lambda x: x.fill_(torch.tensor(300)),
        lambda x: F.threshold(x, 250, 300),
        lambda x: F.hardtanh(x.char(), -300, -200),
        lambda x: x % -3,
        lambda x: x // -2,
        lambda x: torch.arange(250, 260, dtype=x.dtype),
        lambda x: torch.linspace(0, 300, 3, dtype=x.dtype),
    ],
)
def test_a_result_that_does_not_fit_is_refused(call):
    x = torch.tensor([200], dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="overflow"):
        call(x)
    assert x.item() == 200


def test_a_result_that_fits_is_true():
    x = torch.tensor([200], dtype=torch.uint8)
    same = x.clamp(-1, 300), x % 300, torch.minimum(x, torch.tensor(300)), x.clone().clamp_(max=999)
    assert [(each.item(), each.dtype) for each in same] == [(200, torch.uint8)] * 4
    assert (x // 300).item() == 0
    assert torch.arange(256, dtype=torch.uint8)[-1] == 255


def test_arithmetic_and_minus_one_wrap_as_in_pytorch():
    x = torch.tensor([200], dtype=torch.uint8)
    assert [(x + 300).item(), (x & -16).item(), x.masked_fill(YES, -1).item()] == [244, 192, 255]


@pytest.mark.parametrize("number", [2**63, 10**30, -(10**30)])
def test_floats_take_huge_integers_as_floats(number):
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


def test_huge_integers_are_not_stored_as_others():
    x = torch.tensor([1])
    with pytest.raises(RuntimeError, match="overflow"):
        x.fill_(2**63)
    with pytest.raises(RuntimeError, match="overflow"):
        x[x > 0] = 2**63
