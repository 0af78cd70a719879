"""cygrad has no compiler. What is handed to it runs eagerly, which gives the same results."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

__all__ = [
    "allow_in_graph", "assume_constant_result", "compile", "disable", "is_compiling",
    "is_dynamo_compiling", "is_exporting", "reset",
]  # fmt: skip
__dir__ = __all__.copy

# Scripts tune the compiler through `_dynamo.config`. There is none for the settings to govern.
config = SimpleNamespace()
_BACKENDS = ("inductor", "eager", "aot_eager", "cudagraphs")
_MODES = (None, "default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Callable[..., Any] = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """`model` itself, or without one a decorator.

    The options choose among ways to one result, of which cygrad has one. A back end of your own
    is refused, since it would never be called.
    """
    if not disable and backend not in _BACKENDS:
        raise NotImplementedError(f"cygrad lacks a compiler, so it has no graph for {backend!r}")
    if mode not in _MODES:
        raise RuntimeError(f"mode must be one of {', '.join(_MODES[1:])}, but got {mode!r}")
    if mode is not None and options is not None:
        raise RuntimeError("compile() takes a mode or options, but not both")
    return _unchanged if model is None else _unchanged(model)


def _unchanged(fn: Any) -> Any:
    if not callable(fn):
        raise TypeError(f"expected a function or a module, but got {type(fn).__name__}")
    return fn


def disable(
    fn: Callable[..., Any] | None = None, recursive: bool = True, *, reason: str | None = None
) -> Any:
    """Keep a function from being compiled, as all are. Without one, gives a decorator."""
    return functools.partial(disable, recursive=recursive) if fn is None else _unchanged(fn)


def allow_in_graph(fn: Any) -> Any:
    """`fn` itself, or a list of functions."""
    return list(map(_unchanged, fn)) if isinstance(fn, (list, tuple)) else _unchanged(fn)


def assume_constant_result(fn: Callable[..., Any]) -> Any:
    """`fn` itself, which is called each time."""
    return _unchanged(fn)


def is_compiling() -> bool:
    """False."""
    return False


def is_dynamo_compiling() -> bool:
    """False."""
    return False


def is_exporting() -> bool:
    """False."""
    return False


def reset() -> None:
    """Forget all compiled code, of which there is none."""
