"""What the names of PyTorch's storages and tensors mean in a pickle. No argument is trusted."""

import functools
import math
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any, NamedTuple

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad._core.tensor.formats import SPARSE_LAYOUTS
from cygrad.nn._frozen import watch_gradient
from cygrad.serialization._errors import CheckpointError, require
from cygrad.serialization._memory import (
    DTYPES,
    Placer,
    element_size,
    elements,
    has_storage_class,
    plain,
    view_of,
)
from cygrad.serialization._names import is_ours
from cygrad.storage import TypedStorage, UntypedStorage

STORAGE_CLASSES = {
    name: f"{dtype._word}Storage" for name, dtype in DTYPES.items() if has_storage_class(dtype)
}
_STORAGE_DTYPES = {name: dtype for dtype, name in STORAGE_CLASSES.items()}
_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")

# The bytes of a storage, from its key, the size of an element, and their number.
Fetch = Callable[[str, int, int], Tensor]


def is_private(attribute: object) -> bool:
    """Whether it is one of cygrad's own marks on a tensor, which no file holds."""
    return attribute == "_results_take_class"


def sets_own_state(kind: type) -> bool:
    return any("__setstate__" in vars(each) and not is_ours(each) for each in kind.__mro__)


class StorageClass(NamedTuple):
    dtype: str
    is_untyped: bool = False


def storage_class(module: str, name: str) -> StorageClass | None:
    if module not in ("torch", "torch.storage", "torch.cuda"):
        return None
    if name == "UntypedStorage":
        return StorageClass("uint8", True)
    return StorageClass(_STORAGE_DTYPES[name]) if name in _STORAGE_DTYPES else None


def described_storage(identity: Any) -> tuple[StorageClass, str, str, int]:
    require(
        type(identity) is tuple
        and len(identity) in (5, 6)
        and tuple(map(type, identity[1:5])) == (StorageClass, str, str, int)
        and 0 <= identity[4] < 1 << 63
        and len(identity[2]) < 100,
        "a storage's description is not valid",
    )
    return identity[1:5]  # type: ignore[no-any-return]


class _ReversedView(NamedTuple):
    """Takes the place of the copy that PyTorch reads, for a tensor with a negative stride."""

    memory: Tensor
    offset: Any
    strides: Any
    dtype: Any


