"""Tools that reach into the recorded graph: its edges, its hooks and what its nodes save."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cygrad._core.autograd import engine, history
from cygrad._core.autograd.hooks import RemovableHandle
from cygrad._core.autograd.node import Node
from cygrad._core.autograd.saved import without_history
from cygrad._core.autograd.saved_hooks import disable_saved_tensors_hooks, saved_tensors_hooks
from cygrad._core.autograd.task_local import TaskLocal
from cygrad._core.dispatch import modes
from cygrad._core.tensor.tensor import Tensor

if TYPE_CHECKING:
    from cygrad.autograd._drawing import draw

__all__ = [
    "GradientEdge",
    "Node",
    "allow_mutation_on_saved_tensors",
    "disable_saved_tensors_hooks",
    "draw",
    "get_gradient_edge",
    "increment_version",
    "register_multi_grad_hook",
    "save_on_cpu",
    "saved_tensors_hooks",
]
__dir__ = __all__.copy


def __getattr__(name: str) -> Any:
    if name != "draw":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cygrad.autograd._drawing import draw  # noqa: PLC0415 - it is loaded on first use.

    return draw


class GradientEdge(NamedTuple):
    """A tensor's place in the graph, which `grad` and `backward` take in place of the tensor."""

    node: Node
    output_nr: int
    ownership_token: Node | None = None


def _require_tensors(owner: str, values: Iterable[object]) -> None:
    for value in values:
        if not isinstance(value, Tensor):
            raise TypeError(f"{owner} expects tensors, but got {type(value).__name__}")


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """The tensor's present place in the graph. It keeps the history alive, but not the values."""
    _require_tensors("get_gradient_edge", [tensor])
    return GradientEdge(*history.gradient_edge(tensor))


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Report a write that cygrad did not see, such as one through `.numpy()`."""
    tensors = [tensor] if isinstance(tensor, Tensor) else list(tensor)
    _require_tensors("increment_version", tensors)
    for each in tensors:
        if not each.is_inference():
            history.bump_version(each)


class _ThreadState(threading.local):
    allows_mutation = False


_thread = _ThreadState()


class save_on_cpu(saved_tensors_hooks):
    """A block in which saved tensors wait in host memory, and return to their device for backward.

    Tensors that are on the host already are not copied.
    """

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        if device_type not in ("cpu", "cuda"):
            raise ValueError(f"device_type must be 'cpu' or 'cuda', but got {device_type!r}")

        def pack(tensor: Tensor) -> tuple[Any, Tensor]:
            if pin_memory and tensor.device.type == device_type == "cuda":
                return tensor.device, tensor.cpu().pin_memory()
            return tensor.device, tensor.cpu()

        super().__init__(pack, lambda packed: packed[1].to(packed[0]))


class _Saved:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


class _CopyOnWrite:
    """Saved tensors that share their original's memory until something is about to write to it."""

    def __init__(self) -> None:
        self.is_open = True
        self._by_storage: weakref.WeakValueDictionary[int, weakref.WeakSet[_Saved]] = (
            weakref.WeakValueDictionary()
        )

    def pack(self, tensor: Tensor) -> tuple[_Saved, object]:
        saved = _Saved(without_history(tensor))
        sharers = self._by_storage.setdefault(tensor._storage_id(), weakref.WeakSet())
        sharers.add(saved)
        return saved, sharers  # The set lives as long as any of its members.

    def unpack(self, packed: tuple[_Saved, object]) -> Tensor:
        if not self.is_open:
            raise AssertionError(
                "a graph that was recorded under allow_mutation_on_saved_tensors cannot run "
                "backward outside of that block"
            )
        return packed[0].tensor

    def before_write(self, target: Tensor) -> None:
        copies: dict[object, Tensor] = {}
        for saved in self._by_storage.pop(target._storage_id(), ()):
            tensor = saved.tensor
            layout = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
            if layout not in copies:
                copies[layout] = tensor.clone()
            saved.tensor = copies[layout]


