"""Python functions as operators, each with a gradient of its own."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core import trees
from cygrad._core.dispatch import torch_function
from cygrad.autograd import Function
from cygrad.autograd.graph import increment_version

__all__ = [
    "CustomOpDef", "custom_op", "register_autograd", "register_fake", "register_kernel",
    "register_vmap",
]  # fmt: skip
__dir__ = __all__.copy

_Function = Callable[..., Any]
_Devices = str | Sequence[str] | None
_UNTAKEN = object()
_defined: dict[str, "CustomOpDef"] = {}


def custom_op(
    name: str,
    fn: _Function | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: _Devices = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make a function the operator `namespace::name`. Without one, a decorator.

    Nothing is recorded inside it. `mutates_args` names the arguments that it writes to, or is
    "unknown" for all. `schema` and `tags` describe it to a tracer, and cygrad has none.
    """
    if fn is None:
        return functools.partial(
            custom_op, name, mutates_args=mutates_args, device_types=device_types
        )
    if len(name.split("::")) != 2:
        raise ValueError(f"an operator's name has the form namespace::name, but got {name!r}")
    made = _defined[name] = CustomOpDef(name, fn, mutates_args)
    made.register_kernel(device_types, fn)
    return made


class CustomOpDef:
    """What `custom_op` gives. It is called like the function."""

    def __init__(self, name: str, fn: _Function, mutates_args: str | Iterable[str]) -> None:
        functools.update_wrapper(self, fn)
        self._qualname, self._signature = name, inspect.signature(fn)
        names = self._signature.parameters
        self._mutated = list(names if mutates_args == "unknown" else mutates_args)
        if unknown := [each for each in self._mutated if each not in names]:
            raise ValueError(f"mutates_args has {unknown}, which are no parameters of {name}")
        self._kernels: dict[str | None, _Function] = {}
        self._disabled: set[str] = set()
        self._backward: _Function | None = None
        self._setup_context: _Function | None = None
        self._vmap: _Function | None = None
        self.default = self._opoverload = self

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._qualname})>"

    def register_kernel(self, device_types: _Devices, fn: _Function | None = None, /) -> Any:
        """Use `fn` on these kinds of device, or with None on all others. Also a decorator."""
        if fn is None:
            return functools.partial(self.register_kernel, device_types)
        is_one = device_types is None or isinstance(device_types, str)
        kinds: Any = [device_types] if is_one else device_types
        self._kernels |= dict.fromkeys(kinds, fn)
        return fn

    @contextlib.contextmanager
    def set_kernel_enabled(self, device_type: str, enabled: bool = True) -> Iterator[None]:
        """Within this block, use or pass over the kernel of one kind of device."""
        before = self._disabled
        self._disabled = before - {device_type} if enabled else before | {device_type}
        try:
            yield
        finally:
            self._disabled = before

    def register_fake(self, fn: _Function, /) -> _Function:
        """Use `fn` for tensors on `meta`, which have shapes and no values."""
        self._kernels["meta"] = fn
        return fn

    def register_autograd(
        self, backward: _Function, /, *, setup_context: _Function | None = None
    ) -> None:
        """Set `backward(ctx, *grads)`, and `setup_context(ctx, inputs, output)` to save for it."""
        if self._mutated:
            raise RuntimeError(f"{self._qualname} writes to its arguments, so it has no gradient")
        self._backward, self._setup_context = backward, setup_context

    def register_vmap(self, func: _Function | None = None) -> Any:
        """Replace the loop by `func(info, in_dims, *args)`, which gives results and their dims."""
        if func is None:
            return self.register_vmap
        self._vmap = func
        return func

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        leaves = trees.leaves(bound.args)
        if (taken := torch_function.offer(self, args, kwargs, _UNTAKEN)) is not _UNTAKEN:
            return taken
        if trees.tensors_in(bound.kwargs):
            raise TypeError(f"{self._qualname} cannot take tensors as keyword-only arguments")
        written = trees.tensors_in([bound.arguments[name] for name in self._mutated])
        if written and any(map(_is_recorded, trees.tensors_in(bound.args))):
            raise RuntimeError(f"{self._qualname} writes to its arguments, so it has no gradient")
        call = _Call(self, bound.args, bound.kwargs)
        results = _Run.apply(call, *leaves)
        increment_version(written)
        return trees.rebuild(call.output, results)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors = trees.tensors_in(args)
        kinds = {each.device.type for each in tensors} - {"cpu"}
        kind = kinds.pop() if kinds else "cpu"
        kernel = None if kind in self._disabled else self._kernels.get(kind)
        if kernel is None and (kind == "meta" or None not in self._kernels):
            raise NotImplementedError(f"{self._qualname} has no kernel for {kind}")
        output = (kernel or self._kernels[None])(*args, **kwargs)
        given = {each._storage_id() for each in tensors}
        if any(each._storage_id() in given for each in trees.tensors_in(output)):
            raise RuntimeError(f"{self._qualname} returned an input or a view of one; clone() it")
        return output


