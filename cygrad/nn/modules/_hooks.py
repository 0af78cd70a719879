"""The slow call of a module: the one that runs forward and backward hooks."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from cygrad import Tensor, is_grad_enabled
from cygrad._core.autograd.hooks import Hook, Hooks, RemovableHandle, add_hook
from cygrad.autograd import Function
from cygrad.nn._dispatch import global_hooks


class _WithOptions(NamedTuple):
    hook: Hook
    with_kwargs: bool = False
    always_call: bool = False
    on_last_node: bool = False

    def __call__(self, *args: Any) -> Any:  # Libraries run a module's hooks themselves.
        return self.hook(*args)


def register(hooks: Hooks, hook: Hook, prepend: bool = False, **options: bool) -> RemovableHandle:
    handle = add_hook(hooks, hook)
    if any(options.values()):
        hooks[handle.id] = _WithOptions(hook, **options)  # type: ignore[assignment]
    if prepend:
        hooks.move_to_end(handle.id, last=False)
    return handle


def _collect(module: Any, kind: str) -> list[_WithOptions]:
    hooks = [*global_hooks[kind].values(), *getattr(module, kind).values()]
    return [each if isinstance(each, _WithOptions) else _WithOptions(each) for each in hooks]


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = None
    pending: list[_WithOptions] | None = None
    try:
        for each in _collect(module, "_forward_pre_hooks"):
            args, kwargs = _run_pre_hook(each, module, args, kwargs)
        after = _collect(module, "_backward_hooks")
        watch = _GradientWatch(
            module,
            [each.hook for each in _collect(module, "_backward_pre_hooks")],
            [each.hook for each in after if not each.on_last_node],
        )
        args = watch.inputs(args)
        result = module.forward(*args, **kwargs)
        pending = _collect(module, "_forward_hooks")
        while pending:
            result = _run_post_hook(pending.pop(0), module, args, kwargs, result)
    except Exception:
        for each in _collect(module, "_forward_hooks") if pending is None else pending:
            try:
                if each.always_call:
                    result = _run_post_hook(each, module, args, kwargs, result)
            except Exception as error:
                warnings.warn(f"an always_call forward hook also failed: {error}", stacklevel=3)
        raise
    for each in after:
        if each.on_last_node:
            _hook_last_node(each.hook, module, result)
    return watch.outputs(result)


def _run_pre_hook(each: _WithOptions, module: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    if each.with_kwargs:
        changed = each.hook(module, args, kwargs)
        if changed is not None and not (isinstance(changed, tuple) and len(changed) == 2):
            raise RuntimeError(
                f"a forward pre-hook with kwargs must return None or (args, kwargs), not {changed}"
            )
        return changed or (args, kwargs)
    changed = each.hook(module, args)
    if changed is not None:
        args = changed if isinstance(changed, tuple) else (changed,)
    return args, kwargs


def _run_post_hook(each: _WithOptions, module: Any, args: Any, kwargs: Any, result: Any) -> Any:
    given = (args, kwargs) if each.with_kwargs else (args,)
    changed = each.hook(module, *given, result)
    return result if changed is None else changed


def _hook_last_node(hook: Hook, module: Any, result: Any) -> None:
    while not isinstance(result, Tensor):
        result = next(iter(result.values())) if isinstance(result, dict) else result[0]
    if result.grad_fn is not None:
        result.grad_fn.register_hook(lambda inputs, outputs: hook(module, inputs, outputs))


class _Checkpoint(Function):
    """The identity on several tensors, whose gradients all pass through one callback."""

    generate_vmap_rule = True

    @staticmethod
    def forward(callback: Hook, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tensors

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.callback = inputs[0]
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *ctx.callback(grads)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return tuple(None if each is None else each.view_as(each) for each in tangents)


def _intercept(values: Sequence[Any], callback: Hook) -> tuple[Any, ...] | None:
    """`values`, such that `callback` maps the tuple of their gradients; None if they have none."""
    places = [i for i, each in enumerate(values) if isinstance(each, Tensor) and each.requires_grad]
    if not places:
        return None
    count = len(values)

    def on_gradients(grads: Sequence[Any]) -> list[Any]:
        by_place = dict(zip(places, grads, strict=True))
        changed = callback(tuple(by_place.get(i) for i in range(count)))
        return [changed[i] for i in places]

    passed = _Checkpoint.apply(on_gradients, *(values[i] for i in places))
    by_place = dict(zip(places, passed, strict=True))
    return tuple(by_place.get(i, each) for i, each in enumerate(values))


def _replaced(grads: tuple[Any, ...], changed: Any) -> tuple[Any, ...]:
    if changed is not None and len(changed) != len(grads):
        raise RuntimeError(
            f"a backward hook returned {len(changed)} gradients, but {len(grads)} were expected"
        )
    return grads if changed is None else tuple(changed)


class _GradientWatch:
    """Runs the backward hooks of one call, with the gradients of its outputs and inputs."""

    def __init__(self, module: Any, before: list[Hook], after: list[Hook]) -> None:
        self.module, self.before, self.after = module, before, after
        self.active = bool(before or after) and is_grad_enabled()
        self.grad_output: tuple[Any, ...] | None = None
        # Set when no input has a gradient, so that nothing else would run the hooks.
        self.absent_grad_input: tuple[None, ...] | None = None

    def inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not (self.active and self.after):
            return args
        watched = _intercept(args, self._on_grad_input)
        if watched is None:
            self.absent_grad_input = (None,) * len(args)
        return watched or args

    def outputs(self, result: Any) -> Any:
        if not self.active:
            return result
        if isinstance(result, Tensor):
            return (_intercept([result], self._on_grad_output) or [result])[0]
        if not isinstance(result, tuple):
            warnings.warn(
                f"backward hooks need a module that returns a tensor or a tuple, not a "
                f"{type(result).__name__}; they will not be called",
                stacklevel=4,
            )
            return result
        watched = _intercept(result, self._on_grad_output) or result
        return watched if type(result) is tuple else type(result)(*watched)

    def _on_grad_output(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        for hook in self.before:
            grads = _replaced(grads, hook(self.module, grads))
        self.grad_output = grads if self.after else None
        if self.absent_grad_input is not None and any(
            each is not None for each in self._on_grad_input(self.absent_grad_input)
        ):
            raise RuntimeError("a backward hook returned a gradient for an input that needs none")
        return grads

    def _on_grad_input(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is not None:  # A second derivative can reach the inputs alone.
            for hook in self.after:
                grads = _replaced(grads, hook(self.module, grads, grad_output))
        return grads
