"""Follows a pickle's instructions, and leaves all that could do harm to a subclass.

`pickle.Unpickler` will not do, even with `find_class` overridden: a few bytes can make it allocate
gigabytes, set attributes on anything it is handed, or overflow the stack by hashing a deep tuple.
"""

import _compat_pickle  # type: ignore[import-not-found]
import pickletools
from collections.abc import Callable
from typing import IO, Any

from cygrad.serialization._budget import Budget
from cygrad.serialization._errors import CheckpointError, require
from cygrad.serialization._rebuilding import storage_class

_OPCODES = {each.code.encode("latin-1"): each for each in pickletools.opcodes}
_LITERALS = {
    "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT", "UNICODE",
    "SHORT_BINUNICODE", "SHORT_BINBYTES",
}  # fmt: skip
_CONSTANTS: dict[str, Callable[[], Any]] = {
    "NONE": lambda: None, "NEWTRUE": lambda: True, "NEWFALSE": lambda: False, "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set,
}  # fmt: skip


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


class Pending:
    """Holds the place of a value that can only be made once its state has been checked."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self.make = make
        self.memo_keys: list[int] = []


class Machine:
    """By itself it imports and calls nothing, and only notes what the pickle refers to."""

    def __init__(
        self, size: int, budget: Budget, encoding: str = "latin-1", errors: str = "strict"
    ) -> None:
        self._size, self._budget, self._encoding, self._errors = size, budget, encoding, errors
        self.names: dict[tuple[str, str], None] = {}
        self.persistent_ids: list[Any] = []
        # The bytes that give a value's length, and how to read it.
        self._sized: dict[str, tuple[int, Callable[[bytes], Any]]] = {
            "BINUNICODE": (4, _text), "BINUNICODE8": (8, _text), "BINBYTES": (4, bytes),
            "BINBYTES8": (8, bytes), "BYTEARRAY8": (8, bytearray),
            "BINSTRING": (4, self._old_text), "SHORT_BINSTRING": (1, self._old_text),
            "LONG4": (4, lambda data: int.from_bytes(data, "little", signed=True)),
        }  # fmt: skip

    def find(self, module: str, name: str) -> Any:
        self.names[module, name] = None
        return storage_class(module, name)

    def persistent(self, identity: Any) -> Any:
        self.persistent_ids.append(identity)

    def tuple_of(self, items: list[Any]) -> Any:
        return tuple(items)

    def frozenset_of(self, items: list[Any]) -> Any:
        return None

    def append(self, target: Any, items: list[Any]) -> None:
        """Add to a list, or to what acts like one."""

    def add(self, target: Any, items: list[Any]) -> None:
        """Add to a set."""

    def set_items(self, target: Any, keys: list[Any], values: list[Any]) -> None:
        """Add to a mapping."""

    def call(self, function: Any, arguments: Any) -> Any:
        return None

    def create(self, kind: Any, arguments: Any, keywords: Any) -> Any:
        return None

    def set_state(self, target: Any, state: Any) -> None:
        """Give an object its attributes."""

    def _old_text(self, data: bytes) -> Any:
        return data if self._encoding == "bytes" else data.decode(self._encoding, self._errors)

    def read(self, stream: IO[bytes]) -> Any:
        self._stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._protocol = 0
        while True:
            code = stream.read(1)
            if (opcode := _OPCODES.get(code)) is None:
                fault = f"is corrupt: {code!r} is no instruction" if code else "is truncated"
                raise CheckpointError(f"its pickle {fault}")
            name = opcode.name
            if name in self._sized:
                self._stack.append(self._read_sized(stream, *self._sized[name]))
                continue
            if name == "GLOBAL":
                lines = stream.readline(1000), stream.readline(1000)
                require(all(x.endswith(b"\n") for x in lines), "a name in its pickle is truncated")
                self._stack.append(self._find(*(each[:-1].decode() for each in lines)))
                continue
            argument: Any = opcode.arg.reader(stream) if opcode.arg else None
            if name in _LITERALS:
                self._stack.append(argument)
            elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
                key = len(self._memo) if argument is None else argument
                value = self._memo[key] = self._stack[-1]
                if type(value) is Pending:
                    value.memo_keys.append(key)
            elif name in ("BINGET", "LONG_BINGET"):
                self._stack.append(self._memo[argument])
            elif name in _CONSTANTS:
                self._budget.spend(224 if name == "EMPTY_SET" else 64)
                self._stack.append(_CONSTANTS[name]())
            elif name == "STOP":
                require(len(self._stack) == 1 and not self._below_marks, "its pickle is unbalanced")
                return self._stack[0]
            else:
                self._follow(name, argument)

    def _read_sized(self, stream: IO[bytes], width: int, convert: Callable[[bytes], Any]) -> Any:
        length = int.from_bytes(stream.read(width), "little")
        if length > self._size or len(data := stream.read(length)) != length:
            raise CheckpointError(f"its pickle is truncated: a value claims {length} bytes")
        return convert(data)

    def _find(self, module: Any, name: Any) -> Any:
        require(
            all(type(each) is str and len(each) < 1000 for each in (module, name)),
            "its pickle has a bad name",
        )
        if self._protocol < 3:  # These spell the standard library as Python 2 did.
            default = _compat_pickle.IMPORT_MAPPING.get(module, module), name
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), default)
        return self.find(module, name)

    def _take(self, count: int | None = None) -> list[Any]:
        """The top of the stack: so many values, or all since the last mark."""
        if count is None:
            taken, self._stack = self._stack, self._below_marks.pop()
            return taken
        return [self._stack.pop() for _ in range(count)][::-1]

    def _follow(self, name: str, argument: Any) -> None:
        self._budget.spend(48)
        match name:
            case "MARK":
                self._below_marks.append(self._stack)
                self._stack = []
            case "APPEND" | "APPENDS":
                items = self._take(1 if name == "APPEND" else None)
                self.append(self._stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._take(2 if name == "SETITEM" else None)
                self.set_items(self._stack[-1], items[::2], items[1::2])
            case "ADDITEMS":
                items = self._take()
                self.add(self._stack[-1], items)
            case "BUILD":
                state, target = self._stack.pop(), self._stack[-1]
                if type(target) is Pending:
                    self._stack[-1] = target.make(state)
                    while target.memo_keys:
                        self._memo[target.memo_keys.pop()] = self._stack[-1]
                else:
                    self.set_state(target, state)
            case "POP" | "POP_MARK":  # A tuple that contains itself needs these.
                self._take(1 if name == "POP" and self._stack else None)
            case "PROTO":
                self._protocol = argument
            case "FRAME":
                pass
            case _:
                result = self._result_of(name)
                self._stack.append(result)

    def _result_of(self, name: str) -> Any:
        match name:
            case "TUPLE":
                return self.tuple_of(self._take())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return self.tuple_of(self._take(int(name[-1])))
            case "FROZENSET":
                return self.frozenset_of(self._take())
            case "STACK_GLOBAL":
                return self._find(*self._take(2))
            case "REDUCE":
                return self.call(*self._take(2))
            case "NEWOBJ":
                kind, arguments = self._take(2)
                return self.create(kind, arguments, {})
            case "NEWOBJ_EX":
                return self.create(*self._take(3))
            case "BINPERSID":
                return self.persistent(self._stack.pop())
        raise CheckpointError(f"its pickle uses the instruction {name}, which is refused")
