"""The version of PyTorch whose API cygrad follows."""

import operator
import re
from collections.abc import Callable
from typing import Any

from cygrad._version import API_VERSION

__all__ = ["TorchVersion"]
__dir__ = __all__.copy

_VERSION = re.compile(r"v?(\d+(?:\.\d+)*)(?:[.-]?(dev|a|b|rc|post)(\d*)(?:\.dev\d*)?)?(?:\+(.+))?")
_STAGES = ("dev", "a", "b", "rc", None, "post")


def _key(version: object) -> tuple[Any, ...] | None:
    """What orders a version, which may be text, a sequence of numbers or an object that prints."""
    text = ".".join(map(str, version)) if isinstance(version, (tuple, list)) else str(version)
    if not (parts := _VERSION.fullmatch(text)):
        return None
    release = [int(each) for each in parts[1].split(".")]
    while release and not release[-1]:
        release.pop()
    return release, _STAGES.index(parts[2]), int(parts[3] or 0), parts[4] or ""


def _comparison(name: str) -> Callable[[str, object], Any]:
    def compare(self: str, other: object) -> Any:
        keys = _key(self), _key(other)
        return getattr(str, name)(self, other) if None in keys else getattr(operator, name)(*keys)

    return compare


class TorchVersion(str):
    """Text that compares as a version: with other text, tuples and `packaging`'s versions."""

    __slots__ = ()
    __hash__ = str.__hash__
    __eq__, __ne__ = _comparison("__eq__"), _comparison("__ne__")  # type: ignore[assignment]
    __lt__, __le__ = _comparison("__lt__"), _comparison("__le__")  # type: ignore[assignment]
    __gt__, __ge__ = _comparison("__gt__"), _comparison("__ge__")  # type: ignore[assignment]


__version__ = TorchVersion(API_VERSION)
