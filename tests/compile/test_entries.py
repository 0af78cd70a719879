"""Every entry of the table gives the same bits followed as eagerly, to the second order."""

import functools
import warnings
from collections import Counter

import pytest

import cygrad
from cygrad._core.dispatch.binding import Function
from cygrad.testing._checking import naming
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import Sample, is_inexact, random_like, substitute, tensors_in
from tests.compile.random_programs import values_of
from tests.table.test_replay import READING, samples

ENTRIES = [entry for entry in built_in_entries() if entry.calls != []]
# A call is recorded when it comes up again, then its tape, and then the tape of its gradient.
WARM_UP = 5
# What becomes of each float among the arguments in the later calls, valid or not.
OTHER_NUMBERS = (lambda k: k * 0.75, lambda k: -k, lambda k: int(k > 1), lambda k: k * 1e300)
# Complex formulas that take a lazy conjugate run eagerly, for these causes.
MIRRORED, BORROWED = "a tensor is a conj() view", "it makes a tensor over other memory"
CONJUGATES = {MIRRORED, BORROWED, "too few followed calls come between eager ones to pay"}
COMPLEX_INSIDE = "_eig _eigvals linalg_eigvals fft_hfft fft_hfft2 fft_hfftn"
# By cause, the entries of which some sample or some gradient runs eagerly.
NOT_FOLLOWED = {
    "it reads a tensor's values": " ".join(READING) + " polygamma polygamma.method _polygamma",
    "its result is not a tensor": "equal",
    "it changes a tensor's shape, memory or flags in place": (  # Only their in-place forms.
        "as_strided squeeze t transpose unsqueeze"
    ),
    "an argument is not a tensor, a number or a list of them": (
        "_sparse_times_dense _sampled_product"
    ),
    "it raises an error": "addmm",  # In place, its first sample would have to broadcast.
    MIRRORED: COMPLEX_INSIDE,
    BORROWED: COMPLEX_INSIDE + " _untied unsafe_chunk unsafe_split unsafe_split_with_sizes",
}


@functools.cache
def function_for(entry, in_place):
    return Function(entry.name, (entry.operator,), in_place)


def padded(tensor):
    """The same values, with enough history for a tape."""
    return tensor.neg().neg().neg().neg() if tensor.requires_grad else tensor


def gradients(results, leaves, **options):
    results = [each for each in results if is_inexact(each) and each.requires_grad]
    if not results:
        return ()
    weights = cygrad.compiler.disable(random_like)(results)
    found = cygrad.autograd.grad(list(map(padded, results)), leaves, weights, **options)
    return [each for each in found if each is not None]


def three_orders(function, args, kwargs, leaves, seen):
    results = tensors_in(function(*args, **kwargs))
    seen += results
    seen += gradients(results, leaves, allow_unused=True, retain_graph=True)
    first = gradients(results, leaves, allow_unused=True, create_graph=True)
    seen += first
    seen += gradients(first, leaves, allow_unused=True)


@cygrad.compiler.disable
def outcome(run, sample, values, in_place, change):
    """All that one call shows, with the tensors of `values` and other numbers."""
    entry, seen = sample.entry, []
    new = {id(old): each.detach() for old, each in zip(sample.tensors, values, strict=True)}
    leaves = [new[id(each)].requires_grad_() for each in sample.inputs if entry.is_differentiable]
    for key in new.keys() & sample.makers.constraints.keys():
        new[key] = sample.makers.constraints[key](new[key])
    args, kwargs = substitute((sample.args, sample.kwargs), new)
    args = [change(each) if type(each) is float else each for each in args]
    kwargs = {name: change(each) if type(each) is float else each for name, each in kwargs.items()}
    if in_place or entry.name.endswith("_"):
        args[0] = args[0].clone()
    cygrad.manual_seed(0)
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            run(function_for(entry, in_place), args, kwargs, leaves, seen)
        except (RuntimeError, ValueError, IndexError, TypeError, OverflowError) as error:
            seen.append((type(error), str(error)))
    seen += [*tensors_in((args, kwargs)), *[str(each.message) for each in warned]]
    return [described(each, "empty" not in entry.name) for each in seen]


def described(value, has_values):
    if not isinstance(value, cygrad.Tensor):
        return value
    header = value.dtype, value.shape, value.stride(), value.requires_grad, value._version
    return *header, value._base is None, has_values and values_of(value)


def departures(function):
    return Counter({each[:3]: each.times for each in cygrad.compiler.explain(function).departures})


def causes_of_departures(sample, in_place):
    """Hold compiled equal to eager, and say why a call left the record once it was warm."""
    compiled = cygrad.compile(three_orders)
    other = Sample(sample.entry, sample.text + " ", sample.domain, sample.makers.dtype)

    def compare(values, change):
        call = sample, values.tensors, in_place, change
        assert outcome(compiled, *call) == outcome(three_orders, *call)

    for _ in range(WARM_UP):
        outcome(compiled, sample, sample.tensors, in_place, float)
    before, counts = departures(compiled), cygrad.compiler.explain(compiled)
    compare(sample, float)
    causes = {cause for _, _, cause in departures(compiled) - before}
    after = cygrad.compiler.explain(compiled)
    if not causes:
        assert (after.eager_calls, after.eager_nodes) == (counts.eager_calls, counts.eager_nodes)
        assert after.followed_calls > counts.followed_calls
    if sample.makers.dtype.is_complex:
        causes -= CONJUGATES
    compare(other, float)
    if float in map(type, [*sample.args, *sample.kwargs.values()]):
        for change in OTHER_NUMBERS:
            compare(other, change)
    return causes


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)
def test_followed_equals_eager(entry):
    causes = set()
    for index, sample in enumerate(samples(entry)):
        with naming(sample):
            causes |= causes_of_departures(sample, False)
            if entry.in_place and index == 0:
                causes |= causes_of_departures(sample, True)
    causes.discard("it depends on the default device")  # Only once a test has chosen one.
    listed = {cause for cause, names in NOT_FOLLOWED.items() if entry.full_name in names.split()}
    assert causes == listed
