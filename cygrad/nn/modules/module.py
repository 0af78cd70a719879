"""The base class of layers and models."""

import inspect
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Self

import cygrad
from cygrad import Tensor
from cygrad._core.autograd.hooks import Hook, Hooks, RemovableHandle
from cygrad.nn._dispatch import call_module, global_hooks
from cygrad.nn._frozen import masks_of, set_masks
from cygrad.nn.modules._hooks import call_with_hooks, register
from cygrad.nn.modules._state import Stateful
from cygrad.nn.parameter import is_lazy

__all__ = [
    "Module", "register_module_forward_hook", "register_module_forward_pre_hook",
    "register_module_full_backward_hook", "register_module_full_backward_pre_hook",
]  # fmt: skip

_HOOKS = (
    *global_hooks,
    "_state_dict_pre_hooks",
    "_state_dict_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


def _no_forward(self: "Module", *args: Any, **kwargs: Any) -> Any:
    """Compute the module's result. Subclasses define it, and users call the module instead."""
    raise NotImplementedError(
        f'Module [{type(self).__name__}] is missing the required "forward" function'
    )


def _cast_floats(module: "Module", dtype: cygrad.dtype) -> Any:
    return module._apply(lambda each: each.to(dtype) if each.is_floating_point() else each)


class _CallSignature:
    """`inspect` cannot read the signature of a compiled `__call__` by itself."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None or type(instance).__call__ is not Module.__call__:
            return None
        return inspect.signature(instance._call_impl)


def _hooks_with(hooks: str, option: str) -> Any:
    """PyTorch keeps the numbers of the hooks that have an option in a dict of their own."""

    def numbers(module: "Module") -> dict[int, bool]:
        return {key: True for key, each in vars(module)[hooks].items() if getattr(each, option, 0)}

    return _Derived(numbers)


class _Derived:
    """A property that an instance's own attribute may hide."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self.compute(instance)


def _has_full_backward_hooks(module: "Module") -> bool | None:
    kinds = (not getattr(each, "on_last_node", False) for each in module._backward_hooks.values())
    return next(kinds, None)


class Module(Stateful):
    """A function with state. Define `forward`, and assign parameters and submodules to `self`."""

    training: bool
    call_super_init: bool = False
    forward: Callable[..., Any] = _no_forward
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    _call_with_hooks = call_with_hooks
    _forward_pre_hooks_with_kwargs = _hooks_with("_forward_pre_hooks", "with_kwargs")
    _forward_hooks_with_kwargs = _hooks_with("_forward_hooks", "with_kwargs")
    _forward_hooks_always_called = _hooks_with("_forward_hooks", "always_call")
    _is_full_backward_hook = _Derived(_has_full_backward_hooks)
    _compiled_call_impl = None
    __signature__ = _CallSignature()
    # The attributes that `extra_repr` lists, with spaces between. "name=" prints the name too.
    _repr_fields = ""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        vars(self).update(
            {name: OrderedDict() for name in _HOOKS},
            training=True,
            _parameters={},
            _buffers={},
            _modules={},
            _non_persistent_buffers_set=set(),
        )
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls._call_impl is not Module._call_impl and cls.__call__ is Module.__call__:
            cls.__call__ = cls._wrapped_call_impl  # type: ignore[assignment, method-assign]

    def _call_impl(self, *args: Any, **kwargs: Any) -> Any:
        return call_module(self, args, kwargs)

    def _wrapped_call_impl(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_impl(*args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # The way of the oldest protocols cannot rebuild a class that has a compiled base.
        return super().__reduce_ex__(max(protocol, 2))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def train(self, mode: bool = True) -> Self:
        """Set `training` on this module and all below it."""
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`: dropout stops, and batch norms use their running statistics."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients, or zero them. One that has history is replaced, and stays whole."""
        for parameter in self.parameters():
            grad = parameter.grad
            if set_to_none or grad is None:
                parameter.grad = None
            elif grad.requires_grad:
                parameter.grad = cygrad.zeros_like(grad)
            else:
                grad.zero_()

    def apply(self, fn: Callable[["Module"], Any]) -> Self:
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. Parameters keep their identity, so optimisers still hold them."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        with cygrad.no_grad():
            for parameter in self._parameters.values():
                if parameter is not None:
                    _convert_in_place(parameter, fn)
        for name, buffer in self._buffers.items():
            if is_lazy(buffer):
                _convert_in_place(buffer, fn)
            elif buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    def to(
        self,
        *args: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Move to a device, or cast the floating-point tensors, in place; as `Tensor.to`."""
        # What an empty tensor of integers becomes shows what the arguments ask for.
        probe = cygrad.empty(0, dtype=cygrad.uint8, device="cpu")
        probe = probe.to(*args, device=device, dtype=dtype, non_blocking=non_blocking)
        given = [each for each in (*args, device, dtype) if not isinstance(each, bool | None)]
        casts = any(isinstance(each, cygrad.dtype | type | Tensor) for each in given)
        moves = any(not isinstance(each, cygrad.dtype | type) for each in given)
        if casts and not _is_inexact(probe):
            raise TypeError(
                f"nn.Module.to only accepts floating point or complex dtypes, not {probe.dtype}"
            )
        rank = {cygrad.channels_last: 4, cygrad.channels_last_3d: 5}.get(memory_format)
        return self._apply(
            lambda tensor: tensor.to(
                device=probe.device if moves else None,
                dtype=probe.dtype if casts and _is_inexact(tensor) else None,
                memory_format=memory_format if rank in (None, tensor.ndim) else None,
            )
        )

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Move to a device without copying the values."""
        return self._apply(lambda tensor: cygrad.empty_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        """Move to the host."""
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Any = None) -> Self:
        """Move to a GPU."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def half(self) -> Self:
        """Cast the floating-point tensors to float16."""
        return _cast_floats(self, cygrad.float16)

    def float(self) -> Self:
        """Cast the floating-point tensors to float32."""
        return _cast_floats(self, cygrad.float32)

    def double(self) -> Self:
        """Cast the floating-point tensors to float64."""
        return _cast_floats(self, cygrad.float64)

    def bfloat16(self) -> Self:
        """Cast the floating-point tensors to bfloat16."""
        return _cast_floats(self, cygrad.bfloat16)

    def share_memory(self) -> Self:
        """`Tensor.share_memory_` for every parameter and buffer."""
        from cygrad._core.tensor.special_memory import share  # noqa: PLC0415

        tensors = [*self.parameters(), *self.buffers()]
        if any(map(is_lazy, tensors)):
            raise RuntimeError("cannot share the memory of a lazy module; call it once first")
        share(tensors + [each.grad for each in self.parameters() if each.grad is not None])
        return self

    def compile(
        self,
        *,
        fullgraph: bool = False,
        dynamic: bool | None = None,
        backend: str | Callable[..., Any] = "inductor",
        mode: str | None = None,
        options: dict[str, Any] | None = None,
        disable: bool = False,
    ) -> None:
        """From now on, call this module as `cygrad.compile` would."""
        vars(self)["_compiled_call"] = cygrad.compile(
            call_module,
            fullgraph=fullgraph,
            dynamic=dynamic,
            backend=backend,
            mode=mode,
            options=options,
            disable=disable,
        )

    def _called_through(self, book: Any) -> "Module":
        from cygrad.nn.modules._compiled import compiled_module  # noqa: PLC0415

        return compiled_module(self, book)

    def type(self, dst_type: Any) -> Self:
        """Cast every tensor, integers too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs])` before `forward`. It may return new ones."""
        return register(self._forward_pre_hooks, hook, prepend, with_kwargs=with_kwargs)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs], output)` after `forward`. It may return an output.

        With `always_call` it also runs when `forward` raises.
        """
        return register(
            self._forward_hooks, hook, prepend, with_kwargs=with_kwargs, always_call=always_call
        )

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` before the module's backward. It may return another."""
        return register(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)`, which may return another `grad_input`."""
        return register(self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older backward hook, which sees the gradients of the module's last node only."""
        return register(self._backward_hooks, hook, on_last_node=True)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What `repr` shows between the brackets, before the submodules."""
        return self._format_fields(self._repr_fields)

    def _format_fields(self, fields: str) -> str:
        return ", ".join(
            f"{name}{getattr(self, name[:-1])}" if name[-1] == "=" else str(getattr(self, name))
            for name in fields.split()
        )

    def _describe_children(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra, children = self.extra_repr().splitlines(), self._describe_children()
        if not children and len(extra) <= 1:
            return f"{self._get_name()}({''.join(extra)})"
        body = "\n".join(extra + children).replace("\n", "\n  ")
        return f"{self._get_name()}(\n  {body}\n)"


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _convert_in_place(leaf: Any, fn: Callable[[Tensor], Tensor]) -> None:
    converted, grad = fn(leaf), leaf.grad
    if converted is leaf:
        return
    converted_grad = None if grad is None else fn(grad)
    leaf.data = converted
    if grad is not None:
        leaf.grad = converted_grad
    if masks := masks_of(leaf):
        set_masks(leaf, masks)


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Add a forward pre-hook to every module."""
    return register(global_hooks["_forward_pre_hooks"], hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Add a forward hook to every module."""
    hooks = global_hooks["_forward_hooks"]
    return register(hooks, hook, with_kwargs=with_kwargs, always_call=always_call)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """Add a backward pre-hook to every module."""
    return register(global_hooks["_backward_pre_hooks"], hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """Add a backward hook to every module."""
    return register(global_hooks["_backward_hooks"], hook)
