"""A bound that a narrow integer dtype cannot hold gives the true result, or an error."""

import pytest

import cygrad as torch
from cygrad.nn import functional as F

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
