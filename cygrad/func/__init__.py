"""Transforms of functions, which nest in any order."""

from cygrad.func._ensembles import stack_module_state
from cygrad.func._forward import hessian, jacfwd, jvp, linearize
from cygrad.func._implicit import implicit
from cygrad.func._reverse import grad, grad_and_value, jacrev, vjp
from cygrad.func._vmap import vmap
from cygrad.nn.utils.stateless import functional_call

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "implicit",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "stack_module_state",
    "vjp",
    "vmap",
]
