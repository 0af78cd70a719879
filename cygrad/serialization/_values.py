"""The plain values that `load` admits: each class, with a way to make it from unchecked input."""

import argparse
import codecs
import datetime
import decimal
import fractions
import functools
import pathlib
import re
import types
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._compile.functions import compiled_again
from cygrad.serialization._budget import Budget
from cygrad.serialization._errors import require
from cygrad.serialization._machine import Pending
from cygrad.serialization._memory import plain
from cygrad.torch_version import TorchVersion

Maker = Callable[..., Any]

_LONGEST_SCALAR = 1 << 15  # In characters or bits. Some take quadratic time to make or compare.
_SCALARS = (type(None), bool, int, float, str, bytes)
_DTYPE_CODE = re.compile(r"b1|[iu][1248]|f(2|4|8|12|16)|c(8|16|24|32)|[mM]8|[SUV]\d{1,9}")
# A path of another system can only be a pure one here.
_PATHS = {
    "PosixPath": pathlib.PosixPath, "PurePosixPath": pathlib.PurePosixPath,
    "WindowsPath": pathlib.PureWindowsPath, "PureWindowsPath": pathlib.PureWindowsPath,
}  # fmt: skip
WITH_ATTRIBUTES = (OrderedDict, argparse.Namespace, types.SimpleNamespace)


def _is_scalar(value: Any, *others: type) -> bool:
    if type(value) in (str, bytes, int):
        return bool((value.bit_length() if type(value) is int else len(value)) <= _LONGEST_SCALAR)
    return type(value) in _SCALARS or type(value) in others


