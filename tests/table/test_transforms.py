"""Every entry's tangent and batching."""

import pytest

import cygrad
from cygrad._core.registry import ops
from cygrad.func import jvp, vjp, vmap
from tests.table.samples import (
    TABLE,
    assert_close,
    each_entry,
    inexact_dtypes,
    is_inexact,
    random_like,
    samples_of,
    tensors_in,
)
from tests.table.test_gradients import differentiable_part, has_gradients

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")
STEP = 1e-6
BATCH = 2
# The operators that `vmap` runs once for each element of the batch.
LOOPED = {"histc", "_even_edges", "_drawn_on_host"}


def assert_tangent_is_right(function, sample):
    inputs = tuple(sample.inputs)
    directions = random_like(inputs, 7)
    ahead, behind = (
        function(*[x + step * v for x, v in zip(inputs, directions, strict=True)])
        for step in (STEP, -STEP)
    )
    expected = [(a - b) / (2 * STEP) for a, b in zip(ahead, behind, strict=True)]
    values, tangents = jvp(function, inputs, directions)
    assert_close(values, function(*inputs), sample)
    assert_close(tangents, expected, sample, 2e-5)


def pulled_back(function):
    def gradient(*inputs):
        results, pull = vjp(function, *inputs)
        # Weights that vary, so that a linear operator is tested too.
        weights = zip(random_like(results), results, strict=True)
        return pull(tuple(weight * (1 + result) for weight, result in weights))

    return gradient


@each_entry(has_gradients)
def test_tangent_and_forward_over_reverse_match_finite_differences(entry):
    for dtype in inexact_dtypes(entry):
        for sample in samples_of(entry, dtype):
            if function := differentiable_part(sample):
                assert_tangent_is_right(function, sample)
                assert_tangent_is_right(pulled_back(function), sample)


def variation(tensor):
    """Other values that keep a sample's structure, such as symmetry or a range of indices."""
    if is_inexact(tensor):
        return tensor * 0.9375
    return tensor.flip(0) if tensor.ndim and tensor.shape[0] > 2 else tensor


def batching_plans(tensors):
    """Every tensor at the front, then at the back, then one at a time in the middle."""
    yield [0] * len(tensors)
    yield [each.ndim for each in tensors]
    for chosen, tensor in enumerate(tensors):
        yield [tensor.ndim // 2 if i == chosen else None for i in range(len(tensors))]


def assert_vmap_matches_a_loop(function, tensors, sample):
    for dims in dict.fromkeys(map(tuple, batching_plans(tensors))):
        if "dense(" in sample.text and any(dims):
            continue
        second = [t if dim is None else variation(t) for t, dim in zip(tensors, dims, strict=True)]
        batched = [
            first if dim is None else cygrad.stack([first, other], dim)
            for first, other, dim in zip(tensors, second, dims, strict=True)
        ]
        looped = zip(function(*tensors), function(*second), strict=True)
        expected = [cygrad.stack(pair) for pair in looped]
        assert_close(vmap(function, dims, randomness="same")(*batched), expected, (sample, dims))


def rule_of(entry):
    return (
        getattr(ops, entry.name)
        ._overloads[TABLE.overloads[entry.name].index(entry)]
        .declaration.batch
    )


@each_entry(lambda entry: inexact_dtypes(entry) and entry.signature.returns != "object")
def test_vmap_matches_a_loop(entry):
    for sample in samples_of(entry, inexact_dtypes(entry)[0]):

        def function(*tensors, sample=sample):
            return tuple(tensors_in(sample.call(sample.tensors, tensors)))

        if not sample.tensors or not function(*sample.tensors):
            continue
        if rule_of(entry) == "never":
            with pytest.raises(RuntimeError, match="vmap"):
                vmap(function)(*[each[None] for each in sample.tensors])
            continue
        assert_vmap_matches_a_loop(function, sample.tensors, sample)
        if has_gradients(entry) and (part := differentiable_part(sample)):
            assert_vmap_matches_a_loop(pulled_back(part), sample.inputs, sample)


def test_the_operators_that_vmap_loops_over_are_the_listed_ones():
    assert {entry.name for entry in TABLE.entries if rule_of(entry) == "loop"} == LOOPED
