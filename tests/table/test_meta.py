"""Every entry gives on the meta device the shapes and dtypes that it gives on the CPU."""

import pytest

import cygrad
from cygrad._ops.sparse.patterns import Pattern
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import tensors_in

pytestmark = pytest.mark.filterwarnings("ignore")
# Their results, or the shapes of those, depend on values.
NEED_VALUES = {
    "allclose", "equal", "nonzero", "_nonzero", "argwhere", "where.indices", "masked_select",
    "bincount", "_bin_counts", "unique", "unique_consecutive", "tensor_split.tensor",
    "repeat_interleave.counts", "repeat_interleave.positions",
    "index", "index_put", "index_put_",  # With a mask. For the last two, only the gradient does.
}  # fmt: skip


def outline(sample, device):
    """The layouts of the results, and of the gradients."""
    tensors = [*sample.tensors, *sample.makers.unbatched]
    moved = [each.to(device, copy=True) for each in tensors]
    sample.args = tuple(
        x.moved(x.indices.to(device), x.sizes) if isinstance(x, Pattern) else x for x in sample.args
    )
    inputs = set(map(id, sample.inputs))
    leaves = [
        new.requires_grad_() for old, new in zip(tensors, moved, strict=True) if id(old) in inputs
    ]
    with cygrad.device(device):
        results = tensors_in(sample.call(tensors, moved))
    tracked = [each for each in results if each.requires_grad]
    grads = ()
    if tracked:
        seeds = [cygrad.ones_like(each) for each in tracked]
        grads = cygrad.autograd.grad(tracked, leaves, seeds, materialize_grads=True)
    found = (*results, *grads)
    assert all(each.device.type == device for each in found)
    return [(each.shape, each.dtype, each.requires_grad) for each in found]


@pytest.mark.parametrize(
    "entry",
    [pytest.param(each, id=each.full_name) for each in built_in_entries() if each.calls != []],
)
def test_meta_tensors_get_the_same_layouts(entry):
    kind = next(each for each in ("float", "complex", "int", "bool") if each in entry.kinds)
    dtype = {"float": cygrad.float64, "complex": cygrad.cdouble, "int": cygrad.int64}.get(
        kind, cygrad.bool
    )
    refusals, compared = [], 0
    for sample in samples_of(entry, dtype):
        try:
            expected = outline(sample, "cpu")
        except NotImplementedError:  # An entry for integers, whose sample has a float.
            assert kind == "int"
            continue
        compared += 1
        try:
            assert outline(sample, "meta") == expected, sample
        except RuntimeError as error:
            if entry.full_name not in NEED_VALUES or "no data" not in str(error):
                raise
            refusals.append(error)
    assert compared
    assert bool(refusals) == (entry.full_name in NEED_VALUES)
