"""Pickles a value as PyTorch would, without importing it.

A pickler writes only names that it can import, and a tensor's place depends on tensors that come
later. Both are therefore written as holes: persistent ids that are replaced afterwards.
"""

import io
import itertools
import os
import pickle
import pickletools
import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad._core.tensor.formats import layout, memory_format
from cygrad.serialization import _layout, _names
from cygrad.serialization._contents import Pickled, Record
from cygrad.serialization._memory import has_storage_class, plain
from cygrad.serialization._rebuilding import STORAGE_CLASSES, is_private, sets_own_state
from cygrad.storage import TypedStorage, UntypedStorage
from cygrad.torch_version import TorchVersion

_PLAIN = frozenset({type(None), bool, int, float, str, tuple, list, dict, OrderedDict})
_LARGE_ARRAY = 1 << 16


class _Hole:
    """Stands for instructions that leave any number of values on the stack."""

    def __init__(self, code: bytes | Record = b"") -> None:
        self.code = code

    def __call__(self) -> None:
        """A pickler wants what it is to call to be callable."""


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _literal(value: Any) -> bytes:
    """Instructions for a value, which leave the memo alone. Bytes are instructions already."""
    if isinstance(value, str):
        text = value.encode()
        return pickle.BINUNICODE + len(text).to_bytes(4, "little") + text
    if isinstance(value, tuple):
        return pickle.MARK + b"".join(map(_literal, value)) + pickle.TUPLE
    return value if isinstance(value, bytes) else pickle.dumps(value, 2)[2:-1]


def _call(module: str, name: str, *arguments: Any) -> bytes:
    return _global(module, name) + _literal(arguments) + pickle.REDUCE


def _dtype(dtype: Any) -> bytes:
    return _global("torch", str(dtype).rpartition(".")[2])


def _function(path: str) -> _Hole:
    return _Hole(_global(*path.rsplit(".", 1)))


class _Saved(NamedTuple):
    """A tensor or a storage whose holes are still to be filled."""

    data: Tensor
    function: _Hole | None
    place: _Hole
    options: _Hole
    is_untyped: bool = False


