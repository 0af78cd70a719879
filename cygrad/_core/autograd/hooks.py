"""Users' callbacks on tensors and nodes, and the order in which they fire."""

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, Self

Hook = Callable[..., Any]
Hooks = OrderedDict[int, Hook]


class RemovableHandle:
    """Removes a hook, when `remove()` is called or its `with` block ends."""

    _ids = itertools.count()

    def __init__(self, hooks_dict: Hooks) -> None:
        self._hooks = weakref.ref(hooks_dict)
        self.id = next(self._ids)

    def remove(self) -> None:
        """Remove the hook. A second call does nothing."""
        hooks = self._hooks()
        if hooks is not None:
            hooks.pop(self.id, None)

    def __getstate__(self) -> tuple[Hooks | None, int]:
        return self._hooks(), self.id

    def __setstate__(self, state: tuple[Hooks | None, int]) -> None:
        # A module that holds a handle is copied with it, and that copy removes the copy's hook.
        hooks, self.id = state
        self._hooks = weakref.ref(OrderedDict() if hooks is None else hooks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()


def add_hook(hooks: Hooks, hook: Hook) -> RemovableHandle:
    if not callable(hook):
        raise TypeError(f"a hook must be callable, but got {type(hook).__name__}")
    handle = RemovableHandle(hooks)
    while handle.id in hooks:  # Unpickled hooks were numbered by another process.
        handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle


class TensorHooks:
    """What a tensor keeps itself. A non-leaf's gradient hooks are on its node, to outlive it."""

    def __init__(self) -> None:
        self.on_gradient: Hooks = OrderedDict()
        self.after_accumulation: Hooks = OrderedDict()
        self.retains_grad = False
        self.carriers: dict[Any, Any] | None = None  # See `tangents`.
        self.conjugate_of: Any = None  # See `conjugates`.


class NodeHooks:
    """A node's hooks, in firing order."""

    def __init__(self) -> None:
        self.on_gradient: dict[int, Hooks] = {}
        self.retainers: dict[int, weakref.ref[Any]] = {}
        self.before: Hooks = OrderedDict()
        self.after: Hooks = OrderedDict()
        self.metadata: dict[Any, Any] = {}
        self.when_targeted: Hooks = OrderedDict()  # See `announce_targets`.


def hooks_of(node: Any) -> NodeHooks:
    if node._hooks is None:
        node._hooks = NodeHooks()
    hooks: NodeHooks = node._hooks
    return hooks


def tensor_hooks_of(tensor: Any) -> TensorHooks:
    if tensor._hooks is None:
        tensor._hooks = TensorHooks()
    hooks: TensorHooks = tensor._hooks
    return hooks


def run_on_gradient(hooks: Hooks, grad: Any, tensor_type: type) -> Any:
    for hook in list(hooks.values()):
        replacement = hook(grad)
        if replacement is not None:
            _check_replacement(hook, grad, replacement, tensor_type)
            grad = replacement
    return grad


def run_on_node(hooks: Hooks, grads: Sequence[Any], tensor_type: type, *others: Any) -> Any:
    for hook in list(hooks.values()):
        replacements = hook(grads, *others)
        if replacements is None:
            continue
        if not isinstance(replacements, tuple):
            raise TypeError(
                f"expected tuple, but hook '{_name(hook)}' returned '{type(replacements).__name__}'"
            )
        if len(replacements) != len(grads):
            raise RuntimeError(
                f"hook '{_name(hook)}' has returned an incorrect number of values "
                f"(got {len(replacements)}, but expected {len(grads)})"
            )
        for grad, replacement in zip(grads, replacements, strict=True):
            if replacement is not None:
                _check_replacement(hook, grad, replacement, tensor_type)
        grads = replacements
    return grads


def run_after_accumulation(hooks: Hooks, leaf: Any) -> None:
    for hook in list(hooks.values()):
        if hook(leaf) is not None:
            raise RuntimeError("Tensor post accumulate grad hooks should return None.")


def announce_targets(edges: Sequence[tuple[Any, int]]) -> None:
    """Tell the nodes in the `inputs` of a `backward` that it starts, even if it misses them."""
    for node, _ in edges:
        for hook in list(node._hooks.when_targeted.values()) if node._hooks else ():
            hook()


def _name(hook: Hook) -> str:
    return getattr(hook, "__name__", type(hook).__name__)


def _check_replacement(hook: Hook, grad: Any, replacement: Any, tensor_type: type) -> None:
    if grad is None:
        raise RuntimeError(f"hook '{_name(hook)}' can't replace a None gradient with a value")
    if not isinstance(replacement, tensor_type):
        raise TypeError(
            f"expected a Tensor, but hook '{_name(hook)}' returned '{type(replacement).__name__}'"
        )
    for quality, word in (("dtype", "type"), ("device", "device"), ("shape", "size")):
        before, after = getattr(grad, quality), getattr(replacement, quality)
        if before != after:
            raise RuntimeError(
                f"hook '{_name(hook)}' has changed the {word} of value (was {before} got {after})"
            )
