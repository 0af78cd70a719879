"""Every entry gives for the wider unsigned dtypes what it gives for int64, or refuses them."""

import itertools

import pytest

import cygrad
from cygrad.testing import assert_close
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import tensors_in
from tests.table.precision import DEVICE

pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = (cygrad.uint16, cygrad.uint32, cygrad.uint64)


def results_of(sample, dtype, scale):
    varied = [each for each in sample.tensors if each.is_floating_point()]
    values = [(each * 1.5 + 4).clamp(1, 7).floor().mul(scale).to(dtype) for each in varied]
    return tensors_in(sample.call(varied, values))


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(each, id=each.full_name)
        for each in built_in_entries()
        if "int" in each.kinds and each.calls != [] and not each.name.startswith("_")
    ],
)
def test_unsigned_values_are_those_of_int64(entry):
    for sample, dtype, is_large in itertools.product(
        samples_of(entry, cygrad.float64, DEVICE), DTYPES, (False, True)
    ):
        # Large values have the bit that a signed dtype takes for the sign.
        scale = 2 ** (8 * min(dtype.itemsize, 4) - 3) if is_large else 1
        try:
            expected = results_of(sample, cygrad.int64, scale)
            narrow, wide = (
                results_of(sample, each, 32 if is_large else 1)
                for each in (cygrad.uint8, cygrad.int64)
            )
            for each, wanted in zip(narrow, wide, strict=True):
                assert_close(each, wanted.to(each.dtype), equal_nan=True)
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
            continue  # It takes no integers, or a step on the way wraps around in uint8 too.
        try:
            found = results_of(sample, dtype, scale)
        except RuntimeError as error:
            if dtype is cygrad.uint64 and "uint64" in str(error):
                continue
            raise
        for each, wanted, like in zip(found, expected, narrow, strict=True):
            assert like.dtype in (cygrad.uint8, each.dtype), sample
            assert_close(each, wanted.to(each.dtype), equal_nan=True)