class _Reducer:
    """What cygrad adds to a pickler."""

    def __init__(self, protocol: int) -> None:
        self.protocol = protocol
        self.saved: list[_Saved] = []
        self.holes: list[_Hole] = []
        self.nonce = os.urandom(12)
        self._known: dict[int, tuple[Any, _Hole | None]] = {}
        self._hooks: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        if (hole := value if type(value) is _Hole else self._hole_for(value)) is None:
            return None
        self.holes.append(hole)
        return int.from_bytes(self.nonce + len(self.holes).to_bytes(4, "little") + b"\1", "little")

    def _hole_for(self, value: Any) -> _Hole | None:
        kind = type(value)
        if kind is bytes and not value:  # PyTorch's default refuses the usual form.
            return _Hole(_call("_codecs", "encode", "", "latin1"))
        if not (_names.is_ours(kind) or (callable(value) and _names.is_ours(value))):
            return None
        if id(value) not in self._known:
            self._known[id(value)] = value, self._new_hole(value)
        return self._known[id(value)][1]

    def _new_hole(self, value: Any) -> _Hole | None:
        kind = type(value)
        if kind is cygrad.dtype or kind is memory_format:
            return _Hole(_dtype(value))
        if kind is layout:
            return _Hole(_call("torch.serialization", "_get_layout", f"torch.{value._name}"))
        if kind is TorchVersion:
            return _Hole(_literal(str(value)))
        if kind in (TypedStorage, UntypedStorage):
            untyped = kind is UntypedStorage
            self.saved.append(_Saved(value._elements, None, _Hole(), _Hole(), untyped))
            return self.saved[-1].place
        name = _names.name_in_files(value) if callable(value) else None
        return _Hole(_global(*name)) if name else None

    def reduce(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, Tensor):
            return self._tensor(value)
        if kind is cygrad.Size:
            return kind, (tuple(value),)
        if kind is cygrad.device:
            return kind, (value.type,) if value.index is None else (value.type, value.index)
        if kind.__module__ == "cygrad.return_types":
            return kind, (tuple(value), {})
        if kind is np.ndarray and value.nbytes > _LARGE_ARRAY and not value.dtype.hasobject:
            return self._large_array(value)
        if "cygrad.nn" not in sys.modules:
            return NotImplemented
        from cygrad.serialization import _modules  # noqa: PLC0415

        if id(value) in self._hooks:
            return OrderedDict, (), None, None, iter(_modules.bare(value))
        if not isinstance(value, _modules.TRANSLATED):
            return NotImplemented
        reduced = value.__reduce_ex__(self.protocol)
        if isinstance(reduced, str) or len(reduced) < 3 or type(reduced[2]) is not dict:
            return reduced
        self._hooks |= {id(each): each for each in _modules.hooks_with_options(value)}
        return *reduced[:2], _modules.as_theirs(value, reduced[2]), *reduced[3:]

    def _tensor(self, tensor: Any) -> Any:
        kind: Any = type(tensor)
        tracked = tensor.requires_grad
        if kind is not Tensor:
            if not _names.is_ours(kind.__reduce_ex__):
                return NotImplemented
            if kind.__reduce__ not in (Tensor.__reduce__, object.__reduce__):
                return tensor.__reduce__()
        state = _state_of(tensor)
        if kind is Tensor or kind is cygrad.nn.parameter._MaterializedBuffer:
            kind = Tensor
            if not state:
                return self._data(tensor, tracked)
        elif kind is cygrad.nn.Parameter:
            arguments: Any = plain(tensor), tracked, OrderedDict()
            if state:
                return _function("torch._utils._rebuild_parameter_with_state"), (*arguments, state)
            return _function("torch._utils._rebuild_parameter"), arguments
        elif kind in (cygrad.nn.UninitializedParameter, cygrad.nn.UninitializedBuffer):
            extra = (state["persistent"],) if "persistent" in (state or ()) else ()
            return kind, (tracked, str(tensor.device), tensor.dtype, *extra)
        elif tracked and not sets_own_state(kind) and isinstance(state or {}, dict):
            # PyTorch gives the class to a view, which is a leaf only if it is tracked afterwards.
            state, tracked = {**(state or {}), "requires_grad": True}, False
        function, arguments = self._data(tensor, tracked)
        state = {} if state is None else state
        return _function("torch._tensor._rebuild_from_type_v2"), (function, kind, arguments, state)

    def _data(self, tensor: Tensor, tracked: bool) -> tuple[_Hole, tuple[Any, ...]]:
        if tensor._is_sparse():
            parts = list(ops._sparse_parts(plain(tensor)))
            parts[1 if tensor.is_sparse else 2].requires_grad_(tracked)
            return _function("torch._utils._rebuild_sparse_tensor"), (tensor.layout, tuple(parts))
        if tensor.is_meta:
            described = tensor.dtype, tuple(tensor.shape), tuple(map(abs, tensor.stride())), tracked
            return _function("torch._utils._rebuild_meta_tensor_no_storage"), described
        data, function = plain(tensor), _Hole()
        saved = _Saved(data, function, _Hole(), _Hole())
        self.saved.append(saved)
        # A tuple of four is written after a mark, so its holes may stand for more or fewer values.
        return function, (saved.place, tracked, OrderedDict(), saved.options)

    def _large_array(self, array: Any) -> Any:
        """As NumPy pickles it, but without the several copies of its data."""
        by_columns = array.flags.f_contiguous and not array.flags.c_contiguous
        rows = array.T if by_columns else array
        data = _Hole(_bytes(array.nbytes, lambda: _layout.chunks_of(rows), self.protocol))
        return *np.empty(0).__reduce__()[:2], (1, array.shape, array.dtype, by_columns, data)


def _state_of(tensor: Any) -> Any:
    state = tensor.__getstate__() if type(tensor) is not Tensor else vars(tensor)
    if isinstance(state, dict):
        return {name: value for name, value in state.items() if not is_private(name)}
    return state


def _bytes(size: int, chunks: Callable[[], Iterable[bytes]], protocol: int) -> Record:
    if protocol > 2 or size >= 1 << 31:
        head = pickle.BINBYTES8 + size.to_bytes(8, "little")
        return _joined([head, Record(size, chunks)])
    # Protocol 2 has no bytes, only text that is encoded again.
    size += sum(int(np.count_nonzero(np.frombuffer(each, np.uint8) > 127)) for each in chunks())
    head = _global("_codecs", "encode") + pickle.BINUNICODE + size.to_bytes(4, "little")

    def text() -> Iterator[bytes]:
        left = size
        for chunk in chunks():
            yield (encoded := chunk.decode("latin-1").encode())
            left -= len(encoded)
        if left:
            raise RuntimeError("an array changed while it was being saved")

    return _joined([head, Record(size, text), _literal("latin1") + pickle.TUPLE2 + pickle.REDUCE])


