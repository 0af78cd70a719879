"""cygrad has no TorchScript. Scripted and traced code stays the Python code that it was."""

from collections.abc import Callable
from typing import Any, Final, NoReturn, TypeVar

from cygrad.nn import Module

__all__ = [
    "Final", "ScriptModule", "annotate", "export", "ignore", "is_scripting", "is_tracing", "load",
    "save", "script", "script_if_tracing", "script_method", "trace", "unused",
]  # fmt: skip
__dir__ = __all__.copy

_T = TypeVar("_T")


class ScriptModule(Module):
    """A base class for modules with `script_method`s. It is an ordinary module."""


def script(obj: _T) -> _T:
    """The function, class or module itself."""
    return obj


def trace(
    func: Callable[..., Any],
    example_inputs: Any = None,
    *,
    check_trace: bool = True,
    check_inputs: Any = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    example_kwarg_inputs: dict[str, Any] | None = None,
) -> Any:
    """`func` itself, once it has run on the example. Its branches go on following its inputs.

    The checks compare a trace with its function, so here they always hold.
    """
    if (example_inputs is None) == (example_kwarg_inputs is None):
        raise RuntimeError("trace() needs either example_inputs or example_kwarg_inputs")
    if example_kwarg_inputs is not None:
        func(**example_kwarg_inputs)
    else:
        func(*(example_inputs if isinstance(example_inputs, (tuple, list)) else [example_inputs]))
    return func


def ignore(drop: Any = False) -> Any:
    """Leave a function as Python code, as all are. Works with or without brackets."""
    return drop if callable(drop) or isinstance(drop, property) else script


def unused(fn: _T) -> _T:
    """`fn` itself."""
    return fn


def export(fn: _T) -> _T:
    """`fn` itself."""
    return fn


def script_method(fn: _T) -> _T:
    """`fn` itself."""
    return fn


def script_if_tracing(fn: _T) -> _T:
    """`fn` itself."""
    return fn


def annotate(the_type: Any, the_value: _T) -> _T:
    """`the_value`. The type is a note for a compiler."""
    return the_value


def is_scripting() -> bool:
    """False."""
    return False


def is_tracing() -> bool:
    """False."""
    return False


def save(m: Any, f: Any) -> NoReturn:
    """Raises, since there is no program to save apart from your source."""
    raise NotImplementedError("cygrad lacks TorchScript files; save the module's state_dict()")


def load(f: Any, map_location: Any = None) -> NoReturn:
    """Raises, since cygrad cannot run TorchScript."""
    raise NotImplementedError("cygrad lacks TorchScript files; load a state_dict() instead")
