"""What `compile` gives for a module: another name for it, through which calls are followed."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from cygrad import compiler
from cygrad._compile.functions import CompiledFunction
from cygrad.nn.modules.module import Module

_OWN = frozenset((
    "_orig_mod", "_compiled_call", "_called_through", "__call__", "__copy__", "__reduce_ex__",
))  # fmt: skip
# These return the module, and a chain of them is to end in the compiled one.
_CHAINED = frozenset((
    "apply", "bfloat16", "cpu", "cuda", "double", "eval", "float", "half", "requires_grad_",
    "share_memory", "to", "to_empty", "train", "type", "_apply",
))  # fmt: skip
_SPECIAL = tuple(f"__{name}__" for name in (
    "str", "bool", "len", "iter", "next", "reversed", "contains", "getitem", "setitem", "delitem",
    "enter", "exit", "neg", "invert",
    *(side + name for side in ("", "r", "i") for name in (
        "add", "sub", "mul", "matmul", "truediv", "pow", "and", "or", "xor", "lshift", "rshift",
    )),
))  # fmt: skip


class CompiledModule(Module):
    """All its attributes are the original's, its class and its `state_dict` among them."""

    __slots__ = ("_compiled_call", "_orig_mod")

    def __init__(self, module: Module, book: Any) -> None:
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

    def __copy__(self) -> Module:
        return compiled_module(copy.copy(self._orig_mod), self._compiled_call._book)

    def __dir__(self) -> list[str]:
        return dir(self._orig_mod)

    def __repr__(self) -> str:
        return repr(self._orig_mod)


def _forwarder(name: str) -> Callable[..., Any]:
    def forward(self: CompiledModule, *args: Any) -> Any:
        result = getattr(self._orig_mod, name)(*args)
        return self if result is self._orig_mod else result

    return forward


@functools.cache
def _class_with(names: tuple[str, ...]) -> type[CompiledModule]:
    methods = {name: _forwarder(name) for name in names}
    return type("CompiledModule", (CompiledModule,), {"__module__": __name__, **methods})


def compiled_module(module: Module, book: Any) -> CompiledModule:
    """Python finds special methods on the class, so this one has just those of the original's."""
    module = original_of(module)
    names = tuple(name for name in _SPECIAL if getattr(type(module), name, None) is not None)
    return _class_with(names)(module, book)


def original_of(module: Module) -> Module:
    return module._orig_mod if isinstance(module, CompiledModule) else module