def _joined(parts: list[bytes | Record]) -> Record:
    def chunks() -> Iterator[bytes]:
        for is_made, group in itertools.groupby(parts, lambda each: isinstance(each, bytes)):
            if is_made:
                yield b"".join(group)  # type: ignore[arg-type]
            else:
                yield from (chunk for each in group for chunk in each.chunks())  # type: ignore[union-attr]

    return Record(
        sum(len(each) if isinstance(each, bytes) else each.size for each in parts), chunks
    )


class _Storages:
    """Gives each block a key, and fills the holes that refer to it."""

    def __init__(self, is_legacy: bool) -> None:
        self._suffix = (None,) if is_legacy else ()
        # PyTorch cannot read an untyped storage from the older format.
        self._untyped = "ByteStorage" if is_legacy else "UntypedStorage"
        self._keys: dict[_layout.Block, str] = {}
        self.records: dict[str, tuple[Record, int]] = {}
        self.reversed_views: dict[str, Any] = {}

    def _identity(self, block: _layout.Block) -> tuple[str, str, str, int]:
        key = self._keys.setdefault(block, str(len(self._keys)))
        count = block.nbytes // (block.dtype.itemsize if block.dtype else 1)
        self.records[key] = Record(block.nbytes, block.chunks), count
        name = STORAGE_CLASSES[block.dtype._name] if block.dtype else self._untyped
        return name, key, block.device, count

    def _reference(self, block: _layout.Block) -> bytes:
        name, *rest = self._identity(block)
        kind = _global("torch.storage" if name == "UntypedStorage" else "torch", name)
        return _literal(("storage", kind, *rest, *self._suffix)) + pickle.BINPERSID

    def fill(self, saved: _Saved, place: _layout.Place) -> None:
        data, (block, offset, strides) = saved.data, place
        if saved.function is None:
            wanted = None if saved.is_untyped or not has_storage_class(data.dtype) else data.dtype
            if block.nbytes != data.nbytes or block.dtype is not wanted:
                block = _layout.plan([data])[0].block  # A file has no part of a storage.
                block.dtype = wanted
            saved.place.code = self._reference(block)
            return
        if min(strides, default=0) < 0:  # PyTorch has no such strides, so it gets a copy.
            copy = _layout.unexpanded(data).clone(memory_format=cygrad.contiguous_format)
            block, offset, strides = _layout.plan([copy.expand(data.shape)])[0]
            if place.block.is_shared:
                view = [self._identity(place.block), place.offset, place.strides]
                self.reversed_views[self._identity(block)[1]] = view
        version = "v2" if block.dtype else "v3"
        saved.function.code = _global("torch._utils", f"_rebuild_tensor_{version}")
        geometry = map(_literal, (offset, tuple(data.shape), strides))
        saved.place.code = b"".join([self._reference(block), *geometry])
        saved.options.code = b"" if block.dtype else _dtype(data.dtype)


def _without_frames(code: bytes) -> bytes:
    """Frames are optional, and filling a hole would make their lengths wrong."""
    cuts = [at or 0 for opcode, _, at in pickletools.genops(code) if opcode.name == "FRAME"]
    ranges = zip([0, *(at + 9 for at in cuts)], [*cuts, len(code)], strict=True)
    return b"".join(code[start:stop] for start, stop in ranges)


def dump(value: object, pickle_module: Any, protocol: int, is_legacy: bool) -> Pickled:
    reducer, file = _Reducer(protocol), io.BytesIO()

    class Pickler(pickle_module.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return None if type(value) in _PLAIN else reducer.persistent_id(value)

        def reducer_override(self, value: Any) -> Any:
            reduced = reducer.reduce(value)
            inherited = getattr(super(), "reducer_override", None)
            return inherited(value) if reduced is NotImplemented and inherited else reduced

    try:
        Pickler(file, protocol=protocol).dump(value)
        saved, holes, nonce = reducer.saved, reducer.holes, reducer.nonce
    finally:
        vars(reducer).clear()  # A class is freed only by the collector, and must hold no tensor.
    storages = _Storages(is_legacy)
    placed = list(zip(saved, _layout.plan([each.data for each in saved]), strict=True))
    for each, place in placed:
        if each.is_untyped:
            place.block.dtype = None
    for each, place in placed:
        storages.fill(each, place)
    code = _without_frames(file.getvalue()) if protocol > 3 else file.getvalue()
    marker = re.escape(pickle.LONG1 + b"\x11" + nonce) + b"(....)\1" + pickle.BINPERSID
    parts: list[Any] = re.split(marker, code, flags=re.DOTALL)
    parts[1::2] = [holes[int.from_bytes(number, "little") - 1].code for number in parts[1::2]]
    return Pickled(_joined(parts), storages.records, storages.reversed_views)
