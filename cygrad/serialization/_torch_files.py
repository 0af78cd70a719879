"""The files of `torch.save`: a pickle that refers to storages, in a zip archive or in a row."""

import io
import math
import re
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad.serialization._memory import (
    DTYPES,
    CheckpointError,
    Placer,
    array_from,
    element_size,
    require,
    view_of,
)
from cygrad.serialization._unpickler import Builder, Unpickler, checked_keys

_STORAGES = {
    "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32",
    "Long": "int64", "Half": "float16", "BFloat16": "bfloat16", "Float": "float32",
    "Double": "float64", "ComplexFloat": "complex64", "ComplexDouble": "complex128",
    "Untyped": "uint8",
}  # fmt: skip
_CHUNK = 1 << 20

# The writable bytes of a storage, from its key, the size of an element, and their number.
Fetch = Callable[[str, int, int], Any]


class _StorageKind(NamedTuple):
    dtype: str


class _Storage(NamedTuple):
    memory: Tensor


def read_zip(stream: IO[bytes], size: int, placer: Placer) -> Any:
    try:
        return _read_archive(zipfile.ZipFile(stream), size, placer)
    except (zipfile.BadZipFile, EOFError) as error:
        raise CheckpointError(f"its zip archive is truncated or corrupt ({error})") from None


def _read_archive(archive: zipfile.ZipFile, size: int, placer: Placer) -> Any:
    members = {each.filename.partition("/")[2]: each for each in archive.infolist()}
    require("constants.pkl" not in members, "it is a TorchScript archive, which holds code")
    require(
        all(each.compress_type == zipfile.ZIP_STORED for each in members.values()),
        "its zip archive is compressed, which torch.save never does",
    )
    claimed = sum(max(each.file_size, each.compress_size) for each in members.values())
    require(claimed <= size, f"it claims {claimed} bytes, but has {size}")
    require(all(each.header_offset >= 0 for each in members.values()), "its start is missing")

    def contents(name: str) -> Any:
        require(name in members, f"its zip archive lacks {name!r:.60}")
        data = np.empty(members[name].file_size, np.uint8)
        with archive.open(members[name]) as file:
            for start in range(0, len(data), _CHUNK):
                data[start : start + _CHUNK] = _exactly(file, min(_CHUNK, len(data) - start))
        return data

    def fetch(key: str, itemsize: int, count: int) -> Any:
        data = contents(f"data/{key}")
        needed = itemsize * count
        require(len(data) == needed, f"a storage claims {needed} bytes, but has {len(data)}")
        return data

    order = contents("byteorder").tobytes() if "byteorder" in members else b"little"
    require(order in (b"little", b"big"), "its byte order is unknown")
    reader = _Reader(fetch, size, placer, "<" if order == b"little" else ">")
    return reader.read(io.BytesIO(contents("data.pkl")))


def _exactly(stream: IO[bytes], count: int) -> Any:
    data = stream.read(count)
    require(len(data) == count, "it is truncated in the middle of a storage")
    return np.frombuffer(data, np.uint8)


def read_old(source: IO[bytes], size: int, placer: Placer) -> Any:
    """The format before PyTorch 1.6: five pickles, then each storage after its length."""
    origin, stream = source.tell(), io.BytesIO(source.read())
    sizes: dict[str, tuple[int, int]] = {}

    def measure(key: str, itemsize: int, count: int) -> Any:
        sizes[key] = itemsize, count
        return np.zeros(itemsize * count, np.uint8)

    # Where a storage lies follows from the dtypes of those before it, which only the pickle knows.
    rehearsal = _Reader(measure, size, Placer("cpu"), "<")
    for _ in range(3):  # The magic number, the format's version and the writer's platform.
        rehearsal.read(stream)
    start = stream.tell()
    rehearsal.read(stream)
    storages = {}
    for key in checked_keys(rehearsal.read(stream)):
        itemsize, count = sizes.pop(key)
        require(_exactly(stream, 8).view("<i8")[0] == count, "a storage has the wrong length")
        storages[key] = _exactly(stream, itemsize * count)
    require(not sizes, "it lacks a storage")
    source.seek(origin + stream.tell())
    stream.seek(start)
    return _Reader(lambda key, *_: storages.pop(key), size, placer, "<").read(stream)


