"""Signatures as Python sees them: for `inspect`, and for the error when a call fits none."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.dispatch.declaration import Declaration
from cygrad._core.dispatch.operator import TypeCode

ALIASES = {"input": "self", "axis": "dim", "keepdims": "keepdim", "x": "self", "x2": "other"}


def make_signature(overloads: Sequence[Declaration], is_method: bool, in_place: bool) -> Any:
    """The positions of the longest overload, and by keyword what only the others have.

    What some overload can do without has the default `...`.
    """
    from inspect import Parameter, Signature  # noqa: PLC0415

    if is_method:
        overloads = [each for each in overloads if each.parameters[0][1] <= TypeCode.mask]
    if not overloads:
        return Signature()
    longest = max(overloads, key=lambda each: each.positional_count)
    positions = [name for name, *_ in longest.parameters[: longest.positional_count]]
    defaults: dict[str, Any] = {}
    for overload in (longest, *overloads):
        for name, _, _, default in overload.parameters:
            defaults.setdefault(name, default)

    def declare(name: str, kind: Any, shortest: int = 0) -> Parameter:
        required = all(_requires(each, name, shortest) for each in overloads)
        default = Parameter.empty if required else defaults[name]
        return Parameter("input" if name == "self" else name, kind, default=default)

    listed = [declare(n, Parameter.POSITIONAL_OR_KEYWORD, i + 1) for i, n in enumerate(positions)]
    if is_method:
        listed[0] = Parameter("self", Parameter.POSITIONAL_ONLY)
    for i in range(1, len(listed)):
        if listed[i].default is Parameter.empty is not listed[i - 1].default:
            listed[i] = listed[i].replace(default=...)
    if any(map(_spreads, overloads)):
        listed.append(Parameter("more" + "_" * ("more" in defaults), Parameter.VAR_POSITIONAL))
    listed += [declare(name, Parameter.KEYWORD_ONLY) for name in defaults if name not in positions]
    if not (is_method or in_place or "out" in defaults) and any(map(_takes_out, overloads)):
        listed.append(Parameter("out", Parameter.KEYWORD_ONLY, default=None))
    return Signature(listed)


def _requires(overload: Declaration, name: str, positional_count: int) -> bool:
    return overload.positional_count >= positional_count and any(
        each[0] == name and each[3] is ... for each in overload.parameters
    )


def _spreads(overload: Declaration) -> bool:
    """Whether its integers may come as separate arguments, as in `x.view(2, 3)`."""
    count = overload.positional_count
    return count in (1, 2) and overload.parameters[count - 1][1] == TypeCode.integer_list


def _takes_out(overload: Declaration) -> bool:
    return not (overload.view or overload.mutates or overload.signature.endswith("object"))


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
