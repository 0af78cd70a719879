"""Reverse-mode transforms.

Each call differentiates with respect to aliases of its own, so nested calls cannot confuse their
gradients.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.autograd.engine import reaches_a_leaf
from cygrad._core.autograd.history import hidden_edge
from cygrad._core.dispatch.modes import is_grad_enabled, swap_grad_mode, swap_inference_mode
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.arguments import Argnums, partially_applied, refuse_complex, split_aux
from cygrad._core.transforms.custom_functions import running
from cygrad._core.transforms.jacobians import standard_basis
from cygrad._core.transforms.loans import Loans
from cygrad._core.trees import leaves, map_tensors, matching_leaves, rebuild, tensor_leaves
from cygrad.autograd import grad as run_grad
from cygrad.func._vmap import vmap


def _without_history(tensor: Tensor) -> Tensor:
    """Unlike `detach`, this keeps the tangents of outer transforms."""
    if not tensor.requires_grad:
        return tensor
    recording = swap_grad_mode(False)
    try:
        return ops._same_memory(tensor)
    finally:
        swap_grad_mode(recording)


class _Recording:
    """One call of a function, ready to be differentiated any number of times."""

    def __init__(
        self, func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool, transform: str
    ) -> None:
        self.primals = primals
        arguments = leaves(primals)
        for each in arguments:
            if not isinstance(each, Tensor):
                raise ValueError(f"{transform}: cannot differentiate for {type(each).__name__}")
        inference = swap_inference_mode(False)
        self.recording = is_grad_enabled()
        # An argument with no history gets a leaf behind its alias, which counts only while the
        # function or its backward runs.
        self.own_leaves = []
        try:
            self.inputs = [
                x.clone() if x.is_inference() else ops._same_memory(x) for x in arguments
            ]
            swap_grad_mode(True)
            for position, each in enumerate(self.inputs):
                if not each.requires_grad:
                    self.own_leaves.append(each.requires_grad_())
                    self.inputs[position] = ops._same_memory(each)
            self.edges = [hidden_edge(each) for each in self.inputs]
            self.loans = Loans(arguments, self.inputs)
            with running, self.loans:
                returned = func(*rebuild(primals, self.inputs))
        finally:
            self._set_running(False)
            swap_grad_mode(self.recording)
            swap_inference_mode(inference)
        self.loans.settle(lambda _, alias: self._outside(alias))
        self.tree, self.aux = split_aux(returned, has_aux, transform)
        self.outputs = tensor_leaves(self.tree, f"{transform}: Expected the output of f")
        self.roots = [None if x.is_leaf else hidden_edge(x) for x in self.outputs]
        self.is_nested = self.recording and reaches_a_leaf(self.outputs)

    def _set_running(self, is_running: bool) -> None:
        for each in self.own_leaves:
            each.requires_grad = is_running

    def _outside(self, tensor: Tensor) -> Tensor:
        """A tensor keeps its history only if something outside this call can use it."""
        return tensor if self.recording and reaches_a_leaf([tensor]) else _without_history(tensor)

    def _handed_over(self, tree: Any) -> Any:
        return map_tensors(lambda each: self.loans.hand_over(self._outside(each), each), tree)

    def result(self) -> Any:
        return self._handed_over(self.tree)

    def extra(self) -> Any:
        return self._handed_over(self.aux)

    def pull_back(
        self,
        cotangents: Sequence[Tensor | None],
        retain_graph: bool = True,
        create_graph: bool | None = None,
    ) -> list[Tensor]:
        if create_graph is None:
            create_graph = is_grad_enabled() and (
                self.is_nested
                or any(each is not None and each.requires_grad for each in cotangents)
            )
        pairs = [pair for pair in zip(self.roots, cotangents, strict=True) if pair[0] is not None]
        grads: Sequence[Tensor | None] = [None] * len(self.inputs)
        if pairs:
            roots, seeds = zip(*pairs, strict=True)
            retain_graph = retain_graph or create_graph or self.is_nested
            self._set_running(True)
            try:
                grads = run_grad(
                    roots, self.edges, seeds, retain_graph, create_graph, allow_unused=True
                )
            finally:
                self._set_running(False)
        return [
            ops.zeros_like(x) if g is None else g for g, x in zip(grads, self.inputs, strict=True)
        ]


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from cotangents of that to the gradients of the primals.

    With `has_aux`, `func` returns a pair, whose second part is not differentiated and comes last.
    """
    call = _Recording(func, primals, has_aux, "vjp(f, *primals)")
    for output in call.outputs:
        if not (output.is_floating_point() or output.is_complex()):
            raise RuntimeError(
                f"vjp: outputs of f must be floating-point or complex Tensors, got {output.dtype}"
            )

    def pull_back(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        seeds = matching_leaves(cotangents, call.tree)
        if seeds is None:
            raise RuntimeError("Expected pytree structure of cotangents to be that of the outputs")
        tensor_leaves(seeds, "vjp: Expected the cotangents")
        return rebuild(primals, call.pull_back(seeds, retain_graph, create_graph))

    return (call.result(), pull_back, call.extra()) if has_aux else (call.result(), pull_back)


def grad_and_value(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the gradient of the scalar `func`, and its value or (value, aux)."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        function, primals = partially_applied(func, args, kwargs, argnums)
        call = _Recording(function, primals, has_aux, "grad_and_value(f)(*args)")
        if not isinstance(call.tree, Tensor) or call.tree.ndim:
            found = f"{call.tree.ndim} dims" if isinstance(call.tree, Tensor) else type(call.tree)
            raise RuntimeError(
                "grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor, got "
                f"{found}. vjp and jacrev take other results."
            )
        grads = rebuild(primals, call.pull_back([None], retain_graph=False))
        value = (call.result(), call.extra()) if has_aux else call.result()
        return grads[0] if isinstance(argnums, int) else grads, value

    return differentiated


def grad(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the gradient of the scalar `func` for the arguments at `argnums`.

    With `has_aux`, `func` returns (value, aux), and the new function (gradient, aux).
    """
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        grads, value = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return gradient


def jacrev(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that returns the Jacobian of `func`, by one batched backward pass.

    It is nested as the results are, and inside that as the arguments are. `chunk_size` bounds
    memory by computing that many rows at a time.
    """
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError("jacrev: `chunk_size` should be greater than 0.")

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, primals = partially_applied(func, args, kwargs, argnums)
        call = _Recording(function, primals, has_aux, "jacrev")
        refuse_complex(call.inputs, "jacrev", "inputs")
        refuse_complex(call.outputs, "jacrev", "outputs")
        sizes = [output.numel() for output in call.outputs]
        total = sum(sizes)
        step = chunk_size or total or 1

        def rows(start: int) -> list[Tensor]:
            basis = standard_basis(call.outputs, start, min(start + step, total))
            if chunk_size == 1 and total:  # With no vmap, so that any backward will do.
                return [g[None] for g in call.pull_back([row[0] for row in basis])]
            return vmap(call.pull_back)(basis)

        chunks = [rows(start) for start in range(0, total or 1, step)]
        stacked = (
            chunks[0] if len(chunks) == 1 else [ops.cat(each) for each in zip(*chunks, strict=True)]
        )
        blocks, start = [], 0
        for output, size in zip(call.outputs, sizes, strict=True):
            parts = [
                each[start : start + size].reshape(output.shape + each.shape[1:])
                for each in stacked
            ]
            nested = rebuild(primals, parts)
            blocks.append(nested[0] if isinstance(argnums, int) else nested)
            start += size
        result = rebuild(call.tree, blocks)
        return (result, call.extra()) if has_aux else result

    return jacobian
