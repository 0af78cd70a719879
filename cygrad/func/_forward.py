"""Forward-mode transforms."""

import functools
from collections.abc import Callable
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.arguments import (
    Argnums,
    partially_applied,
    refuse_complex,
)
from cygrad._core.transforms.jacobians import column_blocks, standard_basis
from cygrad._core.trees import leaves, map_tensors, matching_leaves, rebuild, tensor_leaves
from cygrad.autograd._jvp import run_jvp
from cygrad.func._reverse import jacrev, vjp
from cygrad.func._vmap import vmap


def jvp(
    func: Callable[..., Any],
    primals: tuple[Any, ...],
    tangents: tuple[Any, ...],
    *,
    strict: bool = False,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative in the direction of `tangents`.

    A result that does not depend on the primals has a tangent of zero, or with `strict` is an
    error. With `has_aux`, `func` returns a pair, whose second part is not differentiated and
    comes last.
    """
    return run_jvp(func, primals, tangents, strict, has_aux)


def jacfwd(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    randomness: str = "error",
) -> Callable[..., Any]:
    """A function that returns the Jacobian of `func`, by one batched forward pass.

    It is laid out as by `jacrev`, and is the cheaper one for fewer inputs than results.
    """

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, primals = partially_applied(func, args, kwargs, argnums)
        inputs = tensor_leaves(primals, "jacfwd: Expected the arguments")
        refuse_complex(inputs, "jacfwd", "inputs")

        def column(directions: list[Tensor]) -> Any:
            return jvp(function, primals, rebuild(primals, directions), has_aux=has_aux)[1:]

        tree, *aux = vmap(column, randomness=randomness)(standard_basis(inputs))
        refuse_complex(leaves(tree), "jacfwd", "outputs")

        def blocks(columns: Tensor) -> Any:
            nested = rebuild(primals, column_blocks(columns, inputs))
            return nested[0] if isinstance(argnums, int) else nested

        result = map_tensors(blocks, tree)
        return (result, map_tensors(lambda each: each[0], aux[0])) if has_aux else result

    return jacobian


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that returns the second derivatives of `func`, by forward over reverse mode."""
    return jacfwd(jacrev(func, argnums), argnums)


def linearize(func: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[..., Any]]:
    """`func(*primals)`, and its derivative there as a function of tangents.

    `func` runs once. The derivative is the adjoint of its recorded backward pass.
    """
    results, pull_back = vjp(func, *primals)
    _, push_forward = vjp(pull_back, map_tensors(ops.zeros_like, results))

    def derivative(*tangents: Any) -> Any:
        directions = matching_leaves(tangents, primals)
        if directions is None:
            raise RuntimeError("Expected the tangents to have the same structure as the primals")
        for primal, tangent in zip(leaves(primals), directions, strict=True):
            for quality in ("shape", "dtype", "device"):
                if getattr(primal, quality) != getattr(tangent, quality):
                    raise RuntimeError(
                        f"a tangent has {quality} {getattr(tangent, quality)}, but its primal has "
                        f"{getattr(primal, quality)}"
                    )
        return push_forward(tangents)[0]

    return results, derivative
