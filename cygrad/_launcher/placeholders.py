"""Stand-ins for what PyTorch has and cygrad lacks. They can be mentioned, and raise when used."""

import abc
import functools
import linecache
import sys
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, NoReturn


class Lacking(abc.ABCMeta):
    """The class of a placeholder, which is a class so that it can be subclassed and tested for.

    `_lacks` is PyTorch's dotted name. Only the placeholder itself has `_member`, to find the
    names below it.
    """

    _lacks: str

    def __getattr__(cls, name: str) -> Any:
        if "_member" not in vars(cls) or is_special(name) or name in _PROBES:
            raise AttributeError(f"{cls!r} has no attribute {name!r}")
        return vars(cls)["_member"](name)

    def _refuse(cls, *args: Any, **kwargs: Any) -> NoReturn:
        needs = "" if "_member" in vars(cls) else f", which {cls.__name__} derives from"
        raise NotImplementedError(f"cygrad lacks {cls._lacks}{needs}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        """As a library loads, it decorates functions and fills tables. Their use raises instead."""
        caller = sys._getframe(1)
        if "_member" in vars(cls) and _is_importing(caller):
            line = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
            wraps = len(args) == 1 and isinstance(args[0], FunctionType) and not kwargs
            makes = _names_a_class(cls) and "(" not in cls.__name__
            if wraps or makes or line.lstrip().startswith("@"):
                return placeholder(cls._lacks.removesuffix("()") + "()", cls._member.func)
        cls._refuse()

    __iter__ = __contains__ = __int__ = __float__ = __enter__ = __exit__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __mul__ = __setitem__ = _refuse

    def __bool__(cls) -> bool:
        # A class is true. Any other name may be a flag, whose value nobody knows.
        if "_member" in vars(cls) and not _names_a_class(cls):
            cls._refuse()
        return True

    def __getitem__(cls, parameters: Any) -> "Lacking":
        return cls  # A generic class in an annotation.

    def __str__(cls) -> str:
        return cls._lacks if "_member" in vars(cls) else repr(cls)  # Libraries parse a dtype's.

    def __repr__(cls) -> str:
        return (
            f"<{cls._lacks}, which cygrad lacks>" if "_member" in vars(cls) else super().__repr__()
        )


# What the standard library asks any class, to learn what kind it is.
_PROBES = frozenset({"_is_protocol", "_is_runtime_protocol", "_fields", "_partialmethod"})


def _names_a_class(cls: type) -> bool:
    return cls.__name__.lstrip("_")[:1].isupper()


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


@functools.cache
def placeholder(path: str, find: Callable[[str, str], Any]) -> type:
    """The stand-in for a dotted name. `find(path, name)` gives its attributes."""
    module, _, name = path.rpartition(".")
    members: dict[str, Any] = {"__module__": module, "__doc__": f"cygrad lacks {path}."}
    # These have to work in `except` and in filters of warnings. Nothing ever raises them.
    if name.endswith(("Error", "Exception", "Warning")) and name.lstrip("_")[:1].isupper():
        return type(name, (Warning if name.endswith("Warning") else RuntimeError,), members)
    members |= {"_lacks": path, "_member": functools.partial(find, path)}
    members["__init_subclass__"] = classmethod(lambda cls, **options: None)
    return Lacking(name, (), members)


class LackingMember:
    """A member of a class that cygrad has. It can be named on the class, and no instance has it."""

    def __init__(self, path: str, find: Callable[[str, str], Any]) -> None:
        self.path, self.find = path, find

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is not None:
            raise AttributeError(f"cygrad lacks {self.path}")
        return placeholder(self.path, self.find)
