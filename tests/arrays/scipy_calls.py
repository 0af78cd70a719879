"""Differentiates calls of SciPy, and prints those that are refused or wrong.

It runs as a program, because SciPy reads SCIPY_ARRAY_API on import.
"""

import numpy as np
import scipy

import cygrad as torch
import cygrad.numpy as cnp
from cygrad.numpy._remedies import WITH_ARRAY_API

# Any other function takes the vector `x` alone.
ARGUMENTS = {
    "fft2 ifft2 rfft2 irfft2": "F(x.reshape(2, 4))",
    "romb": "F(x[:5])",
    "polygamma": "F(1, x)",
    "multigammaln": "F(x + 2, 2)",
    "fftconvolve oaconvolve zmap": "F(x, x[:5] ** 2)",
    "resample": "F(x, 5)",
    "moment pmean": "F(x, 3)",
    "describe": "F(x).variance",
    "pearsonr ttest_ind ttest_rel": "(r := F(x, x[::-1] ** 2)).statistic + r.pvalue",
    "ttest_1samp": "(r := F(x, 0.4)).statistic + r.pvalue",
    "boxcox_llf yeojohnson_llf": "F(0.3, x)",
    "quantile trim_mean": "F(x, 0.3)",
    "Rotation": "(F.from_rotvec(x[:3]) * F.from_quat(x[4:])).inv().apply(x[3:6])",
}
OTHERS = [
    "scipy.special.jv(2.5, x)", "scipy.special.betainc(2, 3, x)", "scipy.special.gammaln(x)",
    "scipy.special.lambertw(x)", "scipy.special.wofz(x)", "scipy.special.zeta(2.5, x)",
    "scipy.special.xlogy(x, x + 1)", "scipy.special.digamma(x)", "scipy.special.ellipk(x)",
    "scipy.special.exp1(x)", "scipy.special.logsumexp(x, b=x)", "scipy.special.expit(x[0])",
]  # fmt: skip
POINT = np.random.default_rng(0).uniform(0.15, 0.85, 8)


def calls():
    forms = {name: form for names, form in ARGUMENTS.items() for name in names.split()}
    for package, names in WITH_ARRAY_API.items():
        for name in names.split():
            yield forms.get(name, "F(x)").replace("F", f"scipy.{package}.{name}")
    yield from OTHERS


def check(call):
    def total(x):
        found = np.ravel(eval(call, {"scipy": scipy, "x": x}))
        return ((found.real + 2 * found.imag) * np.cos(np.arange(found.size))).sum()

    value, gradient = cnp.value_and_grad(total)(POINT)
    slopes = [(total(POINT + h) - total(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(len(POINT))]
    np.testing.assert_allclose(value, total(POINT), 1e-10)
    np.testing.assert_allclose(gradient, slopes, 1e-5, 1e-6)


if __name__ == "__main__":
    for call in calls():
        try:
            check(call)
        except Exception as error:
            print(call, repr(error))
    tensor = torch.tensor(POINT, requires_grad=True)
    scipy.special.gammaln(tensor).sum().backward()
    np.testing.assert_allclose(tensor.grad, scipy.special.digamma(POINT))
    assert isinstance(scipy.special.erf(tensor), torch.Tensor)
    assert isinstance(scipy.special.erf(tensor.detach()), torch.Tensor)
    np.testing.assert_allclose(scipy.stats.skew(tensor).detach(), scipy.stats.skew(POINT))
    try:
        cnp.grad(lambda x: scipy.special.xlogy(POINT, x).sum())(POINT)
    except TypeError as error:
        assert "cygrad.numpy.asarray" in error.__notes__[0]
