"""The verdicts are those of PyTorch 2.13."""

from collections import OrderedDict
from math import inf, nan

import numpy as np
import pytest

import cygrad
from cygrad.testing import assert_close

EXACT = {"rtol": 0, "atol": 0}
ANY_DTYPE = {"check_dtype": False}


def cases(torch):
    """Actual, expected, options, and the error or None."""
    t, parameter = torch.tensor, torch.nn.Parameter(torch.ones(1))
    tolerances = {
        torch.float16: 1e-3, torch.float32: 1.3e-6, torch.float64: 1e-7,
        torch.complex64: 1.3e-6, torch.complex128: 1e-7,
    }  # fmt: skip
    for dtype, rtol in tolerances.items():
        atol = 1e-7 if rtol == 1e-7 else 1e-5
        for factor, error in ((0.5, None), (2, AssertionError)):
            yield t(1024 * (1 + factor * rtol), dtype=dtype), t(1024, dtype=dtype), {}, error
            yield t(factor * atol, dtype=dtype), t(0, dtype=dtype), {}, error
    yield from [
        (t([2**62]), t([2**62 + 1]), {}, AssertionError),
        (t([-100]).char(), t([100]).char(), {"rtol": 0, "atol": 60}, AssertionError),
        (t([1]), t([2]), {"rtol": 0.5, "atol": 0}, None),
        (t([2]), t([1]), {"rtol": 0.5, "atol": 0}, AssertionError),
        (t([True]), t([False]), {}, AssertionError),
        (t([inf, -inf]), t([inf, -inf]), {}, None),
        (t(1.0), t(inf), {}, AssertionError),
        (t(nan), t(nan), {}, AssertionError),
        (t([nan, 1]), t([nan, 1]), {"equal_nan": True}, None),
        (t([nan, 1]), t([1, nan]), {"equal_nan": True}, AssertionError),
        (torch.ones(2), torch.ones(1), {}, AssertionError),
        (torch.ones(0, 2), torch.ones(0, 2), {}, None),
        (t(1.0), t(1.0).double(), {}, AssertionError),
        (t(1.0), t(1.000005, dtype=torch.float64), ANY_DTYPE, None),
        (t(1), t(1.0), ANY_DTYPE, None),
        (torch.ones(2, 2).t(), torch.ones(2, 2), {}, None),
        (torch.ones(2, 2).t(), torch.ones(2, 2), {"check_stride": True}, AssertionError),
        (parameter, torch.ones(1), {}, None),
        (parameter, torch.ones(1), {"allow_subclasses": False}, TypeError),
        (np.ones(2), np.ones(2) + 1e-8, {}, None),
        (np.ones(2), np.ones(2) + 1e-6, {}, AssertionError),
        (np.ones(2), np.ones(2, "f4"), {}, AssertionError),
        (np.ones(1), t([1.0]), {}, TypeError),
        (t(1.0), 1.0, {}, TypeError),
        (1.0, 1 + 1e-8, {}, None),
        (1.0, 1 + 1e-8, EXACT, AssertionError),
        (1, 1.0, {}, AssertionError),
        (1, 1.0, ANY_DTYPE, None),
        (True, np.False_, {}, AssertionError),
        (np.float32(1), 1.0, {}, None),
        (1.0, inf, {}, AssertionError),
        (complex(nan, 0), complex(0, nan), {"equal_nan": True}, None),
        (None, None, {}, None),
        (None, t(1), {}, AssertionError),
        ("a", "a", {}, TypeError),
        ([t(1), {"a": 2.0}], (t(1), OrderedDict(a=2.0)), {}, None),
        ([1], [1, 2], {}, AssertionError),
        ({"a": 1}, {"b": 1}, {}, AssertionError),
        ([1, "a"], [2, "a"], {}, TypeError),
        ([1.0], t([1.0]), {}, TypeError),
        (1.0, 1.0, {"rtol": 0}, ValueError),
    ]  # fmt: skip


@pytest.mark.parametrize(("actual", "expected", "options", "error"), list(cases(cygrad)))
def test_verdict(actual, expected, options, error):
    if error is None:
        assert assert_close(actual, expected, **options) is None
    else:
        with pytest.raises(error):
            assert_close(actual, expected, **options)


def test_the_message_says_where_and_how_much():
    actual, expected = ({"w": [cygrad.tensor([[1.0, value]])]} for value in (2.5, 2.0))
    pattern = r"(?s)At \['w'\]\[0\]: 1 of 2 .* absolute difference is 0.5 .*\[0, 1\].* is 0.25"
    with pytest.raises(AssertionError, match=pattern):
        assert_close(actual, expected)
    with pytest.raises(AssertionError, match=r"^mine$"):
        assert_close(actual, expected, msg="mine")
    with pytest.raises(AssertionError, match=r"^step 3: At "):
        assert_close(actual, expected, msg=lambda text: f"step 3: {text}")
