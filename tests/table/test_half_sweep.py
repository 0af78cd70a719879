"""Every entry in 16 bits gives what it gives in more, rounded: values and gradients."""

import numpy as np
import pytest

import cygrad
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from cygrad.testing._samples import random_like
from tests.table.precision import DEVICE

pytestmark = pytest.mark.filterwarnings("ignore")
# What multiplies the inputs, and the incoming gradients.
SCALES = [(1, 1), (1, 2**13), (2**7, 1), (2**7, 2**-10), (2**14, 1), (2**-13, 1), (2**-20, 2**-10)]
# Squares of these leave float32, which never happens to a float16.
BFLOAT_SCALES = [(1, 1), (2**7, 1), (2**-13, 2**-10), (2**70, 1), (2**-80, 1)]
EXCUSED = {
    "rms_norm": "Its default eps depends on the dtype.",
    **dict.fromkeys(
        ("_log_softmax_backward", "_cdist", "_recurrence", "_eig", "_eigvals"),
        "The entry that calls it widens or refuses both.",
    ),
}


def outcomes(sample, inputs, weights, saved_result=None):
    leaves = [each.detach().requires_grad_() for each in inputs]
    results = sample(*leaves)
    if saved_result is not None:
        results[0].data.copy_(saved_result.detach())
    pairs = [(r, w.to(r.dtype)) for r, w in zip(results, weights, strict=True) if r.requires_grad]
    if not pairs:
        return results, ()
    outputs, seeds = zip(*pairs, strict=True)
    return results, cygrad.autograd.grad(outputs, leaves, seeds, materialize_grads=True)


def error_in_steps(found, expected, limits):
    """In units of the last place of the largest value, or None if the dtype cannot hold that."""
    found, expected = (each.detach().cpu().double().numpy() for each in (found, expected))
    largest = np.abs(expected).max(initial=0)
    if not largest < limits.max:
        return None
    error = np.abs(found - expected).max(initial=0) / (max(largest, limits.tiny) * limits.eps)
    return np.inf if np.isnan(error) else error


def errors_of(found, expected, limits):
    return [error_in_steps(*pair, limits) for pair in zip(found, expected, strict=True)]


def exceed(errors, bound):
    return any(error and error > bound for error in errors)


def is_derived_from_result(entry, result):
    """A formula that is written with `result` is given the rounded one, as for `sigmoid`."""
    return entry.is_pointwise and "_saved_result" in dir(result.grad_fn)


def faults_of(entry, dtype):
    # bfloat16 reaches values so small that float32, which it is computed in, loses them too.
    limits, is_bfloat = cygrad.finfo(dtype), dtype is cygrad.bfloat16
    precise, scales = (cygrad.float32, BFLOAT_SCALES) if is_bfloat else (cygrad.float64, SCALES)
    pairs = zip(samples_of(entry, dtype, DEVICE), samples_of(entry, precise), strict=True)
    for sample, reference in pairs:
        for fixed, exact in zip(sample.makers.unbatched, reference.makers.unbatched, strict=True):
            exact.copy_(fixed)
        for scale, weight in scales:
            inputs = [(each * scale) for each in sample.inputs]
            if not (inputs and all(each.numel() and each.isfinite().all() for each in inputs)):
                continue
            exact = [each.to("cpu", precise) for each in inputs]
            try:
                shapes = [each.detach().real.to(dtype) for each in reference(*exact)]
            except (RuntimeError, ValueError):  # The scale has left the domain.
                continue
            weights = [each * weight for each in random_like(shapes)]
            values, grads = outcomes(reference, exact, weights)
            try:
                found = outcomes(sample, inputs, [each.to(DEVICE) for each in weights])
            except (RuntimeError, NotImplementedError) as error:
                if "float16" in str(error):
                    break
                raise
            errors = errors_of(found[0], values, limits)
            if exceed(errors, 2):
                yield f"values of {sample} at {scale}: {errors}"
            elif None not in errors:
                errors = errors_of(found[1], grads, limits)
                if exceed(errors, 4) and is_derived_from_result(entry, found[0][0]):
                    grads = outcomes(reference, exact, weights, found[0][0])[1]
                    errors = errors_of(found[1], grads, limits)
                if exceed(errors, 4):
                    yield f"gradients of {sample} at {scale}, {weight}: {errors}"


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(entry, id=entry.full_name)
        for entry in built_in_entries()
        if "float" in entry.kinds and entry.calls != [] and not entry.random
        if entry.name not in EXCUSED
    ],
)
@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.bfloat16], ids=str)
def test_halves_are_rounded_once(entry, dtype):
    assert list(faults_of(entry, dtype)) == []


@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.bfloat16], ids=str)
@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(entry, id=entry.full_name)
        for entry in built_in_entries()
        if entry.name in ("norm", "var", "std_mean", "layer_norm", "batch_norm", "logsumexp")
    ],
)
def test_the_decompositions_of_a_gpu_keep_squares_in_range(entry, dtype):
    before = prefer_decompositions(True)
    try:
        assert list(faults_of(entry, dtype)) == []
    finally:
        prefer_decompositions(before)
