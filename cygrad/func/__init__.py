"""Transforms of functions, which nest in any order."""

from cygrad.func._forward import hessian, jacfwd, jvp, linearize
from cygrad.func._reverse import grad, grad_and_value, jacrev, vjp
from cygrad.func._vmap import vmap

__all__ = [
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "vjp",
    "vmap",
]