@contextlib.contextmanager
def allow_mutation_on_saved_tensors() -> Iterator[object]:
    """A block in which a saved tensor is copied before its first write, so backward still works.

    Both the forward and the backward pass must run inside it.
    """
    if _thread.allows_mutation:
        raise RuntimeError("allow_mutation_on_saved_tensors contexts cannot be nested")
    keeper = _CopyOnWrite()
    with saved_tensors_hooks(keeper.pack, keeper.unpack):
        outer = modes.swap_write_watcher(keeper.before_write)
        _thread.allows_mutation = True
        try:
            yield keeper
        finally:
            _thread.allows_mutation = keeper.is_open = False
            modes.swap_write_watcher(outer)


class _MultiHandle(RemovableHandle):
    def __init__(self, handles: Sequence[RemovableHandle]) -> None:
        self.handles = tuple(handles)

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()


class _Arrivals:
    """The gradients that one backward pass has delivered to a multi-grad hook."""

    def __init__(self) -> None:
        self.grads: dict[int, Tensor | None] = {}
        self.expected: int | None = None
        self.reported = False


def _weak_node(tensor: Tensor) -> Callable[[], Node | None]:
    # The nodes own the hook, so strong references would tie the graph into a cycle.
    if tensor.grad_fn is not None:
        return weakref.ref(tensor.grad_fn)
    leaf = weakref.ref(tensor)

    def accumulator() -> Node | None:
        alive = leaf()
        if alive is None or not alive.requires_grad:
            return None
        return history.gradient_edge(alive)[0]

    return accumulator


def _wait_for_all(tensors: Sequence[Tensor], fn: Callable[..., None]) -> Callable[..., None]:
    nodes = [_weak_node(tensor) for tensor in tensors]

    def report(arrivals: _Arrivals) -> None:
        if not arrivals.reported:
            grads, arrivals.grads, arrivals.reported = arrivals.grads, {}, True
            fn([grads.get(position) for position in range(len(nodes))])

    # A node may run although one of its outputs got no gradient: the end of the pass settles it.
    passes = TaskLocal(_Arrivals, report)

    def receive(position: int, grad: Tensor | None) -> None:
        arrivals = passes.get()
        if arrivals.expected is None:
            alive = (node() for node in nodes)
            arrivals.expected = sum(n is not None and engine.will_execute(n) for n in alive)
        arrivals.grads[position] = grad
        if len(arrivals.grads) == arrivals.expected:
            report(arrivals)

    return receive


def _wait_for_any(fn: Callable[..., None]) -> Callable[..., None]:
    passes = TaskLocal(_Arrivals)

    def receive(position: int, grad: Tensor | None) -> None:
        arrivals = passes.get()
        if not arrivals.reported:
            arrivals.reported = True
            fn(grad)

    return receive


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[..., None], *, mode: Literal["all", "any"] = "all"
) -> RemovableHandle:
    """Call `fn` once in each backward pass that reaches any of `tensors`.

    In mode "all" it gets a list of their gradients once the last is known, with None for those
    that the pass does not compute. In mode "any" it gets the first gradient to be computed.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"mode must be 'all' or 'any', but got {mode!r}")
    if not callable(fn):
        raise TypeError(f"a hook must be callable, but got {type(fn).__name__}")
    tensors = list(tensors)
    _require_tensors("register_multi_grad_hook", tensors)
    if mode == "all" and not all(tensor.requires_grad for tensor in tensors):
        raise RuntimeError("cannot wait for the gradient of a tensor that does not require one")
    receive = _wait_for_all(tensors, fn) if mode == "all" else _wait_for_any(fn)
    return _MultiHandle(
        [
            tensor.register_hook(lambda grad, position=position: receive(position, grad))
            for position, tensor in enumerate(tensors)
            if tensor.requires_grad
        ]
    )