class Rebuilder:
    """Reads each storage once, and makes tensors over it."""

    def __init__(self, fetch: Fetch, placer: Placer, byte_order: str, reversed_views: Any) -> None:
        self._fetch, self.placer, self._byte_order = fetch, placer, byte_order
        self._reversed_views = reversed_views
        self._storages: dict[str, tuple[StorageClass, Any]] = {}
        self.spend: Callable[[int], None] = lambda amount: None
        self.functions: dict[str, Callable[..., Any]] = {
            "torch._utils._rebuild_tensor": self._tensor,
            "torch._utils._rebuild_tensor_v2": self._tensor,
            "torch._utils._rebuild_tensor_v3": self._tensor_of_dtype,
            "torch._utils._rebuild_meta_tensor_no_storage": _meta_tensor,
            "torch._utils._rebuild_sparse_tensor": self._sparse_tensor,
            "torch._utils._rebuild_parameter": self._parameter,
            "torch._utils._rebuild_parameter_with_state": self._parameter,
            "torch._utils._rebuild_device_tensor_from_cpu_tensor": self._tensor_from_host,
            "torch._tensor._rebuild_from_type_v2": self._tensor_of_class,
            "torch.serialization._get_layout": _layout_named,
        }

    def find(self, module: str, name: str) -> Any:
        if module == "torch" and (name in DTYPES or name in _FORMATS):
            return getattr(cygrad, name)
        if module == "torch.return_types" and name in vars(cygrad.return_types)["__all__"]:
            kind = getattr(cygrad.return_types, name)
            return self.functions.setdefault(f"{module}.{name}", functools.partial(_results, kind))
        return storage_class(module, name) or self.functions.get(f"{module}.{name}")

    def persistent(self, identity: Any) -> Any:
        if type(identity) is tuple and len(identity) == 4 and type(identity[0]) is str:
            return identity[1]  # The older format keeps a module's source beside its class.
        kind, key, location, count = described_storage(identity)
        if key in self._reversed_views:
            (name, *shared), offset, strides = self._reversed_views[key]
            whole = described_storage(("storage", storage_class("torch", name), *shared))
            memory = self._storage(*whole)._elements
            return _ReversedView(memory, offset, strides, DTYPES[kind.dtype])
        storage = self._storage(kind, key, location, count)
        if len(identity) == 6 and identity[5] is not None:  # Very old files have parts of storages.
            _, offset, length = identity[5]
            whole = storage._elements
            return storage._over(view_of(whole, [length], [1], offset, whole.dtype))
        return storage

    def _storage(self, kind: StorageClass, key: str, location: str, count: int) -> Any:
        if key not in self._storages:
            memory = self._fetch(key, element_size(kind.dtype), count)
            self._storages[key] = kind, self._placed(memory, kind, location)
        first_kind, storage = self._storages[key]
        if kind != first_kind:
            require(count == 0, "a storage has two dtypes")
            return self._placed(cygrad.empty(0, dtype=cygrad.uint8, device="cpu"), kind, location)
        return storage

    def _placed(self, memory: Tensor, kind: StorageClass, location: str) -> Any:
        vector = self.placer.place(elements(memory, kind.dtype, self._byte_order), location)
        return (UntypedStorage if kind.is_untyped else TypedStorage)._over(vector)

    def _tensor(
        self,
        storage: Any,
        offset: Any,
        shape: Any,
        strides: Any,
        requires_grad: Any = False,
        hooks: Any = None,
        flags: Any = None,
        dtype: Any = None,
    ) -> Tensor:
        if type(storage) is _ReversedView:
            memory, offset, strides, dtype = storage
        else:
            require(type(storage) in (TypedStorage, UntypedStorage), "a tensor has no storage")
            memory = storage._elements
        dtype = memory.dtype if dtype is None else dtype
        require(type(dtype) is cygrad.dtype, "a tensor has no dtype that cygrad can compute with")
        tensor = view_of(memory, shape, strides, offset, dtype)
        if flags is not None and dict.keys(flags):  # PyTorch conjugates and negates lazily.
            self.spend(math.prod(shape) * tensor.element_size())
            tensor = tensor.conj().detach() if flags.get("conj") is True else tensor
            tensor = -tensor if flags.get("neg") is True else tensor
        return tensor.requires_grad_(_flag(requires_grad))

    def _tensor_of_dtype(self, *arguments: Any) -> Tensor:
        flags = arguments[7] if len(arguments) > 7 else None
        return self._tensor(*arguments[:6], flags=flags, dtype=arguments[6])  # type: ignore[misc]

    def _sparse_tensor(self, layout: Any, parts: Any) -> Tensor:
        require(any(layout is each for each in SPARSE_LAYOUTS), "a tensor's layout is not sparse")
        count = 2 if layout is cygrad.sparse_coo else 3
        tensors, rest = _tuple(parts)[:count], parts[count:]
        require(
            all(isinstance(each, Tensor) and not each._is_sparse() for each in tensors)
            and len(rest) in ((1, 2) if count == 2 else (1,))
            and type(rest[0]) in (tuple, cygrad.Size)
            and all(type(each) is int for each in rest[0])
            and all(each is None or type(each) is bool for each in rest[1:]),
            "the parts of a sparse tensor are not valid",
        )
        self.spend(16 * sum(each.numel() for each in tensors[:-1]))  # The indices are copied.
        try:
            tensor = ops._sparse_from_parts(layout, (*map(plain, tensors), *rest))
        except RuntimeError as error:
            raise CheckpointError(f"a sparse tensor is not valid: {error}") from None
        return tensor.requires_grad_(tensors[-1].requires_grad)

    def _tensor_from_host(self, data: Any, dtype: Any, device: Any, requires_grad: Any) -> Tensor:
        """A tensor of a device that has no storages, such as XLA's."""
        require(isinstance(data, Tensor) and type(dtype) is cygrad.dtype, "a tensor has no data")
        require(type(device) in (str, cygrad.device), "a device's name is not valid")
        data = plain(data)
        self.spend(data.numel() * max(dtype.itemsize, data.element_size()))
        vector = self.placer.place(data.to(dtype).contiguous().view(-1), str(device))
        return vector.view(data.shape).detach().requires_grad_(_flag(requires_grad))

    def _parameter(self, data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
        require(isinstance(data, Tensor), "a parameter has no data")
        return self._with_state(cygrad.nn.Parameter(data, _flag(requires_grad)), state)

    def _tensor_of_class(self, function: Any, kind: Any, arguments: Any, state: Any) -> Tensor:
        makers = self._tensor, self._tensor_of_dtype, self._sparse_tensor, _meta_tensor
        require(function in makers, "a tensor has no storage")
        require(isinstance(kind, type) and issubclass(kind, Tensor), "a tensor's class is not one")
        data = function(*_tuple(arguments))
        tensor = Tensor._make_subclass(kind, data, data.requires_grad)
        if sets_own_state(kind):
            tensor.__setstate__(state)  # type: ignore[attr-defined]
            return tensor
        return self._with_state(tensor, state)

    def _with_state(self, tensor: Tensor, state: Any) -> Tensor:
        attributes, slots = state if type(state) is tuple else (state, None)
        for part in (each for each in (attributes, slots) if each is not None):
            self.spend(64 * dict.__len__(part))
            for name, value in dict.items(part):
                require(type(name) is str, "the name of a tensor's attribute is not text")
                if name == "requires_grad":
                    tensor.requires_grad = _flag(value)
                elif part is slots:
                    slot = getattr(type(tensor), name, None)
                    require(type(slot) is MemberDescriptorType, "a tensor lacks a saved slot")
                    setattr(tensor, name, value)
                elif not (is_private(name) or (name.startswith("_") and hasattr(Tensor, name))):
                    vars(tensor)[name] = value
        watch_gradient(tensor)
        return tensor


def _meta_tensor(dtype: Any, shape: Any, strides: Any, requires_grad: Any) -> Tensor:
    require(type(dtype) is cygrad.dtype, "a tensor has no dtype that cygrad can compute with")
    endless = cygrad.empty(1 << 55, dtype=cygrad.uint8, device="meta")
    checked = view_of(endless, shape, strides, 0, dtype)
    made = cygrad.empty_strided(checked.shape, checked.stride(), dtype=dtype, device="meta")
    return made.requires_grad_(_flag(requires_grad))


def _flag(value: Any) -> bool:
    require(type(value) is bool, "requires_grad is not a bool")
    return bool(value)


def _tuple(value: Any) -> Any:
    require(type(value) is tuple and len(value) < 10, "a call's arguments are not valid")
    return value


def _results(kind: Any, items: Any, extra: Any = None) -> Any:
    require(all(isinstance(x, Tensor) or x is None for x in _tuple(items)), "a result is no tensor")
    return kind(items)


def _layout_named(name: Any) -> Any:
    known = {f"torch.{each._name}": each for each in (cygrad.strided, *SPARSE_LAYOUTS)}
    require(type(name) is str and name in known, "cygrad lacks sparse tensors of blocks")
    return known[name]