def _is_recorded(tensor: Tensor) -> bool:
    return tensor.requires_grad and cygrad.is_grad_enabled()


def _hollow(tree: Any) -> Any:
    """Its nesting alone, which keeps no tensor alive."""
    return trees.rebuild(tree, [None] * len(trees.leaves(tree)))


class _Call:
    """How the flat arguments and results of `_Run` are nested."""

    def __init__(self, op: CustomOpDef, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op, self.args, self.kwargs = op, _hollow(args), kwargs
        self.output: Any = None

    def flattened(self, output: Any) -> tuple[Any, ...]:
        self.output = _hollow(output)
        return tuple(trees.leaves(output))


class _Run(Function):
    @staticmethod
    def forward(call: _Call, *leaves: Any) -> tuple[Any, ...]:
        return call.flattened(call.op._run(trees.rebuild(call.args, leaves), call.kwargs))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        call = ctx._call = inputs[0]
        if call.op._setup_context is not None:
            extra = {"keyword_only_inputs": call.kwargs} if call.kwargs else {}
            given, made = trees.rebuild(call.args, inputs[1:]), trees.rebuild(call.output, output)
            call.op._setup_context(ctx=_Context(ctx), inputs=given, output=made, **extra)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        call = ctx._call
        if call.op._backward is None:
            raise RuntimeError(f"{call.op._qualname} has no gradient; use register_autograd")
        nested = trees.rebuild(call.output, grads)
        found = call.op._backward(_Context(ctx), *(nested if type(nested) is tuple else (nested,)))
        found = found if type(found) is tuple else (found,)
        if len(found) > len(call.args):
            raise RuntimeError(f"{call.op._qualname} has {len(call.args)} inputs, not {len(found)}")
        found += (None,) * (len(call.args) - len(found))  # Those left at their defaults.
        flat = trees.matching_leaves(found, call.args, True)
        if flat is None:
            raise RuntimeError(f"the gradients of {call.op._qualname} are not nested as its inputs")
        return None, *flat

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], call: _Call, *leaves: Any) -> Any:
        op, dims = call.op, in_dims[1:]
        if op._vmap is not None:
            args = trees.rebuild(call.args, leaves)
            output, out_dims = op._vmap(info, trees.rebuild(call.args, dims), *args, **call.kwargs)
            return call.flattened(output), tuple(
                trees.matching_leaves(out_dims, output, True) or ()
            )
        if op._mutated:
            raise RuntimeError(f"vmap: {op._qualname} writes to its arguments; use register_vmap")
        rows = []
        for row in range(info.batch_size):
            pairs = zip(leaves, dims, strict=True)
            one = [leaf if dim is None else leaf.select(dim, row) for leaf, dim in pairs]
            rows.append(call.flattened(op(*trees.rebuild(call.args, one), **call.kwargs)))
        results = tuple(cygrad.stack(column) for column in zip(*rows, strict=True))
        return results, (0,) * len(results)


class _Context:
    """The node's context, with `needs_input_grad` nested as the operator's arguments are."""

    def __init__(self, ctx: Any) -> None:
        vars(self).update(
            _ctx=ctx, needs_input_grad=trees.rebuild(ctx._call.args, ctx.needs_input_grad[1:])
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._ctx, name, value)


def _find(op: str | CustomOpDef) -> CustomOpDef:
    if isinstance(op, CustomOpDef):
        return op
    if op not in _defined:
        raise RuntimeError(f"operator {op} does not exist; cygrad knows those made by custom_op")
    return _defined[op]


def register_kernel(
    op: str | CustomOpDef, device_types: _Devices, func: _Function | None = None, /
) -> Any:
    """`CustomOpDef.register_kernel`, for an operator or its name."""
    return _find(op).register_kernel(device_types, func)


def register_fake(op: str | CustomOpDef, func: _Function | None = None, /) -> Any:
    """`CustomOpDef.register_fake`, for an operator or its name. Also a decorator."""
    return _find(op).register_fake if func is None else _find(op).register_fake(func)


def register_autograd(
    op: str | CustomOpDef, backward: _Function, /, *, setup_context: _Function | None = None
) -> None:
    """`CustomOpDef.register_autograd`, for an operator or its name."""
    _find(op).register_autograd(backward, setup_context=setup_context)


def register_vmap(op: str | CustomOpDef, func: _Function | None = None, /) -> Any:
    """`CustomOpDef.register_vmap`, for an operator or its name."""
    return _find(op).register_vmap(func)
