"""Every entry gives for the wider unsigned dtypes what it gives for int64, or refuses them."""

import pytest

import cygrad
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import tensors_in
from tests.table.precision import DEVICE

pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = (cygrad.uint16, cygrad.uint32, cygrad.uint64)


def results_of(sample, dtype, scale):
    varied = [each for each in sample.tensors if each.is_floating_point()]
    values = [((each.abs() * 3).clamp(0, 6) + 1).floor().mul(scale).to(dtype) for each in varied]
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
    for sample in samples_of(entry, cygrad.float64, DEVICE):
        for dtype in DTYPES:
            # The largest values have the bit that a signed dtype takes for the sign.
            for scale in (1, 2 ** (8 * min(dtype.itemsize, 4) - 3)):
                try:
                    expected = results_of(sample, cygrad.int64, scale)
                    narrow = results_of(sample, cygrad.uint8, 1)
                except (RuntimeError, TypeError, ValueError, IndexError):
                    continue
                try:
                    found = results_of(sample, dtype, scale)
                except RuntimeError as error:
                    assert "uint64" in str(error), sample
                    continue
                for each, wanted, like in zip(found, expected, narrow, strict=True):
                    if like.dtype is not cygrad.uint8:
                        assert each.dtype is like.dtype, sample
                    cygrad.testing.assert_close(each, wanted.to(each.dtype), equal_nan=True)
