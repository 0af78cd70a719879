"""All of an entry's work is launches: replayed on other values, they give what eager code gives."""

from functools import partial

import numpy as np
import pytest

import cygrad
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import Native, prefer_decompositions
from cygrad.testing._checking import agree, naming
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import Sample, is_inexact, random_like, tensors_in

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")
ENTRIES = [entry for entry in built_in_entries() if entry.calls != []]
# These read values: the shape of the result, or the answer itself, depends on them.
READING = {
    "allclose", "equal", "where.indices", "nonzero", "_nonzero", "argwhere", "masked_select",
    "bincount", "_bin_counts", "unique", "unique_consecutive", "tensor_split.tensor",
    "repeat_interleave.counts", "repeat_interleave.positions",
    "index", "index_put", "index_put_",  # With a mask.
}  # fmt: skip
# tests/cuda holds these equal to their decompositions.
ONLY_ON_A_GPU = {"attend_dropping", "attend_dropping_backward"}


def samples(entry):
    dtypes = entry.inexact_dtypes or [cygrad.int64 if "int" in entry.kinds else cygrad.bool]
    for dtype in dtypes:
        for sample in samples_of(entry, dtype):
            if entry.inexact_dtypes or "1.7" not in sample.text:
                yield sample


def both_passes(sample):
    """What gives the results and the gradients, with nothing left to set up."""
    differentiates = sample.entry.is_differentiable

    def forward():
        leaves = sample.leaves() if differentiates else sample.inputs
        return leaves, tensors_in(sample.call(sample.inputs, leaves))

    def tracked(results):
        return [each for each in results if is_inexact(each) and each.requires_grad]

    weights = random_like(tracked(forward()[1]))

    def run():
        leaves, results = forward()
        if not weights:
            return results
        grads = cygrad.autograd.grad(tracked(results), leaves, weights, materialize_grads=True)
        return [*results, *grads]

    return run


def overwrite(sample):
    other = Sample(sample.entry, sample.text + " ", sample.domain, sample.makers.dtype)
    for old, new in zip(sample.tensors, other.tensors, strict=True):
        if 0 not in old.stride():
            old.copy_(new)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)
def test_launches_replay_on_other_values(entry):
    reads = False
    for sample in samples(entry):
        with naming(sample):
            run = both_passes(sample)
            with Recording() as recording:
                recorded = run()
            if recording.reads:
                reads = True
                continue
            overwrite(sample)
            cygrad.manual_seed(0)
            replayed = [each.detach().clone() for each in recording.replay(recorded)]
            for found, wanted in zip(replayed, run(), strict=True):
                if "empty" not in entry.name:
                    np.testing.assert_array_equal(found.numpy(force=True), wanted.numpy(force=True))
    assert reads == (entry.full_name in READING)


@pytest.mark.parametrize(
    "entry",
    [entry for entry in ENTRIES if isinstance(entry.declaration.kernel, Native)],
    ids=lambda entry: entry.full_name,
)
def test_a_primitive_is_launched_and_equals_its_decomposition(entry):
    name, launched = entry.declaration.kernel.name, False
    for sample in samples(entry):
        # With inputs that have history, a composite stands for the primitive.
        for run in (both_passes(sample), partial(sample.call, (), ())):
            with naming(sample):
                with Recording() as native:
                    found = run()
                before = prefer_decompositions(True)
                try:
                    with Recording() as decomposed:
                        wanted = run()
                finally:
                    prefer_decompositions(before)
                launched |= name in native.names
                assert name not in decomposed.names
                agree(found, wanted, "the primitive")
    assert launched != (name in ONLY_ON_A_GPU)
