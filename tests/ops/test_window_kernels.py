"""The CPU's kernels for pooling, padding, resizing and sampling, against their decompositions."""

import contextlib
import itertools

import numpy as np
import pytest

import cygrad
import cygrad.nn.functional as F
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad._core.registry import ops


def noise(*shape, dtype=cygrad.float64):
    """Values that float16 holds exactly, with many ties."""
    values = np.random.default_rng(len(shape)).integers(-900, 900, shape) / 256
    return cygrad.tensor(values, dtype=dtype, device="cpu")


def resized(*args, **options):
    return lambda x: F.interpolate(x, *args, **options)


def sampled(*options):
    # The shift keeps the points off the kinks.
    return lambda x, grid: F.grid_sample(x, grid / 2 + 2**-10, *options)


def fractional(pool, *options):
    return lambda x: pool(x, *options, _random_samples=noise(*x.shape[:2], x.ndim - 2) % 1)


CASES = {
    "halving pool": (lambda x: F.max_pool2d(x, 2), (9, 8, 41, 77)),
    "padded pool": (lambda x: F.max_pool3d(x, 3, 2, 1, (1, 2, 1), True), (2, 3, 15, 38, 36)),
    "wide pool": (lambda x: F.max_pool1d(x, 301, 1, 150), (2, 2000)),
    "adaptive pool": (lambda x: F.adaptive_max_pool2d(x, (7, 90)), (5, 7, 53, 61)),
    "fractional pool": (fractional(F.fractional_max_pool2d, (2, 3), (31, 17)), (5, 7, 53, 61)),
    "fractional volumes": (fractional(F.fractional_max_pool3d, 2, (3, 1, 4)), (2, 2, 7, 5, 9)),
    "mean pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), (2, 3, 140, 1190)),
    "mean of volumes": (lambda x: F.avg_pool3d(x, 3, (1, 2, 4), 1, True), (2, 1, 30, 70, 51)),
    "mean with gaps": (lambda x: F.avg_pool2d(x, 2, (70, 3000), 0, False, True, 3), (1, 99, 5000)),
    "moving average": (lambda x: F.avg_pool1d(x, 301, 1, 150), (5, 3001)),
    "adaptive mean": (lambda x: F.adaptive_avg_pool2d(x, (90, 7)), (5, 7, 53, 61)),
    "norm pool": (lambda x: F.lp_pool2d(x, 2, 3, 2, True), (5, 7, 54, 61)),
    "fractional norm": (lambda x: F.lp_pool3d(x.abs(), 1.5, 2), (2, 5, 6, 7)),
    "nearest": (resized((77, 2100)), (1, 3, 30, 900)),
    "nearest-exact": (resized(None, 0.37, "nearest-exact"), (2, 1, 20, 60, 70)),
    "linear": (resized(30_011, mode="linear"), (1, 5, 7001)),
    "one dim kept": (resized((50, 9), mode="bilinear", align_corners=True), (3, 5, 11, 9)),
    "trilinear": (resized((35, 19, 71), mode="trilinear"), (1, 2, 13, 44, 25)),
    "bicubic": (resized((150, 700), mode="bicubic"), (1, 2, 41, 1500)),
    **{
        f"antialiased {mode}": (resized((90, 333), mode=mode, antialias=True), (1, 2, 61, 2500))
        for mode in ("bilinear", "bicubic", "lanczos")
    },
    **{
        mode: (lambda x, mode=mode: F.pad(x, (900, 3, -1, 4, 2, 1), mode), (2, 3, 4, 7, 2100))
        for mode in ("reflect", "replicate", "circular")
    },
    **{
        f"{mode} grid, {padding}": (sampled(mode, padding, aligned), (2, 5, 9, 6), (2, 41, 37, 2))
        for aligned, mode in zip(itertools.cycle((True, False)), ("nearest", "bilinear", "bicubic"))
        for padding in ("zeros", "border", "reflection")
    },
    "grid of volumes": (
        sampled("bilinear", "reflection", True),
        (1, 3, 4, 1, 6),
        (1, 9, 20, 21, 3),
    ),
}
each_case = pytest.mark.parametrize("name", CASES)


@contextlib.contextmanager
def decomposed():
    before = prefer_decompositions(True)
    try:
        yield
    finally:
        prefer_decompositions(before)


def results_of(name, dtype=cygrad.float64):
    function, *shapes = CASES[name]
    leaves = [noise(*shape, dtype=dtype).requires_grad_() for shape in shapes]
    output = function(*leaves)
    return [output.detach(), *cygrad.autograd.grad(output, leaves, noise(*output.shape).to(dtype))]


@each_case
def test_a_kernel_equals_its_decomposition(name):
    found = results_of(name)
    with decomposed():
        cygrad.testing.assert_close(found, results_of(name), rtol=1e-10, atol=1e-10)


@each_case
def test_float16_is_rounded_once(name):
    for found, exact in zip(results_of(name, cygrad.float16), results_of(name), strict=True):
        assert found.dtype is cygrad.float16
        slack = 1e-3 if name == "fractional norm" else 1e-5 * exact.abs().max().item()
        cygrad.testing.assert_close(found.double(), exact, rtol=5e-4, atol=slack)


