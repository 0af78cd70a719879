"""On another device, every entry's results lie in memory as they do on the CPU."""

import os

import pytest

import cygrad
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import tensors_in

DEVICE = os.environ.get("CYGRAD_TEST_DEVICE", "cpu")
pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = {"float": cygrad.float64, "complex": cygrad.cdouble, "int": cygrad.int64}
# The core lays out the results of formulas, whatever the device.
ENTRIES = [each for each in built_in_entries() if each.calls != [] and not each.is_pointwise]


def layouts(sample, order):
    """Strides that no index multiplies are left out."""
    tensors = [x for x in sample.tensors if x.ndim > 1 and x.is_contiguous() and order]
    changed = [x.permute(order(x.ndim)).contiguous() for x in tensors]
    changed = [x.movedim(tuple(range(x.ndim)), order(x.ndim)) for x in changed]
    return [
        [(size, step) for size, step in zip(x.shape, x.stride(), strict=True) if size > 1]
        for x in tensors_in(sample.call(tensors, changed))
        if x.layout is cygrad.strided and x.numel()
    ]


ORDERS = [None, lambda n: (*range(n - 2), n - 1, n - 2), lambda n: (0, *range(2, n), 1)]


def outcome(sample, order):
    try:
        return layouts(sample, order)
    except RuntimeError as error:  # Some views need their input's layout.
        assert order or isinstance(error, NotImplementedError)
        return type(error)


@pytest.mark.skipif(DEVICE == "cpu", reason="CYGRAD_TEST_DEVICE names no other device")
@pytest.mark.parametrize("entry", ENTRIES, ids=[each.full_name for each in ENTRIES])
def test_results_have_the_strides_that_they_have_on_the_cpu(entry):
    dtype = next((dtype for kind, dtype in DTYPES.items() if kind in entry.kinds), cygrad.bool)
    pairs = zip(samples_of(entry, dtype), samples_of(entry, dtype, DEVICE), strict=True)
    for here, there in pairs:
        for number, order in enumerate(ORDERS):
            got, want = outcome(there, order), outcome(here, order)
            assert got == want, (here, number)
