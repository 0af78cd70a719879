"""`grad` and its kin: plain values in and out, and our arrays in between."""

import functools
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from cygrad._core import trees
from cygrad._core.dispatch import modes
from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._core.transforms.custom_functions import running
from cygrad._numpy.operands import has_derivative
from cygrad.autograd import grad as tensor_grad
from cygrad.numpy._array import as_array, as_result, layout_of, ndarray
from cygrad.numpy._creation import made_leaves
from cygrad.numpy._remedies import FOR_MIXED_NAMESPACES

# Whether a function is being differentiated. A derivative that it takes must then keep a history.
_is_inside: ContextVar[bool] = ContextVar("is_inside", default=False)
# The tracked arguments of the calls under way on all threads, since a pool passes no context on.
_under_way: dict[int, list[Tensor]] = {}
_ROWS_AT_ONCE = 32  # Of a Jacobian. More would be little quicker, and need more memory.

Function = Callable[..., Any]


def _tensor_of(value: Any, role: str) -> Tensor:
    if isinstance(value, (ndarray, Tensor)):
        return value if isinstance(value, Tensor) else layout_of(value)
    plain = np.asarray(value)
    if type(value) is not np.ndarray or plain.dtype.kind != "f":
        if plain.dtype.kind not in "biufc" or np.ma.isMaskedArray(value):
            raise TypeError(f"{role} must hold only numbers and arrays, not {type(value).__name__}")
        plain = plain if plain.dtype.kind in "fc" else plain.astype(float)
    return conversion.tensor(plain, device="cpu")


def _any_tracked(tree: Any) -> bool:
    for each in trees.leaves(tree):
        if isinstance(each, (ndarray, Tensor)) and has_derivative(_tensor_of(each, "")):
            return True
    return False


def _reaches(result: Any, leaves: list[Tensor]) -> bool:
    """Whether the function has used any of the leaves, which it would have closed over."""
    outputs = [layout_of(each) for each in trees.leaves(result) if isinstance(each, ndarray)]
    outputs = [each for each in outputs if each.requires_grad]
    leaves = [each for each in leaves if each.requires_grad]
    if not (outputs and leaves):
        return False
    weights = [ops.ones_like(each) for each in outputs]
    found = tensor_grad(outputs, leaves, weights, True, allow_unused=True)
    return any(each is not None for each in found)


class _Call:
    """One call of the user's function, with the chosen arguments tracked."""

    __slots__ = ("aux", "inputs", "keeps_history", "result", "tree")

    def __init__(self, fun: Function, argnums: Any, args: Any, kwargs: Any, has_aux: bool) -> None:
        if modes.is_inference_mode_enabled():
            raise RuntimeError("nothing can be differentiated inside inference_mode")
        try:
            self.tree = args[argnums] if type(argnums) is int else tuple(args[i] for i in argnums)
        except IndexError:
            raise TypeError(f"argnums is {argnums}, but {len(args)} arguments are given") from None
        self.keeps_history = (
            (_is_inside.get() and modes.is_grad_enabled())
            or bool(running.outside)
            or _any_tracked((args, kwargs) if kwargs else args)
        )
        self.inputs: list[Tensor] = []
        _under_way[id(self)] = self.inputs
        token, was_enabled = _is_inside.set(True), modes.swap_grad_mode(True)
        try:
            self.result = fun(*self._tracked_arguments(list(args), argnums), **kwargs)
        except TypeError as error:
            if "Multiple namespaces" in str(error):
                error.add_note(FOR_MIXED_NAMESPACES)
            raise
        finally:
            modes.swap_grad_mode(was_enabled)
            _is_inside.reset(token)
            del _under_way[id(self)]
        if (made_leaves or _under_way) and was_enabled and not self.keeps_history:
            others = [each for inputs in _under_way.copy().values() for each in inputs]
            self.keeps_history = _reaches(self.result, [*made_leaves.values(), *others])
        if has_aux:
            if not isinstance(self.result, tuple) or len(self.result) != 2:
                raise TypeError("with has_aux, the function must return a pair")
            self.result, aux = self.result
            self.aux = trees.rebuild(aux, [
                self.given_back(layout_of(each)) if isinstance(each, ndarray) else each
                for each in trees.leaves(aux)
            ])  # fmt: skip

    def _tracked_arguments(self, args: list[Any], argnums: Any) -> list[Any]:
        tracked = trees.rebuild(self.tree, list(map(self._tracked, trees.leaves(self.tree))))
        if type(argnums) is int:
            args[argnums] = tracked
            return args
        if len({place % len(args) for place in argnums}) < len(argnums):
            raise ValueError(f"argnums names an argument twice: {argnums}")
        for place, each in zip(argnums, tracked, strict=True):
            args[place] = each
        return args

    def _tracked(self, value: Any) -> ndarray:
        tensor = _tensor_of(value, "an argument to differentiate by")
        if isinstance(value, (ndarray, Tensor)):
            # A node of its own, apart from other uses of the same array.
            is_inexact = tensor.is_floating_point() or tensor.is_complex()
            tensor = tensor if self.keeps_history else tensor.detach()
            tensor = tensor.clone() if is_inexact else tensor.double()
        self.inputs.append(tensor if tensor.requires_grad else tensor.requires_grad_())
        is_array = type(value) is ndarray or isinstance(value, np.ndarray)
        return as_array(tensor) if is_array else as_result(tensor)

    def given_back(self, values: Tensor) -> Any:
        if self.keeps_history:
            # Under `no_grad` an alias drops the history, and keeps the tangents.
            return as_result(values if modes.is_grad_enabled() else ops._same_memory(values))
        if values.is_cuda or values._is_batched():
            return as_result(values.detach())
        return expose(values).copy() if values.ndim else expose(values)[()]

    def gradients(self, output: Tensor, weights: Any = None) -> Any:
        """One for each input, or None where there is none. `weights` has rows, and so do they."""
        if not output.requires_grad or not self.inputs:
            return [None] * len(self.inputs)
        history, has_rows = self.keeps_history, weights is not None
        retain = history or has_rows
        return tensor_grad(output, self.inputs, weights, retain, history, True, True, has_rows)

    def like_inputs(self, tensors: Any) -> Any:
        return trees.rebuild(self.tree, list(map(self.given_back, tensors)))


