"""Signatures as Python sees them: for `inspect`, and for the error when a call fits none."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.declaration import Declaration

ALIASES = {"input": "self", "axis": "dim", "keepdims": "keepdim", "x": "self", "x2": "other"}


def make_signature(overloads: Sequence[Declaration]) -> Any:
    import inspect  # noqa: PLC0415

    if len(overloads) != 1:
        return inspect.signature(lambda *args, **kwargs: None)
    (declaration,) = overloads
    kind = inspect.Parameter
    parameters = [
        kind(
            "input" if name == "self" else name,
            kind.POSITIONAL_OR_KEYWORD if i < declaration.positional_count else kind.KEYWORD_ONLY,
            default=kind.empty if default is ... else default,
        )
        for i, (name, _, _, default) in enumerate(declaration.parameters)
    ]
    return inspect.Signature(parameters)


def _describe(value: Any) -> str:
    name = type(value).__name__
    if isinstance(value, (tuple, list)) and value:
        return f"{name} of {' and '.join(dict.fromkeys(type(each).__name__ for each in value))}"
    if getattr(value, "requires_grad", False) is True:
        return f"{name} that requires grad"
    return name


def describe_mismatch(
    name: str, overloads: Sequence[Declaration], args: Sequence[Any], kwargs: dict[str, Any]
) -> str:
    known = {parameter[0] for overload in overloads for parameter in overload.parameters}
    for keyword in kwargs:
        if keyword != "out" and keyword not in known and ALIASES.get(keyword) not in known:
            return f"{name}() got an unexpected keyword argument '{keyword}'"
    given = [*map(_describe, args), *(f"{key}={_describe(each)}" for key, each in kwargs.items())]
    expected = "".join(f"\n * {overload.signature}" for overload in overloads)
    return (
        f"{name}() received an invalid combination of arguments - got ({', '.join(given)}), "
        f"but expected{' one of' if len(overloads) > 1 else ''}:{expected}"
    )
