"""Reads pickles as data. It imports nothing that they name, and calls only what it is given.

`pickle.Unpickler` will not do, even with `find_class` overridden: a few bytes can make it allocate
gigabytes, set attributes on anything it is handed, or overflow the stack by hashing a deep tuple.
"""

import pickletools
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from typing import IO, Any, NamedTuple

from cygrad.serialization._memory import CheckpointError, require

_LITERALS = {
    "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT", "UNICODE",
    "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8",
    "BYTEARRAY8", "BINSTRING", "SHORT_BINSTRING",
}  # fmt: skip
_CONSTANTS: dict[str, Callable[[], Any]] = {
    "NONE": lambda: None, "NEWTRUE": lambda: True, "NEWFALSE": lambda: False, "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set,
}  # fmt: skip
_LARGEST_KEY = 100


class Builder(NamedTuple):
    """Stands for a function or a class that a pickle may call."""

    call: Callable[..., Any]


def checked_keys(keys: Iterable[Any]) -> list[Any]:
    """Refuse keys that would take long, or a deep stack, to hash."""
    keys = list(keys)
    for key in keys:
        parts = [key]
        for part in parts:
            if isinstance(part, (tuple, frozenset)):
                require(len(parts) + len(part) <= _LARGEST_KEY, "a dict or a set has a huge key")
                parts += part
    return keys


class Unpickler:
    """A subclass says what names, persistent ids and states mean."""

    def find(self, module: str, name: str) -> Any:
        raise NotImplementedError

    def persistent(self, identity: Any) -> Any:
        raise NotImplementedError

    def set_state(self, target: Any, state: Any) -> None:
        raise NotImplementedError

    def read(self, stream: IO[bytes]) -> Any:
        """Read one pickle. `stream` must be in memory, where a false length allocates nothing."""
        self._stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        memo: dict[Any, Any] = {}
        for opcode, argument, _ in pickletools.genops(stream):
            name = opcode.name
            if name in _LITERALS:
                self._stack.append(argument)
            elif name in _CONSTANTS:
                self._stack.append(_CONSTANTS[name]())
            elif name in ("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"):
                memo[len(memo) if name == "MEMOIZE" else argument] = self._stack[-1]
            elif name in ("BINGET", "LONG_BINGET", "GET"):
                self._stack.append(memo[argument])
            elif name == "MARK":
                self._below_marks.append(self._stack)
                self._stack = []
            elif name not in ("PROTO", "FRAME", "STOP"):
                result = self._combine(name, argument)
                self._stack.append(result)
        require(len(self._stack) == 1 and not self._below_marks, "its pickle is unbalanced")
        return self._stack[0]

    def _take(self, count: int | None = None) -> list[Any]:
        """The top of the stack: so many values, or all since the last mark."""
        if count is None:
            taken, self._stack = self._stack, self._below_marks.pop()
            return taken
        return [self._stack.pop() for _ in range(count)][::-1]

    def _top(self, *kinds: type) -> Any:
        target = self._stack.pop()
        require(type(target) in kinds, f"its pickle adds items to a {type(target).__name__}")
        return target

    def _combine(self, name: str, argument: Any) -> Any:
        match name:
            case "TUPLE":
                return tuple(self._take())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._take(int(name[-1])))
            case "FROZENSET":
                return frozenset(checked_keys(self._take()))
            case "APPEND" | "APPENDS":
                items, target = self._take(1 if name == "APPEND" else None), self._top(list)
                target.extend(items)
            case "ADDITEMS":
                items, target = self._take(), self._top(set)
                target.update(checked_keys(items))
            case "SETITEM" | "SETITEMS":
                items = self._take(2 if name == "SETITEM" else None)
                target = self._top(dict, OrderedDict, Counter)
                for key, value in zip(checked_keys(items[::2]), items[1::2], strict=True):
                    target[key] = value
            case "GLOBAL" | "STACK_GLOBAL":
                names = argument.split(" ", 1) if name == "GLOBAL" else self._take(2)
                require(all(type(each) is str for each in names), "its pickle has a bad name")
                return self.find(*names)
            case "REDUCE" | "NEWOBJ":
                builder, arguments = self._take(2)
                require(type(builder) is Builder, f"its pickle calls a {type(builder).__name__}")
                require(type(arguments) is tuple and len(arguments) < 10, "a call's form is wrong")
                return builder.call(*arguments)
            case "BUILD":
                target, state = self._take(2)
                self.set_state(target, state)
            case "BINPERSID":
                return self.persistent(self._stack.pop())
            case _:
                raise CheckpointError(f"its pickle uses the instruction {name}, which is refused")
        return target
