"""Operators that call CuPy give what the CPU gives, even where CuPy and NumPy differ."""

import math

import pytest

import cygrad as torch

pytestmark = pytest.mark.usefixtures("gpu")
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def assert_as_on_cpu(function, x, rtol=0):
    got, want = function(x.cuda()), function(x)
    torch.testing.assert_close(
        got, want, rtol=rtol, atol=0, equal_nan=True, check_device=False, check_stride=True
    )


def awkward(dtype):
    """Both NaNs, both zeros, infinities and denormals, among enough values for a partition."""
    tiny = torch.finfo(dtype).smallest_normal / 8
    rare = [1, math.nan, 3 * tiny, -0.0, -tiny, math.inf, tiny, 0, -math.inf, 2 * tiny]
    x = torch.tensor(rare + [k % 97 - 48.5 for k in range(600)], dtype=torch.float64).to(dtype)
    x[20:22].view(getattr(torch, f"int{8 * dtype.itemsize}")).fill_(-1)  # A negative NaN.
    return x


ORDERED = {
    "sort": lambda x: x.sort(stable=True),
    "descending": lambda x: x.sort(descending=True, stable=True),
    "columns": lambda x: x.view(-1, 2).argsort(dim=0, stable=True).view(-1),
    "median": lambda x: (x.median(), x.nanmedian(), x.kthvalue(300).values),
    "topk": lambda x: (x.topk(5).values, x.topk(5, largest=False).values),
    "mode": lambda x: x[2:10].mode(),
    "unique": lambda x: (x[2:10].unique(), x[2:10].view(-1, 2).unique(dim=0)),
    "searchsorted": lambda x: torch.searchsorted(x.sort().values, x[:24], right=True),
    "isin": lambda x: torch.isin(x[:10], x[6:30]),
    "nonzero": lambda x: x[:10].nonzero(),
}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("case", ORDERED)
def test_nan_is_last_and_denormals_have_their_places(case, dtype):
    assert_as_on_cpu(ORDERED[case], awkward(dtype))


def test_quantiles_see_a_negative_nan():
    x = awkward(torch.float64)[10:]
    assert_as_on_cpu(lambda x: (x.quantile(0.5), x.nanquantile(0.25)), x, 1e-15)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nextafter_takes_one_step(dtype):
    assert_as_on_cpu(lambda x: x[:, None].nextafter(x), awkward(dtype)[:12])


ON_DENORMALS = {
    "cumsum": lambda x: x.view(2, 4).cumsum(0).view(-1),
    "complex cumsum": lambda x: (x * 1j).cumsum(0),
    "cumprod": lambda x: (x * 2.0**60).cumprod(0),
    "frexp": lambda x: x.frexp(),
    "ldexp": lambda x: x.ldexp(torch.arange(8, device=x.device)),
    "polynomial": lambda x: torch.special.hermite_polynomial_h(x, 1),
    "rfft": lambda x: torch.fft.rfft(x, norm="forward")[::4],
    "irfft": lambda x: torch.fft.irfft(x[:3] * 4 + 0j),
}


@pytest.mark.parametrize("case", ON_DENORMALS)
def test_denormals_are_kept(case):
    assert_as_on_cpu(ON_DENORMALS[case], torch.arange(1.0, 9) * 2.0**-132)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", ["rfft", "fft", "ihfft", "rfftn"])
def test_a_signal_may_start_at_an_odd_offset(name, dtype):
    x, transform = torch.arange(9, dtype=dtype).cos(), getattr(torch.fft, name)
    torch.testing.assert_close(transform(x.cuda()[1:]).cpu(), transform(x[1:]))