@each_case
def test_threads_change_nothing(name):
    before = cygrad.get_num_threads()
    try:
        cygrad.set_num_threads(1)
        alone = results_of(name, cygrad.float32)
        cygrad.set_num_threads(5)
        cygrad.testing.assert_close(results_of(name, cygrad.float32), alone, rtol=0, atol=0)
    finally:
        cygrad.set_num_threads(before)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_every_small_padding(mode):
    x = cygrad.arange(4.0, device="cpu").view(1, 4).requires_grad_()
    for before, after in itertools.product(range(-5, 6), repeat=2):
        kept = np.arange(4)[max(-before, 0) : max(4 + min(after, 0), 0)]
        limit = {"reflect": 3, "replicate": 9, "circular": len(kept)}[mode]
        if 4 + before + after < 1 or max(before, after) > limit:
            continue
        if mode == "circular":
            expected = np.pad(kept, (max(before, 0), max(after, 0)), "wrap")
        else:
            wide = np.pad(np.arange(4), 9, "reflect" if mode == "reflect" else "edge")
            expected = wide[9 - before : 13 + after]
        for way in (contextlib.nullcontext, decomposed):
            with way():
                found = F.pad(x, (before, after), mode)
                (counts,) = cygrad.autograd.grad(found.sum(), x)
            assert found[0].tolist() == expected.tolist()
            assert counts[0].tolist() == np.bincount(expected, minlength=4).tolist()


@pytest.mark.parametrize("dtype", [cygrad.uint8, cygrad.int64, cygrad.float16], ids=str)
def test_maxima_without_a_gradient_need_no_indices(dtype):
    x = noise(2, 9, 8).abs().mul(30).to(dtype)
    for kernel in (2, 3):
        with Recording() as recording:
            found = F.max_pool2d(x, kernel)
        assert recording.names == ["max_pool_values"]
        assert (
            found.tolist()
            == x.unfold(1, kernel, kernel).unfold(2, kernel, kernel).amax((3, 4)).tolist()
        )


def test_bytes_are_resized_with_rounding_and_clamping():
    x = (noise(1, 2, 9, 11) > 0).to(cygrad.uint8) * 255
    exact = F.interpolate(x.double(), (20, 7), mode="bicubic")
    assert exact.min() < -1
    assert (F.interpolate(x, (20, 7), mode="bicubic") - exact.clamp(0, 255)).abs().max() < 0.501


def test_each_window_of_a_norm_has_its_own_range():
    x = cygrad.tensor([[3e200, 4e200, 3e-200, 4e-200, 0, 0]], dtype=cygrad.float64, device="cpu")
    found = F.lp_pool1d(x.requires_grad_(), 2, 2)
    np.testing.assert_allclose(found.tolist(), [[5e200, 5e-200, 0]])
    found.sum().backward()
    np.testing.assert_allclose(x.grad.tolist(), [[0.6, 0.8, 0.6, 0.8, 0, 0]])


def test_a_window_wholly_in_the_padding_is_refused():
    with pytest.raises(RuntimeError, match="wholly in the padding"):
        F.max_pool1d(noise(1, 1), 2, 1, 1, 2)


MISFITS = {
    "windows past the end": lambda x: ops._max_pool(x, (9,), (2,), (2,), (0,), (1,)),
    "windows before the start": lambda x: ops._max_pool(x, (2,), (2,), (9,), (7,), (1,)),
    "no stride": lambda x: ops._max_pool_values(x, (2,), (2,), (0,), (0,), (1,)),
    "too few settings": lambda x: ops._max_pool(x, (2, 2), (2,), (1,), (0,), (1,)),
    "an index outside": lambda x: ops._max_pool_backward(x, x.long() * 0 + 7, (7,)),
    "too few offsets": lambda x: ops._fractional_max_pool(x, x[0, 0], (2,), (2,)),
    "offsets of NaN": lambda x: ops._fractional_max_pool(x, x[..., :1] * np.nan, (2,), (2,)),
    "means of another length": lambda x: ops._avg_pool(x, 9, 4, 2, 2, 0, True, None, False),
    "means past the end": lambda x: ops._avg_pool(x, 5, 4, 2, 2, 0, True, None, False),
    "norms past the end": lambda x: ops._lp_pool(x, 2, 4, 2, 2),
    "a ratio of NaN": lambda x: ops._resize(x, 5, 9, "linear", False, False, np.nan, 0, 0, False),
    "a wide reflection": lambda x: ops._pad_with_copies(x, (5, 0), "reflect"),
    "a wide wrap": lambda x: ops._pad_with_copies_backward(x, (4, 0), "circular"),
    "a grid of five coordinates": lambda x: ops._grid_sample(x[None], x[None], "", "", True),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_kernel_refuses_arguments_that_do_not_fit(name):
    with pytest.raises((RuntimeError, IndexError, ValueError), match=r"not fit|outside|between"):
        MISFITS[name](noise(2, 3, 5))


def test_a_single_column_is_antialiased_like_a_single_row():
    column = cygrad.arange(4.0).view(1, 1, 4, 1)
    found = F.interpolate(column, (2, 1), mode="bilinear", antialias=True)
    np.testing.assert_allclose(found.flatten().tolist(), [5 / 7, 16 / 7], rtol=1e-6)
