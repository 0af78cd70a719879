"""Random programs mean the same on our arrays as on NumPy's, and have the true gradient."""

import numpy as np
import pytest

import cygrad.numpy as cnp
from tests.arrays.programs import program, run


def total(variables):
    weights = np.random.default_rng(1).normal(size=64)
    parts = [np.ravel(each) for each in variables.values()]
    return sum(((each.real + 2 * each.imag) * weights[: each.size]).sum() for each in parts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(300))
def test_a_random_program(seed):
    if seed == 121 and np.__version__ == "2.0.0":
        pytest.skip("this NumPy writes through a mask while it reads an overlapping source")
    x = np.random.default_rng(seed).uniform(-1, 1, 12)
    lines = program(seed, x)
    text, expected = "\n".join(lines), run(lines, x.copy())
    is_single = "f4" in text or "G" in text or "float32" in text
    for requires_grad in (False, True):
        found = run(lines, cnp.array(x, requires_grad=requires_grad))
        for name, theirs in expected.items():
            ours = found[name]
            assert isinstance(ours, cnp.ndarray), text
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"{name} in\n{text}"
            assert isinstance(ours, cnp.scalar) == isinstance(theirs, np.generic), (
                f"{name} in\n{text}"
            )
            tolerance = 1e-4 if is_single else 1e-11
            assert np.allclose(ours.detach(), theirs, tolerance, tolerance), f"{name} in\n{text}"

    def function(x):
        return total(run(lines, x))

    # Differences of float32 are too rough, so the gradient is that of the program in float64.
    lines = [line.replace("f4", "f8").replace("float32", "float64") for line in lines]
    lines = [line.replace("G", "G.astype(float)") for line in lines]
    slopes = [(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    gradient = cnp.grad(function)(x)
    np.testing.assert_allclose(gradient, slopes, 1e-5, 1e-5, err_msg=text)
    if is_single:
        rough = cnp.grad(lambda x: total(run(text.splitlines(), x)))(x)
        np.testing.assert_allclose(rough, gradient, 1e-3, 1e-3, err_msg=text)
    if seed % 5 == 0:
        along, slope = np.cos(np.arange(len(x))), cnp.grad(function)
        bends = (slope(x + 1e-6 * along) - slope(x - 1e-6 * along)) / 2e-6
        np.testing.assert_allclose(
            cnp.hessian(function)(x) @ along, bends, 1e-4, 1e-4, err_msg=text
        )