class Values:
    """`named` has what each name stands for, and `makers` what is called in its place, by id."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.named: dict[str, Any] = {}
        self.makers: dict[int, Maker] = {}
        self._admit_standard_library()
        self._admit_numpy()
        self._admit("torch.Tensor", Tensor)
        self._admit("torch.Size", cygrad.Size, self._size)
        self._admit("torch.device", cygrad.device, self._of_scalars(cygrad.device))
        self._admit(
            "torch.torch_version.TorchVersion", TorchVersion, self._of_scalars(TorchVersion)
        )
        self._admit("cygrad.Generator", cygrad.Generator, self._generator)
        # These only wrap what the file already holds.
        for name, wrap in ("compile", cygrad.compile), ("disable", cygrad.compiler.disable):
            self._admit(f"torch.compiler.{name}", wrap, lambda module, wrap=wrap: wrap(module))

    def _admit(self, name: str, value: Any, maker: Maker | None = None) -> None:
        self.named[name] = value
        if maker:
            self.makers[id(value)] = maker

    def find(self, module: str, name: str) -> Any:
        if module == "torch.nn.parameter" and f"{module}.{name}" not in self.named:
            self._admit_parameters()  # Only now, because `nn` takes long to import.
        if name in ("call_module", "compiled_again"):
            self._admit_compiled_calls()
        module = module.replace("numpy._core.", "numpy.core.").replace("pathlib._local", "pathlib")
        return self.named.get(f"{module}.{name}")

    def _admit_parameters(self) -> None:
        self._admit("torch.nn.parameter.Parameter", cygrad.nn.Parameter)
        for kind in cygrad.nn.UninitializedParameter, cygrad.nn.UninitializedBuffer:
            maker = self._of_scalars(kind, cygrad.dtype)
            self._admit(f"torch.nn.parameter.{kind.__name__}", kind, maker)

    def _admit_compiled_calls(self) -> None:
        """What `Module.compile` leaves in a module."""
        call = cygrad.nn.modules.module.call_module
        self._admit("cygrad.nn._dispatch.call_module", call)

        def again(function: Any, follows: Any) -> Any:
            require(function is call, "its pickle compiles what is not a module")
            return compiled_again(call, bool(follows))

        self._admit("cygrad._compile.functions.compiled_again", compiled_again, again)

    def _admit_standard_library(self) -> None:
        taken, keys = self._budget.taken, self._budget.keys
        makers: dict[Any, Maker | None] = {
            **dict.fromkeys((bool, int, float, str, list, tuple, dict)),
            set: lambda items=(): set(keys(list(taken(items, list, tuple)))),
            frozenset: lambda items=(): self.frozenset_of(list(taken(items, list, tuple))),
            bytes: lambda: b"",
            bytearray: lambda data=b"", encoding=None: bytearray(self._bytes(data)),
            OrderedDict: self._ordered_dict,
            Counter: lambda counts: Counter(self._copied(counts)),
            defaultdict: lambda factory=None: defaultdict(factory),
            deque: self._deque,
            argparse.Namespace: lambda: argparse.Namespace(),
            types.SimpleNamespace: lambda: types.SimpleNamespace(),
            fractions.Fraction: self._fraction,
            uuid.UUID: lambda: Pending(self._uuid),
            datetime.timezone: self._of_scalars(datetime.timezone, datetime.timedelta),
        }
        kind: Any
        for kind in complex, range, slice, decimal.Decimal, datetime.timedelta, datetime.date:
            makers[kind] = self._of_scalars(kind)
        for kind in datetime.time, datetime.datetime:
            makers[kind] = self._of_scalars(kind, datetime.timezone)
        for kind, maker in makers.items():
            self._admit(f"{kind.__module__}.{kind.__name__}", kind, maker)
        for name, kind in _PATHS.items():
            self._admit(f"pathlib.{name}", kind, self._of_scalars(kind))
        self._admit("builtins.Ellipsis", ...)
        self._admit("_codecs.encode", codecs.encode, lambda text, encoding: self._bytes(text))

    def _of_scalars(self, kind: Any, *others: type) -> Maker:
        def make(*parts: Any) -> Any:
            require(all(_is_scalar(x, *others) for x in parts), f"a {kind.__name__} is not valid")
            self._budget.spend(sum(each.__sizeof__() for each in parts))
            made = kind(*parts)
            # Their pickled form is not checked, but a copy is.
            return made.replace() if isinstance(made, (datetime.date, datetime.time)) else made

        return make

    def _bytes(self, data: Any) -> Any:
        self._budget.taken(data, str, bytes, bytearray)
        return data.encode("latin-1") if type(data) is str else data

    def frozenset_of(self, items: list[Any]) -> frozenset[Any]:
        made = frozenset(self._budget.keys(items))
        self._budget.nest(made, items)
        return made

    def _copied(self, mapping: Any) -> Any:
        self._budget.keys(list(self._budget.taken(mapping, dict)))
        return mapping

    def _ordered_dict(self, pairs: Any = ()) -> Any:
        taken = self._budget.taken
        pairs = [taken(pair, list, tuple) for pair in taken(pairs, list, tuple)]
        self._budget.keys([pair[0] for pair in pairs])
        return OrderedDict(pairs)

    def _deque(self, items: Any = (), maxlen: Any = None) -> Any:
        require(maxlen is None or type(maxlen) is int, "a deque is not valid")
        made = deque(self._budget.taken(items, list, tuple), maxlen)
        self._budget.nest(made, items)
        return made

    def _fraction(self, *parts: Any) -> Any:
        if len(parts) == 1:  # As text, in which an exponent could ask for any number of digits.
            parts = tuple(map(int, self._budget.taken(parts[0], str).split("/", 1)))
        require(all(type(each) is int and _is_scalar(each) for each in parts), "a bad Fraction")
        self._budget.spend(sum(each.bit_length() ** 2 >> 11 for each in parts))
        return fractions.Fraction(*parts)

    def _uuid(self, state: Any) -> Any:
        require(type(state) is dict and type(state["int"]) is int, "a UUID is not valid")
        return uuid.UUID(int=state["int"])

    def _size(self, lengths: Any) -> Any:
        self._budget.taken(lengths, tuple, list)
        require(all(type(each) is int for each in lengths), "a Size is not of integers")
        return cygrad.Size(lengths)

    def _generator(self, device: Any) -> Pending:
        def make(state: Any) -> Any:
            require(type(state) is Tensor and plain(state).nbytes < 9000, "a bad generator's state")
            return cygrad.Generator(self._budget.taken(device, str)).set_state(plain(state))

        return Pending(make)

    # NumPy's own `__setstate__` methods trust their input, so none of them is called.

    def _admit_numpy(self) -> None:
        for kind in {np.dtype(code).type for code in np.typecodes["All"]}:
            self._admit(f"numpy.{kind.__name__}", kind)
        self._admit("numpy.ndarray", np.ndarray)
        self._admit("numpy.dtype", np.dtype, lambda code, *_: self._blank_dtype(code))
        makers: dict[str, Maker] = {
            "multiarray._reconstruct": self._blank_array,
            "multiarray.scalar": lambda dtype, data: self._array(data, dtype, (), "C")[()],
            "numeric._frombuffer": self._array,
        }
        for name, maker in makers.items():
            self._admit(f"numpy.core.{name}", maker, maker)

    def _blank_dtype(self, code: Any) -> Pending:
        require(
            _DTYPE_CODE.fullmatch(self._budget.taken(code, str)),
            f"it has a NumPy array of {code!r:.20}, which can hold any object; if you trust the "
            "file, pass weights_only=False",
        )
        return Pending(functools.partial(self._dtype, code))

    def _dtype(self, code: str, state: Any) -> Any:
        taken = self._budget.taken
        _, order, subarray, names, fields, itemsize, *_ = taken(state, tuple)
        if subarray is not None:
            base, shape = taken(subarray, tuple)
            require(isinstance(base, np.dtype) and not base.shape, "a NumPy dtype is not valid")
            return self._shallow(np.dtype((base, tuple(self._size(shape)))))
        if names is not None:
            members = [
                taken(taken(fields, dict)[taken(x, str)], tuple) for x in taken(names, tuple)
            ]
            require(
                all(isinstance(kind, np.dtype) and type(at) is int for kind, at in members)
                and type(itemsize) is int,
                "a NumPy dtype is not valid",
            )
            formats, offsets = ([each[n] for each in members] for n in (0, 1))
            layout: Any = {"names": names, "formats": formats, "offsets": offsets}
            return self._shallow(np.dtype(layout | {"itemsize": itemsize}))
        require(taken(order, str) in ("<", ">", "|", "="), "a NumPy dtype is not valid")
        if code[0] in "mM":
            unit, count = taken(taken(state[8], tuple)[1], tuple)[:2]
            unit = self._bytes(unit).decode()
            require(type(count) is int and unit.isalpha(), "a NumPy dtype is not valid")
            code += "" if unit == "generic" else f"[{count}{unit}]"
        return np.dtype(order + code)

    def _shallow(self, dtype: Any, depth: int = 0) -> Any:
        """Count the fields of a record, which a few bytes could nest or multiply without end."""
        require(depth < 8, "a NumPy dtype is nested too deep")
        for field, *_ in (dtype.base.fields or {}).values():
            self._budget.spend(256)
            self._shallow(field, depth + 1)
        return dtype

    def _blank_array(self, kind: Any, *_: Any) -> Pending:
        require(kind is np.ndarray, "it has a subclass of NumPy's array; pass weights_only=False")

        def make(state: Any) -> Any:
            _, shape, dtype, by_columns, data = self._budget.taken(state, tuple)
            return self._array(data, dtype, shape, "F" if by_columns is True else "C")

        return Pending(make)

    def _array(self, data: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Any:
        require(isinstance(dtype, np.dtype) and type(order) is str, "a NumPy array is not valid")
        data, shape = self._bytes(data), tuple(self._size(shape))
        require(min(shape, default=0) >= 0 and len(shape) <= 64, "a NumPy array is not valid")
        if not shape and not self._shallow(dtype).itemsize:  # An empty string.
            return np.zeros((), dtype)
        array = np.frombuffer(bytearray(data), dtype)
        if axes is not None:
            return array.reshape(shape).transpose(self._size(axes))
        return array.reshape(shape, order=order)
