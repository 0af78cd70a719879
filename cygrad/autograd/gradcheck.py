"""The checks against finite differences, as a module. `autograd.gradcheck` is the function."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cygrad.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]
__dir__ = __all__.copy


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cygrad.autograd import _gradcheck  # noqa: PLC0415 - it is loaded on first use.

    return getattr(_gradcheck, name)
