"""Libraries that take any kind of array, and pick their back end by its type."""

from importlib import import_module

import torch
from torch import nn

from tools.libraries._common import Results, noise


def array_api_compat() -> Results:
    sklearn, scipy = import_module("sklearn"), import_module("scipy")
    sklearn.set_config(array_api_dispatch=True)
    x = noise(400, 12) * torch.arange(1, 13)
    y = x[:, 0] - 0.2 * x[:, 5] + noise(400, seed=1)
    xp = import_module("array_api_compat").array_namespace(x)
    scaled = sklearn.preprocessing.StandardScaler().fit_transform(x)
    classifier = sklearn.discriminant_analysis.LinearDiscriminantAnalysis()
    yield "scikit-learn", [
        sklearn.decomposition.PCA(3, svd_solver="full").fit(x).explained_variance_ratio_,
        sklearn.linear_model.Ridge(solver="svd").fit(scaled, y).predict(scaled),
        classifier.fit(scaled, (y > 0).long()).predict_proba(scaled),
    ]  # fmt: skip
    yield "SciPy", [
        xp.abs(scipy.fft.rfft(y)), scipy.special.logsumexp(x, axis=1),
        scipy.stats.ttest_ind(x[:, 0], y).pvalue,
    ]  # fmt: skip


def autoray() -> Results:
    do = import_module("autoray").do
    for x in (noise(5, 4).requires_grad_(), nn.Parameter(noise(5, 4))):
        q, r = do("linalg.qr", do("concatenate", [x, do("ones", (1, 4), like=x)], axis=0))
        loss = do("sum", do("linalg.svd", do("tanh", q) @ r)[1])
        yield type(x).__name__, [loss, *torch.autograd.grad(loss, x)]


def opt_einsum() -> Results:
    factors = [nn.Parameter(noise(6, 6, 6, seed=seed)) for seed in range(4)]
    result = import_module("opt_einsum").contract("abi,bcj,cdk,dal->ijkl", *factors)
    yield "ring", [result, *torch.autograd.grad(result.square().mean(), factors)]
