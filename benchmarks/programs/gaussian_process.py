"""Tune a Gaussian process on 200 diabetes patients by its marginal likelihood."""

import math
from collections.abc import Callable
from typing import Any

from sklearn.datasets import load_diabetes

KIND = "small"
DTYPE = "float64"

N = 200


def build(torch: Any) -> Callable[[], float]:
    features, target = load_diabetes(return_X_y=True)
    x, y = torch.tensor(features[:N]), torch.tensor(target[:N])
    x = (x - x.mean(0, keepdim=True)) / x.std(0, keepdim=True)
    y = ((y - y.mean()) / y.std())[:, None]
    log_lengths = torch.full((x.shape[1],), 0.5, dtype=x.dtype, requires_grad=True)
    log_signal = torch.zeros((), dtype=x.dtype, requires_grad=True)
    log_noise = torch.tensor(-1.0, dtype=x.dtype, requires_grad=True)

    def step() -> float:
        z = x / log_lengths.exp()
        norms = (z**2).sum(-1)
        distances = norms[:, None] + norms[None, :] - 2 * z @ z.T
        kernel = log_signal.exp() * torch.exp(-0.5 * distances)
        noise = log_noise.exp() * torch.eye(N, dtype=x.dtype, device=x.device)
        factor = torch.linalg.cholesky(kernel + noise)
        fit = y.t() @ torch.cholesky_solve(y, factor)
        log_det = 2 * factor.diagonal().log().sum()
        loss = 0.5 * (fit.squeeze() + log_det + N * math.log(2 * math.pi)) / N
        loss.backward()
        for p in (log_lengths, log_signal, log_noise):
            p.data.add_(p.grad, alpha=-0.5)
            p.grad = None
        return float(loss.item())

    return step
