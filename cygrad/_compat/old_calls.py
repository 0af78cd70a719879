"""PyTorch's deprecated calls with factors by position, such as `add_(alpha, other)`."""

import warnings
from numbers import Number
from typing import Any

from cygrad._core.tensor.tensor import Tensor

# Each form names its factors, and has None for a tensor.
_PRODUCTS = (
    (None, "beta", "alpha", None, None), (None, "beta", None, None),
    ("beta", None, "alpha", None, None), ("beta", None, None, None),
)  # fmt: skip
_FORMS: dict[str, tuple[tuple[str | None, ...], ...]] = {
    **dict.fromkeys(("add", "sub"), ((None, "alpha", None),)),
    **dict.fromkeys(("addcdiv", "addcmul"), ((None, "value", None, None),)),
    **dict.fromkeys(("addbmm", "addmm", "addmv", "addr", "baddbmm"), _PRODUCTS),
}


def _fits(role: str | None, value: object) -> bool:
    if isinstance(value, Tensor):
        return role is None or (value.ndim == 0 and not value.requires_grad)
    return role is not None and isinstance(value, Number)


def modernised(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """The arguments and keywords that an old call would have today, or None if it is none."""
    for form in _FORMS.get(name.removesuffix("_"), ()):
        if len(form) == len(args) and all(map(_fits, form, args)) and not kwargs.keys() & form:
            factors = {role: value for role, value in zip(form, args, strict=True) if role}
            message = f"this form of {name}() is deprecated: pass {' and '.join(factors)} by name"
            warnings.warn(message, stacklevel=3)
            tensors = [value for role, value in zip(form, args, strict=True) if not role]
            return tensors, kwargs | factors
    return None
