"""The table from NumPy's functions to their counterparts.

A counterpart has NumPy's signature. An argument that it annotates as `Tensor` arrives as one,
whatever array-like value the caller gave.
"""

import inspect
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np

from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import apart_from, operand

Function = TypeVar("Function", bound=Callable[..., Any])


class Counterpart:
    def __init__(self, function: Callable[..., Any], always: bool, target: str) -> None:
        self.function, self.always, self.target = function, always, target

    @cached_property
    def parameters(self) -> tuple[list[str], set[str]]:
        """The names of the positional parameters, and those of all that take tensors."""
        found = inspect.getfullargspec(self.function)
        tensors = {name for name, kind in found.annotations.items() if kind is Tensor}
        return found.args, tensors

    def written(self, args: Any, kwargs: dict[str, Any]) -> Any:
        """The argument that the call writes to, if there is one."""
        return dict(zip(self.parameters[0], args, strict=False), **kwargs).get(self.target)

    def apart_from_out(self, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments, with copies of the inputs that `out` will overwrite."""
        out, names = self.written(args, kwargs), self.parameters[0]
        if self.target != "out" or out is None:
            return args, kwargs
        place = names.index("out") if "out" in names else -1
        args = [each if i == place else apart_from(each, out) for i, each in enumerate(args)]
        return args, {key: x if key == "out" else apart_from(x, out) for key, x in kwargs.items()}

    def __call__(self, args: Any, kwargs: dict[str, Any]) -> Any:
        names, tensors = self.parameters
        args = [
            operand(each) if i < len(names) and names[i] in tensors else each
            for i, each in enumerate(args)
        ]
        kwargs = {name: operand(each) if name in tensors else each for name, each in kwargs.items()}
        return self.function(*args, **kwargs)


FUNCTIONS: dict[Any, Counterpart] = {}


def implements(
    names: str, always: bool = False, target: str = "out"
) -> Callable[[Function], Function]:
    """Register a counterpart under names in `numpy`, skipping those that this version lacks.

    With `always` it also runs when no tensor is tracked, so that the result is always a tensor.
    `target` names the argument that it writes to.
    """

    def register(function: Function) -> Function:
        for name in names.split():
            *path, last = name.split(".")
            original = vars(reduce(getattr, path, np)).get(last)
            if original is not None:
                FUNCTIONS[original] = Counterpart(function, always, target)
        return function

    return register
