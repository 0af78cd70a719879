"""Keeps the memory, time and stack that a pickle takes in proportion to its size."""

from collections import defaultdict, deque
from collections.abc import Collection
from fractions import Fraction
from typing import Any

from cygrad.serialization._errors import CheckpointError, require

_DEEPEST = 200
# Python frees or hashes these by recursion in C, with no check of the stack.
_UNGUARDED = frozenset({tuple, frozenset, deque, defaultdict})


class Budget:
    """A pickle can name one large value many times, so each use of it is counted, in bytes."""

    def __init__(self, size: int) -> None:
        self._left = 128 * size + (1 << 24)
        # By id. Each holds its value too, so that the id is not used again.
        self._weights: dict[int, tuple[int, Any]] = {}
        self._heights: dict[int, tuple[int, Any]] = {}
        self._nested_queues: dict[int, Any] = {}
        self._keys_by_hash: dict[int, list[Any]] = {}

    def spend(self, amount: int) -> None:
        self._left -= amount
        require(self._left >= 0, "it asks for far more memory or time than its size explains")

    def taken(self, value: Any, *kinds: type) -> Any:
        """A value that is about to be copied or parsed."""
        if type(value) not in kinds:
            raise CheckpointError(f"its pickle has a {type(value).__name__} out of place")
        self.spend(len(value) * (1 if isinstance(value, (str, bytes, bytearray)) else 64))
        return value

    def nest(self, parent: Any, children: Collection[Any]) -> None:
        if type(parent) not in _UNGUARDED or _UNGUARDED.isdisjoint(map(type, children)):
            return
        nested = [each for each in children if type(each) in _UNGUARDED]
        height = 1 + max(self._heights.get(id(each), (0,))[0] for each in nested)
        if height > self._heights.get(id(parent), (0,))[0]:
            # One that grows after it was nested would hide the depth from those around it.
            is_known = id(parent) not in self._nested_queues
            require(height <= _DEEPEST and is_known, "its containers are nested too deep")
            self._heights[id(parent)] = height, parent
        self._nested_queues |= {id(x): x for x in nested if type(x) in (deque, defaultdict)}

    def keys(self, keys: list[Any]) -> list[Any]:
        """Keys that are about to be hashed and compared."""
        for key in keys:
            if type(key) is str:
                self._left -= len(key) >> 5
            elif type(key) is not int or key.bit_length() > 60:
                self._check_key(key)
        self.spend(0)
        return keys

    def _check_key(self, key: Any) -> None:
        weight = self._weight(key, 0)
        self.spend(weight)
        rivals = self._keys_by_hash.setdefault(hash(key), [])
        self.spend(weight * len(rivals))  # A dict compares it with each key of the same hash.
        if key not in rivals:
            rivals.append(key)

    def _weight(self, key: Any, depth: int) -> int:
        if isinstance(key, (str, bytes)):
            return 1 + (len(key) >> 5)
        if isinstance(key, int):
            return (1 + (key.bit_length() >> 8)) ** 2  # As in a comparison with a `Decimal`.
        if isinstance(key, (range, slice)):
            parts: Any = key.start, key.stop, key.step
        elif isinstance(key, Fraction):
            parts = key.as_integer_ratio()
        elif isinstance(key, (tuple, frozenset)):
            parts = key
        else:
            return 4
        if id(key) not in self._weights:
            require(depth <= _DEEPEST, "its containers are nested too deep")
            weight = 1 + sum(self._weight(each, depth + 1) for each in parts)
            self._weights[id(key)] = weight, key
        return self._weights[id(key)][0]
