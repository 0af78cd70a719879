"""Tensors print as PyTorch's do."""

import math

import pytest

import cygrad as torch

LIBRARY = str(torch.float32).partition(".")[0]


@pytest.fixture(autouse=True)
def default_options():
    yield
    torch.set_printoptions(profile="default")


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (3, "3"),
        (1.5, "1.5000"),
        ([], "[]"),
        ([True, False], "[ True, False]"),
        ([1, -200], "[   1, -200]"),
        ([0.0, 10.0, -3.0], "[ 0., 10., -3.]"),
        ([0.5, -12.25], "[  0.5000, -12.2500]"),
        ([1.0, 2000.0], "[1.0000e+00, 2.0000e+03]"),
        ([1e-5, 0.0], "[1.0000e-05, 0.0000e+00]"),
        ([1e9], "[1.0000e+09]"),
        ([math.nan, -math.inf, 0.5], "[   nan,   -inf, 0.5000]"),
        ([math.inf, 1.0], "[inf, 1.]"),
        ([1 + 2j, -10 - 0.5j], "[  1.+2.0000j, -10.-0.5000j]"),
        ([[1, 2], [3, 4]], "[[1, 2],\n        [3, 4]]"),
        ([[[1], [2]], [[3], [4]]], "[[[1],\n         [2]],\n\n        [[3],\n         [4]]]"),
    ],
)
def test_values(values, text):
    tensor = torch.tensor(values)
    assert repr(tensor) == str(tensor) == f"tensor({text})"


def test_suffixes():
    x = torch.ones(1, dtype=torch.float64, requires_grad=True)
    assert repr(x) == f"tensor([1.], dtype={LIBRARY}.float64, requires_grad=True)"
    assert repr(x * x) == f"tensor([1.], dtype={LIBRARY}.float64, grad_fn=<MulBackward0>)"
    assert repr(torch.ones((), dtype=torch.int32)) == f"tensor(1, dtype={LIBRARY}.int32)"
    assert repr(torch.ones(0, 2).long()) == f"tensor([], size=(0, 2), dtype={LIBRARY}.int64)"


def test_default_dtype_is_implied():
    torch.set_default_dtype(torch.float64)
    try:
        assert repr(torch.tensor([1j])) == "tensor([0.+1.j])"
        assert repr(torch.ones(1).float()) == f"tensor([1.], dtype={LIBRARY}.float32)"
    finally:
        torch.set_default_dtype(torch.float32)


def test_rows_and_suffixes_wrap():
    torch.set_printoptions(linewidth=30)
    assert repr(torch.arange(8.0).requires_grad_()).splitlines() == [
        "tensor([0., 1., 2., 3., 4.,",
        "        5., 6., 7.],",
        "       requires_grad=True)",
    ]


def test_large_tensor_shows_its_edges():
    assert repr(torch.arange(1001)) == "tensor([   0,    1,    2,  ...,  998,  999, 1000])"
    torch.set_printoptions(edgeitems=1)
    assert repr(torch.ones(1).expand(10**6, 10**6)).splitlines() == [
        "tensor([[1.,  ..., 1.],",
        "        ...,",
        "        [1.,  ..., 1.]])",
    ]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"precision": 1}, "[0.5, 1.0, 1.5]"),
        ({"profile": "short"}, "[0.50, 1.00, 1.50]"),
        ({"precision": 1, "sci_mode": True}, "[5.0e-01, 1.0e+00, 1.5e+00]"),
        ({"threshold": 2, "edgeitems": 1}, "[0.5000,  ..., 1.5000]"),
        ({"threshold": 2, "edgeitems": 0}, "[...], size=(3,)"),
    ],
)
def test_options(options, text):
    torch.set_printoptions(**options)
    assert repr(torch.tensor([0.5, 1.0, 1.5])) == f"tensor({text})"


def test_full_profile_hides_nothing():
    torch.set_printoptions(profile="full")
    assert repr(torch.arange(2000)).count(",") == 1999


@pytest.mark.beyond_torch
@pytest.mark.parametrize("options", [{"precision": -1}, {"profile": "tall"}, {"linewidth": "80"}])
def test_bad_options_change_nothing(options):
    with pytest.raises((TypeError, ValueError)):
        torch.set_printoptions(sci_mode=True, **options)
    assert repr(torch.tensor(0.5)) == "tensor(0.5000)"


def test_subclass_prints_its_name():
    class Tagged(torch.Tensor):
        pass

    assert repr(torch.ones(2, 1).as_subclass(Tagged)) == "Tagged([[1.],\n        [1.]])"


def test_view_with_invalid_history_still_prints():
    base = torch.ones(2, requires_grad=True).clone()
    first, _ = base.unbind()
    base.mul_(2)
    assert repr(first) == "tensor(2., grad_fn=<Invalid>)"


def test_conjugate_prints_its_values():
    assert repr(torch.tensor([1 + 2j]).conj()) == "tensor([1.-2.j])"
