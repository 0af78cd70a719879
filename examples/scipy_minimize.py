"""Minimise a function written for NumPy, with its exact gradient and Hessian."""

import sys
from typing import Any

import numpy as np
from scipy.optimize import minimize

import cygrad as torch


def rosenbrock(x: Any) -> Any:
    return np.sum(100 * np.square(x[1:] - x[:-1] ** 2) + np.square(1 - x[:-1]))


def main() -> None:
    gradient, hessian = torch.func.grad(rosenbrock), torch.func.hessian(rosenbrock)
    result = minimize(
        rosenbrock,
        np.zeros(8),
        method="trust-exact",
        jac=lambda x: gradient(torch.tensor(x)).numpy(),
        hess=lambda x: hessian(torch.tensor(x)).numpy(),
    )
    print(f"minimum {result.fun:.1e} at {result.x.round(4)} after {result.nit} steps")
    if not np.allclose(result.x, 1, atol=1e-4):
        sys.exit("expected the minimum at all ones")


if __name__ == "__main__":
    main()
