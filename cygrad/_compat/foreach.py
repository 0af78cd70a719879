"""`_foreach_add_` and its kin, with which optimisers apply an operator to lists of tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.tensor.tensor import Tensor

_EXTREMES = {"maximum": "clamp_min", "minimum": "clamp_max"}  # These take numbers as well.
_OPERATORS = (
    "abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min clone copy cos cosh div erf "
    "erfc exp expm1 floor frac lerp lgamma log log10 log1p log2 max maximum minimum mul neg norm "
    "pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc zero"
)


def for_each(name: str) -> Callable[..., Any]:
    wanted = name.removeprefix("_foreach_")
    plain, in_place = wanted.removesuffix("_"), wanted.endswith("_")
    method = _EXTREMES.get(plain, plain) + "_" * in_place
    if plain not in _OPERATORS.split() or not hasattr(Tensor, method):
        raise AttributeError(f"module 'cygrad' has no attribute {name!r}")

    def apply(*args: Any, **kwargs: Any) -> Any:
        if plain in ("addcdiv", "addcmul") and len(args) == 4:
            *first, value = args
            args = tuple(first)
            kwargs["value"] = value.tolist() if isinstance(value, Tensor) else value
        if "ord" in kwargs:
            kwargs["p"] = kwargs.pop("ord")
        lengths = {len(each) for each in (*args, *kwargs.values()) if isinstance(each, Sequence)}
        if len(lengths) != 1 or 0 in lengths:
            raise RuntimeError(f"{name} takes lists of one length above 0, not {sorted(lengths)}")
        results = []
        for index in range(*lengths):
            subject, *rest = (_at(each, index) for each in args)
            named = {key: _at(each, index) for key, each in kwargs.items()}
            if method == "pow":  # The base may be a number.
                results.append(pow(subject, *rest, *named.values()))
            else:
                results.append(getattr(subject, method)(*rest, **named))
        return args[0] if in_place else tuple(results)

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = f"`{wanted}` at each position of the lists. Other arguments serve all."
    return apply


def _at(value: Any, index: int) -> Any:
    return value[index] if isinstance(value, Sequence) else value
