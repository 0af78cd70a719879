"""`compile`: the same Python, with cygrad's own work for each operator left out."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cygrad._compile import scope
from cygrad._compile.explanation import Explanation, explanation_of
from cygrad._compile.functions import CompiledFunction

__all__ = [
    "allow_in_graph", "assume_constant_result", "compile", "disable", "explain", "is_compiling",
    "is_dynamo_compiling", "is_exporting", "reset",
]  # fmt: skip
__dir__ = __all__.copy

# Scripts tune PyTorch's compiler through `_dynamo.config`. None of that applies here.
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
    """A function or module that does just what `model` does, sooner. Without one, a decorator.

    Its Python runs on every call. The options choose among ways to one result, of which cygrad has
    one. A back end of your own is refused, since it would never be called.
    """
    if not disable and backend not in _BACKENDS:
        raise NotImplementedError(f"cygrad's compile makes no graph to hand to {backend!r}")
    if mode not in _MODES:
        raise RuntimeError(f"mode must be one of {', '.join(_MODES[1:])}, but got {mode!r}")
    if mode is not None and options is not None:
        raise RuntimeError("compile() takes a mode or options, but not both")
    wrap = _unchanged if disable or scope.SETTING == "never" else _compiled
    return wrap if model is None else wrap(model)


def _unchanged(fn: Any) -> Any:
    if not callable(fn):
        raise TypeError(f"expected a function or a module, but got {type(fn).__name__}")
    return fn


def _wrapped(fn: Any, book: Any) -> Any:
    if isinstance(_unchanged(fn), type):  # A class has to stay one.
        return fn
    as_module = getattr(type(fn), "_called_through", None)
    return CompiledFunction(fn, book) if as_module is None else as_module(fn, book)


def _compiled(fn: Any) -> Any:
    return _wrapped(fn, scope.new_book())


def disable(
    fn: Callable[..., Any] | None = None, recursive: bool = True, *, reason: str | None = None
) -> Any:
    """A function or module that runs eagerly even inside a compiled one. Without one, a decorator.

    Unless it is `recursive`, what it calls is still followed, and so it is as good as unchanged.
    """
    if fn is None:
        return functools.partial(disable, recursive=recursive)
    return _wrapped(fn, None) if recursive else _unchanged(fn)


def explain(fn: Callable[..., Any] | None = None) -> Explanation:
    """How much of a compiled function's work has been followed, and where it was not, and why.

    With no function, this is about the whole program under `CYGRAD_COMPILE=always`.
    """
    return explanation_of(fn)


def allow_in_graph(fn: Any) -> Any:
    """`fn` itself, or a list of functions: any function is allowed."""
    return list(map(_unchanged, fn)) if isinstance(fn, (list, tuple)) else _unchanged(fn)


def assume_constant_result(fn: Callable[..., Any]) -> Any:
    """`fn` itself, which is called each time."""
    return _unchanged(fn)


def is_compiling() -> bool:
    """False, since no code ever runs on tensors that lack values."""
    return False


def is_dynamo_compiling() -> bool:
    """False."""
    return False


def is_exporting() -> bool:
    """False."""
    return False


def reset() -> None:
    """Forget what all compiled functions have recorded, and what `explain` counts."""
    scope.clear_books()