class _Reader(Unpickler):
    def __init__(self, fetch: Fetch, size: int, placer: Placer, byte_order: str) -> None:
        self._fetch, self._placer, self._byte_order = fetch, placer, byte_order
        self._storages: dict[str, tuple[_StorageKind, _Storage]] = {}
        self._blank_arrays: dict[int, Any] = {}
        self._unclaimed = size
        # A pickle can name one large value many times, so copies are counted against its size.
        self._allowance = 16 * size + (1 << 16)

    def _spend(self, amount: int) -> None:
        self._allowance -= amount
        require(self._allowance >= 0, "it asks for far more memory than its size explains")

    def _items(self, values: Any, *kinds: type) -> Any:
        require(type(values) in kinds, f"its pickle has a {type(values).__name__} out of place")
        self._spend(len(values))
        return values

    def persistent(self, identity: Any) -> _Storage:
        require(type(identity) is tuple and identity[:1] != ("module",), "it holds a whole module")
        _, kind, key, location, count, *view = self._items(identity, tuple)
        require(
            (type(kind), type(key), type(count)) == (_StorageKind, str, int) and count >= 0,
            "a storage's description is not valid",
        )
        require(all(each is None for each in view), "it has a view of a storage")
        if key not in self._storages:
            itemsize = element_size(kind.dtype)
            self._unclaimed -= itemsize * count
            require(self._unclaimed >= 0, "its storages claim more bytes than it has")
            array = array_from(self._fetch(key, itemsize, count), kind.dtype, self._byte_order)
            self._storages[key] = kind, _Storage(self._placer.place(array, location))
        first_kind, storage = self._storages[key]
        if kind != first_kind:
            require(count == 0, "a storage has two dtypes")
            return _Storage(self._placer.place(array_from(bytearray(), kind.dtype), location))
        return storage

    def find(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.storage") and name.removesuffix("Storage") in _STORAGES:
            return _StorageKind(_STORAGES[name.removesuffix("Storage")])
        if module == "torch" and (name in DTYPES or name == "bfloat16"):
            return DTYPES.get(name, cygrad.float32)
        path = f"{module}.{name}".replace("__builtin__.", "builtins.").replace("._core.", ".core.")
        if path in ("torch.Tensor", "torch.nn.parameter.Parameter", "numpy.ndarray"):
            return path  # These are only ever arguments.
        builders: dict[str, Callable[..., Any]] = {
            "torch._utils._rebuild_tensor": self._tensor,
            "torch._utils._rebuild_tensor_v2": self._tensor,
            "torch._utils._rebuild_tensor_v3": self._tensor_of_dtype,
            "torch._utils._rebuild_parameter": self._parameter,
            "torch._utils._rebuild_parameter_with_state": self._parameter,
            "torch._tensor._rebuild_from_type_v2": self._tensor_with_attributes,
            "torch.Size": lambda lengths: cygrad.Size(self._numbers(*self._items(lengths, tuple))),
            "torch.device": lambda kind, *index: cygrad.device(
                self._items(kind, str), *self._numbers(*index)
            ),
            "collections.OrderedDict": self._ordered_dict,
            "collections.Counter": lambda counts: Counter(self._items(counts, dict)),
            "builtins.set": lambda keys: set(checked_keys(self._items(keys, list))),
            "builtins.frozenset": lambda keys: frozenset(checked_keys(self._items(keys, list))),
            "builtins.complex": lambda *parts: complex(*self._numbers(*parts)),
            "builtins.range": lambda *bounds: range(*self._numbers(*bounds)),
            "builtins.xrange": lambda *bounds: range(*self._numbers(*bounds)),
            "builtins.bytes": lambda: b"",
            "builtins.bytearray": lambda data=b"": bytearray(self._items(data, bytes)),
            "_codecs.encode": lambda text, _: self._bytes(text),
            "numpy.dtype": self._numpy_dtype,
            "numpy.core.multiarray.scalar": lambda dtype, data: self._array(dtype, (), data)[()],
            "numpy.core.multiarray._reconstruct": self._blank_array,
        }
        require(
            path in builders,
            f"it needs {path!r:.100}, but cygrad loads only dense tensors of its own dtypes, plain "
            "values and built-in containers, and never runs code from a file; save a state_dict",
        )
        return Builder(builders[path])

    def set_state(self, target: Any, state: Any) -> None:
        if type(target) is OrderedDict and type(state) is dict and state.keys() == {"_metadata"}:
            vars(target).update(state)
        elif isinstance(target, np.dtype):
            require(state[1] in ("|", np.dtype("i2").str[0]), "an array has a foreign byte order")
        elif self._blank_arrays.pop(id(target), None) is not None:
            _, shape, dtype, by_columns, data = state
            array = self._array(dtype, shape, data)
            target.__setstate__((1, array.shape, dtype, by_columns is True, array.tobytes()))
        else:
            raise CheckpointError(f"its pickle sets attributes on a {type(target).__name__}")

    @staticmethod
    def _numbers(*values: Any) -> tuple[Any, ...]:
        require(all(type(each) in (int, float) for each in values), "a number is not a number")
        return values

    def _bytes(self, data: Any) -> bytes:
        self._items(data, str, bytes)
        return data.encode("latin-1") if type(data) is str else data

    def _ordered_dict(self, pairs: Any = ()) -> Any:
        pairs = [self._items(pair, list, tuple) for pair in self._items(pairs, list, tuple)]
        checked_keys(pair[0] for pair in pairs)
        return OrderedDict(pairs)

    def _numpy_dtype(self, code: Any, *_: Any) -> Any:
        plain = re.fullmatch(r"b1|[iu][1248]|f[248]|c8|c16", self._items(code, str))
        require(plain, f"it has a NumPy array of {code!r:.20}, which is not a plain number")
        return np.dtype(code)

    def _blank_array(self, *_: Any) -> Any:
        array = np.empty(0, np.uint8)
        self._blank_arrays[id(array)] = array
        return array

    def _array(self, dtype: Any, shape: Any, data: Any) -> Any:
        require(isinstance(dtype, np.dtype), "a NumPy array has no dtype")
        shape = self._numbers(*self._items(shape, tuple))
        return np.frombuffer(self._bytes(data), dtype).reshape(shape)

    def _tensor(
        self,
        storage: Any,
        offset: Any,
        shape: Any,
        strides: Any,
        requires_grad: Any = False,
        hooks: Any = None,
        flags: Any = None,
        *,
        dtype: Any = None,
    ) -> Tensor:
        require(type(storage) is _Storage, "a tensor has no storage")
        tensor = view_of(storage.memory, shape, strides, offset, dtype or storage.memory.dtype)
        if flags:  # PyTorch conjugates and negates lazily.
            self._spend(math.prod(shape) * tensor.element_size())
            tensor = tensor.conj() if flags.get("conj") is True else tensor
            tensor = -tensor if flags.get("neg") is True else tensor
        return tensor.requires_grad_(requires_grad)

    def _tensor_of_dtype(self, *arguments: Any) -> Tensor:
        require(type(arguments[6]) is cygrad.dtype, "a tensor has no dtype")
        return self._tensor(*arguments[:6], *arguments[7:], dtype=arguments[6])

    def _parameter(self, data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
        require(isinstance(data, Tensor), "a parameter has no data")
        return self._with_attributes(cygrad.nn.Parameter(data, requires_grad), state)

    def _tensor_with_attributes(self, builder: Any, kind: Any, arguments: Any, state: Any) -> Any:
        allowed = (self._tensor, self._tensor_of_dtype)
        require(type(builder) is Builder and builder.call in allowed, "a tensor has no storage")
        return self._with_attributes(builder.call(*self._items(arguments, tuple)), state)

    def _with_attributes(self, tensor: Tensor, state: Any) -> Tensor:
        for name, value in self._items(state or {}, dict).items():
            # A file may not shadow a method, or reach cygrad's own marks.
            if type(name) is str and not name.startswith("_") and not hasattr(Tensor, name):
                vars(tensor)[name] = value
        return tensor
