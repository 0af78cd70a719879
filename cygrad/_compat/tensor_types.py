"""Tensor types in the old style, such as `FloatTensor`: a dtype and a kind of device in one."""

import operator
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.devices import set_default_device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import get_default_dtype, set_default_dtype
from cygrad._core.tensor.formats import strided
from cygrad._core.tensor.size import Size
from cygrad._core.tensor.tensor import Tensor, install

__all__ = [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor",
    "HalfTensor", "IntTensor", "LongTensor", "ShortTensor", "set_default_tensor_type", "typename",
]  # fmt: skip

_NAMES = {dtype: f"{dtype._word}Tensor" for dtype in ops.dtypes.values()}


def _construct(args: tuple[Any, ...], dtype: DType, device: Any) -> Tensor:
    """From lengths, from data, or as a view of a tensor that has the right type already."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        if args[0].dtype is not dtype or args[0].device.type != Device(device).type:
            raise TypeError(f"expected a tensor of {dtype} on {device}, but got {_type(args[0])}")
        return ops.alias(args[0])
    if len(args) != 1 or isinstance(args[0], Size):
        return ops.empty(*(args or (0,)), dtype=dtype, device=device)
    if hasattr(args[0], "__len__"):
        return conversion.tensor(args[0], dtype=dtype, device=device)
    return ops.empty(operator.index(args[0]), dtype=dtype, device=device)


def _on_same_kind(device: Any, expected: Any) -> Any:
    if device is not None and Device(device).type != Device(expected).type:
        raise RuntimeError(f"this constructor makes tensors on {expected}, not on {device}")
    return expected if device is None else device


class TensorType(type):
    """Calling such a type makes a tensor, and `isinstance` tests a tensor's dtype and device."""

    dtype: DType
    is_cuda: bool

    def __call__(cls, *args: Any, device: Any = None) -> Tensor:
        return _construct(args, cls.dtype, _on_same_kind(device, "cuda" if cls.is_cuda else "cpu"))

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and (value.dtype, value.is_cuda) == (
            cls.dtype,
            cls.is_cuda,
        )


def tensor_type(dtype: str, is_cuda: bool = False) -> TensorType:
    members = {
        "dtype": ops.dtypes[dtype],
        "is_cuda": is_cuda,
        "is_sparse": False,
        "layout": strided,
    }
    place = "a GPU" if is_cuda else "the CPU"
    members["__doc__"] = f"Makes a tensor of {dtype} on {place}, from lengths or from data."
    members["__module__"] = "cygrad.cuda" if is_cuda else "cygrad"
    return TensorType(_NAMES[ops.dtypes[dtype]], (), members)


BoolTensor = tensor_type("bool")
ByteTensor = tensor_type("uint8")
CharTensor = tensor_type("int8")
ShortTensor = tensor_type("int16")
IntTensor = tensor_type("int32")
LongTensor = tensor_type("int64")
HalfTensor = tensor_type("float16")
BFloat16Tensor = tensor_type("bfloat16")
FloatTensor = tensor_type("float32")
DoubleTensor = tensor_type("float64")


def _resolve(kind: Any) -> tuple[DType, bool]:
    """The dtype of a tensor type or of its name, and whether it is on a GPU."""
    if isinstance(kind, TensorType):
        return kind.dtype, kind.is_cuda
    if kind is Tensor or kind in ("torch.Tensor", "cygrad.Tensor"):
        return get_default_dtype(), False
    if not isinstance(kind, str):
        raise TypeError(f"expected a tensor type, its name or a dtype, but got {kind!r}")
    module, _, name = kind.rpartition(".")
    for dtype, known in _NAMES.items():
        if name == known and module.removesuffix(".cuda") in ("torch", "cygrad"):
            return dtype, module.endswith(".cuda")
    raise ValueError(f"invalid type: {kind!r}")


def _type(
    self: Tensor, dtype: Any = None, non_blocking: bool = False, *, memory_format: Any = None
) -> Any:
    """This tensor in a dtype or a tensor type. With neither, PyTorch's name for its type."""
    if dtype is None:
        return f"torch.{'' if self.is_cpu else self.device.type + '.'}{_NAMES[self.dtype]}"
    device = None
    if not isinstance(dtype, DType) and not any(dtype is each for each in (bool, int, float)):
        dtype, is_cuda = _resolve(dtype)
        if is_cuda != self.is_cuda:
            device = "cuda" if is_cuda else "cpu"
    return self.to(device, dtype, non_blocking=non_blocking, memory_format=memory_format)


def new(self: Tensor, *args: Any, device: Any = None) -> Tensor:
    """A tensor with this one's dtype and device, from lengths or from data."""
    return _construct(args, self.dtype, _on_same_kind(device, self.device))


def typename(obj: object) -> str:
    """The name of a tensor's type, of a class or function, or of another object's class."""
    if isinstance(obj, Tensor):
        return str(_type(obj))
    named: Any = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    return f"{module}.{named.__qualname__}".removeprefix("builtins.").removeprefix("None.")


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype` and `set_default_device` in one."""
    dtype, is_cuda = _resolve(t)
    set_default_dtype(dtype)
    set_default_device("cuda" if is_cuda else None)


install("type", _type)
install("new", new)
