"""Running a function and its backward pass on the GPU, beside the CPU in float64."""

from contextlib import contextmanager

import numpy as np

import cygrad as torch
from cygrad._backends.cuda import layers
from cygrad._compile.record import Recording

NARROW_AND_SINGLE = (torch.float16, torch.bfloat16, torch.float32)


def normal(*shape, dtype=torch.float32, seed=0):
    rng = np.random.default_rng([seed, *shape])
    values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.is_complex else 0)
    return torch.tensor(values).to(dtype)


def widest(tensor):
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def assert_close(got, want, slack=None):
    """Within a few roundings of the largest finite value."""
    assert got.shape == want.shape
    if not (got.is_floating_point() or got.is_complex()):
        return np.testing.assert_array_equal(got.cpu().numpy(), want.numpy())
    found, expected = (widest(each.detach().cpu()).numpy() for each in (got, want))
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    slack = slack or (4 if got.dtype.itemsize == 2 else 16)
    tolerance = slack * torch.finfo(got.dtype).eps * size
    return np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def assert_like_cpu(function, *inputs, uses, slack=None, frozen=()):
    """Compare results and gradients. The GPU must have launched each primitive that it `uses`."""

    def run(convert, dtypes=None):
        moved = [convert(each.detach()) for each in inputs]
        leaves = [
            each.requires_grad_()
            for i, each in enumerate(moved)
            if (each.is_floating_point() or each.is_complex()) and i not in frozen
        ]
        results = function(*moved)
        results = list(results) if isinstance(results, tuple) else [results]
        pairs = zip(results, dtypes or [each.dtype for each in results], strict=False)
        seeded = [
            (each, normal(*each.shape, dtype=dtype, seed=9).to(each))
            for each, dtype in pairs
            if each.requires_grad
        ]
        if seeded:
            outputs, grads = zip(*seeded, strict=True)
            results += torch.autograd.grad(outputs, leaves, grads)
        return results

    with Recording() as recording:
        found = run(lambda each: each.cuda())
    assert set(uses.split()) <= set(recording.names), recording.names
    expected = run(
        lambda each: widest(each) if each.is_floating_point() or each.is_complex() else each,
        [each.dtype for each in found],
    )
    for got, want in zip(found, expected, strict=True):
        assert_close(got, want, slack)


@contextmanager
def blocks_of(nbytes):
    """So that small problems are cut up as large ones are."""
    before = layers.set_block_bytes(nbytes)
    try:
        yield
    finally:
        layers.set_block_bytes(before)
