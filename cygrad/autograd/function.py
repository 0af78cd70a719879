"""Operators with a backward pass that the user writes."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from cygrad._core.autograd import function as compiled
from cygrad._core.autograd.engine import retains_graph
from cygrad._core.autograd.function import FunctionNode, run_function
from cygrad._core.dispatch.modes import batch_levels, is_grad_enabled
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms import custom_functions
from cygrad._core.transforms.levels import levels_in
from cygrad.autograd.grad_mode import no_grad

__all__ = [
    "BackwardCFunction",
    "Function",
    "FunctionCtx",
    "FunctionMeta",
    "InplaceFunction",
    "once_differentiable",
]


class FunctionCtx(FunctionNode):
    """What `forward` tells `backward`. Other values can be stored as attributes."""

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`, which reads them from `saved_tensors`."""
        self.saved_for_forward = tensors

    def mark_dirty(self, *args: Tensor) -> None:
        """Name the inputs that `forward` writes to. It must also return them."""
        for tensor in args:
            if isinstance(tensor, Tensor):
                self._check_dirty(tensor)
        self.dirty_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Name the outputs that have no gradient. `backward` still gets zeros for them."""
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, rather than None, for outputs that were not used."""
        self.materialize_grads = value

    def maybe_clear_saved_tensors(self) -> None:
        """In `backward`, free the saved tensors now, unless the graph is being retained."""
        if not retains_graph():
            self._release()


class BackwardCFunction(FunctionCtx):
    """The base of each custom function's node class."""

    _forward_cls: type["Function"]

    def apply(self, *args: Any) -> Any:
        """Call the function's `backward`, or its other name `vjp`."""
        if self._forward_cls.boxed_grads_call:
            return self._run_backward(list(args))
        return self._run_backward(*args)

    def _collect_tangents(self, args: tuple[Any, ...]) -> Any:
        found = custom_functions.collect_tangents(args)
        return found and (args, found)

    def _push_tangents(
        self, pending: Any, returned: list[Any], outputs: list[Any], dirty: Any, constants: Any
    ) -> None:
        flags = [any(each is constant for constant in constants) for each in returned]
        custom_functions.push_tangents(self, pending, outputs, dirty, flags)


class FunctionMeta(type):
    """Gives each custom function a node class, named after it."""

    def __init__(cls, name: str, bases: tuple[type, ...], attrs: dict[str, Any]) -> None:
        super().__init__(name, bases, attrs)
        members = {"_forward_cls": cls, "__module__": "cygrad.autograd.function"}
        cls._backward_cls = type(name + "Backward", (BackwardCFunction,), members)


compiled.set_plain_metaclass(FunctionMeta)


class Function(metaclass=FunctionMeta):
    """An operator defined by two static methods, and called through `apply`.

    `forward(ctx, *args)` computes the results with nothing recorded. It may instead be
    `forward(*args)` beside `setup_context(ctx, inputs, output)`. `backward(ctx, *grads)` gets a
    gradient for each result, and returns one, or None, for each argument.
    """

    # True if the methods only call operators, so that they batch by themselves.
    generate_vmap_rule = False
    # True to free the saved tensors when `ctx.saved_tensors` is read, which it then is only once.
    clear_saved_tensors_on_access = False
    # True if `backward` takes one list of gradients, which it may empty to free them.
    boxed_grads_call = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        warnings.warn(
            f"{type(self)} should not be instantiated: call `apply` on the class itself.",
            DeprecationWarning,
            stacklevel=2,
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            "Legacy autograd function with non-static forward method is deprecated. Give the "
            "class a static forward method, and call `apply`."
        )

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the results."""
        raise NotImplementedError("You must implement the forward function for custom Function.")

    setup_context = staticmethod(compiled.setup_context)
    backward = vjp = staticmethod(compiled.backward)

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """Turn the tangents of the arguments into those of the results."""
        raise NotImplementedError(
            "You must implement the jvp function for custom autograd.Function to use it with "
            "forward mode AD."
        )

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        """Compute a whole batch, and return the results and the dims of the batch in them."""
        raise NotImplementedError("set generate_vmap_rule, or override vmap, to use vmap")

    @classmethod
    def _has_vmap_rule(cls) -> bool:
        return cls.vmap is not Function.vmap

    apply = classmethod(compiled.apply)

    @classmethod
    def _apply_in_general(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        setup = None if cls.setup_context is Function.setup_context else cls.setup_context
        if kwargs or setup is not None:
            args = _by_position(cls.forward, setup is None, args, kwargs)
        if batch_levels() or levels_in(args):
            return custom_functions.apply_batched(cls, setup, args)
        return run_function(cls._backward_cls(), cls.forward, setup, args)


@functools.lru_cache(256)
def _signature(forward: Callable[..., Any]) -> Any:
    import inspect  # noqa: PLC0415

    return inspect.signature(forward)


def _by_position(
    forward: Callable[..., Any], takes_context: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    """`setup_context` gets the defaults too. Without it, only what was passed is an input."""
    bound = _signature(forward).bind(*[None] * takes_context, *args, **kwargs)
    bound.apply_defaults()
    if refused := [name for name in bound.kwargs if name in kwargs]:
        raise TypeError(f"apply() cannot pass the keyword-only arguments {refused}")
    count = None
    if takes_context:
        count = 1 + max(i for i, name in enumerate(bound.arguments) if name in kwargs)
    positional: tuple[Any, ...] = bound.args[takes_context:count]
    return positional


class _RefuseBackward(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, results: tuple[Any, ...], *causes: Tensor) -> Any:
        # A result may be a tensor that the user keeps, which must not get this history.
        return tuple(each.detach() if isinstance(each, Tensor) else each for each in results)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that records nothing, so that differentiating it raises."""

    @functools.wraps(fn)
    def backward(ctx: Any, *args: Any) -> Any:
        with no_grad():
            results = fn(ctx, *args)
        if not is_grad_enabled():
            return results
        # The gradients depend on the inputs too, even when the incoming ones are constant.
        causes = [each for each in (*args, *ctx._input_stand_ins()) if isinstance(each, Tensor)]
        return _RefuseBackward.apply(results if isinstance(results, tuple) else (results,), *causes)

    return backward


class InplaceFunction(Function):
    """A `Function` whose instances have an `inplace` flag, which old code expects."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace
