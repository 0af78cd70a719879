"""The default way to load: plain values, and what the user has allowed by name."""

import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from typing import IO, Any

import cygrad
from cygrad.serialization import _names
from cygrad.serialization._budget import Budget
from cygrad.serialization._errors import CheckpointError, require
from cygrad.serialization._machine import Machine, Pending
from cygrad.serialization._rebuilding import Rebuilder
from cygrad.serialization._values import WITH_ATTRIBUTES, Values


def names_of(entries: Iterable[Any]) -> dict[str, Any]:
    """What each name means, for the entries of `add_safe_globals`."""
    named = {}
    for entry in entries:
        value, name = entry if isinstance(entry, tuple) else (entry, None)
        if name is None:
            name = f"{value.__module__}.{getattr(value, '__qualname__', value.__name__)}"
            if _names.is_ours(value) and (theirs := _names.name_in_files(value)):
                named[".".join(theirs)] = value
        named[name] = value
    return named


class SafeUnpickler(Machine):
    def __init__(
        self, rebuilder: Rebuilder, size: int, allowed: Iterable[Any], budget: Budget, **text: str
    ) -> None:
        super().__init__(size, budget, **text)
        self._rebuilder, self._values = rebuilder, Values(budget)
        rebuilder.spend = budget.spend
        self._allowed = names_of(allowed)
        # By id: the allowed things that the file has named, and all that it has made.
        self._trusted: dict[int, Any] = {}
        self._instances: dict[int, Any] = {}
        self._unfinished = 0

    def load(self, stream: IO[bytes]) -> tuple[Any, list[Any]]:
        """The value, and the instances of allowed classes in it. It can be called once."""
        try:
            value = self.read(stream)
            require(not self._unfinished, "a value in its pickle lacks its state")
            return value, list(self._instances.values())
        finally:  # Both are in cycles, which must not keep what was loaded alive.
            vars(self._budget).clear()
            vars(self).clear()

    def admits(self, module: str, name: str) -> Any:
        """What a name stands for, or None."""
        module, name = _names.usual(module, name)
        known = self._rebuilder.find(module, name)
        known = self._values.find(module, name) if known is None else known
        if known is None and (known := self._allowed.get(f"{module}.{name}")) is not None:
            self._trusted[id(known)] = known
        return known

    def find(self, module: str, name: str) -> Any:
        if (found := self.admits(module, name)) is not None:
            return found
        path = f"{module}.{name}"
        if module == "torch._utils" or (module == "torch" and name not in dir(cygrad)):
            raise lacking(module, name)  # A quantised tensor, or a dtype.
        raise CheckpointError(
            f"it needs {path!r:.200}, and by default load() runs no code that a file names. If you "
            f"trust the file, allow it with serialization.add_safe_globals([{name!s:.100}]) or "
            "serialization.safe_globals, or pass weights_only=False"
        )

    def persistent(self, identity: Any) -> Any:
        return self._rebuilder.persistent(identity)

    def tuple_of(self, items: list[Any]) -> Any:
        made = tuple(items)
        self._budget.nest(made, items)
        return made

    def frozenset_of(self, items: list[Any]) -> Any:
        return self._values.frozenset_of(items)

    def _check_target(self, target: Any, *kinds: type) -> None:
        if type(target) not in kinds and id(target) not in self._instances:
            raise CheckpointError(f"its pickle changes a {type(target).__name__}")

    def append(self, target: Any, items: list[Any]) -> None:
        self._check_target(target, list, deque)
        self._budget.nest(target, items)
        for item in items:
            target.append(item)

    def add(self, target: Any, items: list[Any]) -> None:
        self._check_target(target, set)
        target.update(self._budget.keys(items))

    def set_items(self, target: Any, keys: list[Any], values: list[Any]) -> None:
        self._check_target(target, dict, OrderedDict, Counter, defaultdict)
        self._budget.nest(target, keys + values)
        for key, value in zip(self._budget.keys(keys), values, strict=True):
            target[key] = value

    def call(self, function: Any, arguments: Any) -> Any:
        return self._make(function, arguments, {}, is_new=False)

    def create(self, kind: Any, arguments: Any, keywords: Any) -> Any:
        return self._make(kind, arguments, keywords, is_new=True)

    def _make(self, function: Any, arguments: Any, keywords: Any, is_new: bool) -> Any:
        self._budget.taken(arguments, tuple)
        self._budget.taken(keywords, dict)
        maker = self._values.makers.get(id(function))
        if maker is None and any(function is each for each in self._rebuilder.functions.values()):
            maker = function
        if maker is not None:
            made = maker(*arguments)
            if type(made) is Pending:
                self._unfinished += 1
                return Pending(lambda state: self._finish(made, state))
            return made
        if id(function) not in self._trusted:
            name = getattr(function, "__name__", None) if callable(function) else None
            raise CheckpointError(
                f"its pickle calls {name or 'a value'}, which is refused; if you trust the file, "
                "pass weights_only=False"
            )
        made = (
            function.__new__(function, *arguments, **keywords) if is_new else function(*arguments)
        )
        if id(type(made)) in self._trusted:
            self._instances[id(made)] = made
        return made

    def _finish(self, pending: Pending, state: Any) -> Any:
        self._unfinished -= 1
        return pending.make(state)

    def set_state(self, target: Any, state: Any) -> None:
        self._check_target(target, *WITH_ATTRIBUTES)
        if id(target) not in self._instances:
            for name in self._budget.taken(state, dict):
                require(
                    type(name) is str
                    and not (name.startswith("__") or hasattr(type(target), name)),
                    f"its pickle hides a method of a {type(target).__name__}",
                )
            vars(target).update(state)
        elif hasattr(type(target), "__setstate__"):
            target.__setstate__(state)
        else:
            attributes, slots = state if type(state) is tuple else (state, None)
            if attributes is not None:
                vars(target).update(self._budget.taken(attributes, dict))
            for name, value in self._budget.taken({} if slots is None else slots, dict).items():
                slot = getattr(type(target), name, None)
                require(type(slot) is types.MemberDescriptorType, "an object lacks a saved slot")
                slot.__set__(target, value)  # type: ignore[union-attr]


def lacking(module: str, name: str) -> CheckpointError:
    return CheckpointError(f"it needs {f'{module}.{name}'!r:.200}, which cygrad lacks")
