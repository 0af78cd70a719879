"""Minimise a function written for NumPy, with its exact gradient and Hessian."""

import sys
from typing import Any

import numpy as np
from scipy.optimize import minimize

from cygrad.numpy import hessian, value_and_grad


def rosenbrock(x: Any) -> Any:
    return np.sum(100 * np.square(x[1:] - x[:-1] ** 2) + np.square(1 - x[:-1]))


def main() -> None:
    result = minimize(
        value_and_grad(rosenbrock),
        np.zeros(8),
        method="trust-exact",
        jac=True,
        hess=hessian(rosenbrock),
    )
    print(f"minimum {result.fun:.1e} at {result.x.round(4)} after {result.nit} steps")
    if not np.allclose(result.x, 1, atol=1e-4):
        sys.exit("expected the minimum at all ones")


if __name__ == "__main__":
    main()