def _checked(fun: Function, argnums: Any) -> Any:
    if not callable(fun):
        raise TypeError(f"expected a function, but got {type(fun).__name__}")
    places = tuple(argnums) if isinstance(argnums, (tuple, list)) else (argnums,)
    if not places or not all(type(each) is int for each in places):
        raise TypeError(f"argnums must be an integer or a tuple of them, not {argnums!r}")
    return argnums if type(argnums) is int else places


def _real_output(value: Any) -> Tensor:
    output = _tensor_of(value, "the function's result")
    if output.is_complex():
        raise TypeError("the function's result must be real; return its real and imag parts")
    return output


def _value_and_grad(call: _Call) -> tuple[Tensor, Any]:
    if isinstance(call.result, (tuple, list, dict)):
        raise TypeError("the function must return one number; use jacobian, or has_aux=True")
    output = _real_output(call.result)
    if output.numel() != 1:
        raise TypeError(
            f"the function must return one number, not the shape {tuple(output.shape)}; sum its "
            "result, or use jacobian"
        )
    pairs = zip(call.gradients(output), call.inputs, strict=True)
    return output, call.like_inputs([ops.zeros_like(x) if g is None else g for g, x in pairs])


def value_and_grad(
    fun: Function, argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Function:
    """A function that gives the result of `fun` and its gradient, as `minimize(jac=True)` wants.

    The gradient is nested as the argument is, or is a tuple if `argnums` is one. With `has_aux`,
    `fun` returns a number and anything else, and the first result is that pair.
    """
    argnums = _checked(fun, argnums)

    @functools.wraps(fun, updated=())
    def with_gradient(*args: Any, **kwargs: Any) -> Any:
        call = _Call(fun, argnums, args, kwargs, has_aux)
        output, gradient = _value_and_grad(call)
        value = call.given_back(output)
        return (value, call.aux) if has_aux else value, gradient

    return with_gradient


def grad(fun: Function, argnums: int | Sequence[int] = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `fun`, which returns one real number.

    It takes and returns plain NumPy values, unless they depend on a tracked array. With `has_aux`,
    `fun` returns a number and anything else, which follows the gradient.
    """
    argnums = _checked(fun, argnums)

    @functools.wraps(fun, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        call = _Call(fun, argnums, args, kwargs, has_aux)
        found = _value_and_grad(call)[1]
        return (found, call.aux) if has_aux else found

    return gradient


def _blocks(call: _Call, output: Tensor) -> list[Tensor]:
    """The derivative of one output in each input, with the output's axes first."""
    count = math.prod(output.shape)
    rows: list[list[Tensor]] = [[each.new_zeros((0, *each.shape))] for each in call.inputs]
    for start in range(0, count, _ROWS_AT_ONCE):
        chosen = ops.arange(start, min(start + _ROWS_AT_ONCE, count), device=output.device)
        basis = chosen.unsqueeze(1) == ops.arange(count, device=output.device)
        weights = basis.to(output.dtype).reshape((len(chosen), *output.shape))
        found = call.gradients(output, weights)
        for parts, part, x in zip(rows, found, call.inputs, strict=True):
            parts.append(x.new_zeros((len(chosen), *x.shape)) if part is None else part)
    pairs = zip(rows, call.inputs, strict=True)
    return [ops.cat(parts).reshape((*output.shape, *x.shape)) for parts, x in pairs]


def jacobian(fun: Function, argnums: int | Sequence[int] = 0) -> Function:
    """A function that gives the derivative of each element of the result of `fun`.

    The result's axes come first. For a nested result, each leaf holds a nest like the argument.
    """
    argnums = _checked(fun, argnums)

    @functools.wraps(fun, updated=())
    def derivative(*args: Any, **kwargs: Any) -> Any:
        call = _Call(fun, argnums, args, kwargs, False)
        outputs = map(_real_output, trees.leaves(call.result))
        return trees.rebuild(call.result, [call.like_inputs(_blocks(call, x)) for x in outputs])

    return derivative


def hessian(fun: Function, argnums: int | Sequence[int] = 0) -> Function:
    """A function that gives the second derivatives of `fun`: the Jacobian of its gradient."""
    return jacobian(grad(fun, argnums), argnums)
