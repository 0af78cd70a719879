"""What `compile` gives for a module: another name for it, through which calls are followed."""

import functools
from collections.abc import Iterator
from typing import Any

from cygrad import compiler
from cygrad._compile.functions import CompiledFunction
from cygrad.nn.modules.module import Module

_OWN = frozenset(("_orig_mod", "_compiled_call", "__reduce_ex__", "__call__", "_called_through"))
# These return the module, and a chain of them is to end in the compiled one.
_CHAINED = frozenset((
    "apply", "bfloat16", "cpu", "cuda", "double", "eval", "float", "half", "requires_grad_",
    "share_memory", "to", "to_empty", "train", "type", "_apply",
))  # fmt: skip


class CompiledModule(Module):
    """All its attributes are the original's, its class and its `state_dict` among them."""

    __slots__ = ("_compiled_call", "_orig_mod")

    def __init__(self, module: Module, book: Any) -> None:
        module = module._orig_mod if type(module) is CompiledModule else module
        object.__setattr__(self, "_orig_mod", module)
        object.__setattr__(self, "_compiled_call", CompiledFunction(module, book))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return object.__getattribute__(self, "_compiled_call")(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN:
            return object.__getattribute__(self, name)
        module = object.__getattribute__(self, "_orig_mod")
        found = getattr(module, name)
        if name == "forward":
            return CompiledFunction(found, self._compiled_call._book)
        if name == "__deepcopy__":
            return lambda memo: self.__reduce_ex__(2)[0](found(memo))
        if name not in _CHAINED or not callable(found) or isinstance(found, Module):
            return found

        @functools.wraps(found)
        def chained(*args: Any, **kwargs: Any) -> Any:
            result = found(*args, **kwargs)
            return self if result is module else result

        return chained

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_orig_mod"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._orig_mod, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        follows = self._compiled_call._book is not None
        return compiler.compile if follows else compiler.disable, (self._orig_mod,)

    def __dir__(self) -> list[str]:
        return dir(self._orig_mod)

    def __repr__(self) -> str:
        return repr(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._orig_mod)

    def __contains__(self, key: Any) -> bool:
        return key in self._orig_mod

    def __getitem__(self, key: Any) -> Any:
        return self._orig_mod[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._orig_mod[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._orig_mod[key]
