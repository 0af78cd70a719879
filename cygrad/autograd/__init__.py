"""Reverse-mode differentiation."""

import importlib as _importlib
import typing as _typing
from typing import Any as _Any

from cygrad._core.autograd import engine as _engine
from cygrad._core.autograd.backward import backward as backward
from cygrad._core.autograd.backward import grad as grad
from cygrad._core.autograd.history import truncate as truncate
from cygrad._core.dispatch.modes import is_multithreading_enabled as is_multithreading_enabled
from cygrad._core.dispatch.overriding import Overridable as _Overridable
from cygrad.autograd import anomaly_mode as anomaly_mode
from cygrad.autograd import grad_mode as grad_mode
from cygrad.autograd._strong_zeros import strong_zeros as strong_zeros
from cygrad.autograd._variable import Variable as Variable
from cygrad.autograd.anomaly_mode import detect_anomaly as detect_anomaly
from cygrad.autograd.anomaly_mode import set_detect_anomaly as set_detect_anomaly
from cygrad.autograd.grad_mode import _force_original_view_tracking as _force_original_view_tracking
from cygrad.autograd.grad_mode import enable_grad as enable_grad
from cygrad.autograd.grad_mode import enforce_grad_layout_policy as enforce_grad_layout_policy
from cygrad.autograd.grad_mode import inference_mode as inference_mode
from cygrad.autograd.grad_mode import is_view_replay_enabled as is_view_replay_enabled
from cygrad.autograd.grad_mode import no_grad as no_grad
from cygrad.autograd.grad_mode import set_grad_enabled as set_grad_enabled
from cygrad.autograd.grad_mode import set_multithreading_enabled as set_multithreading_enabled

globals().update(
    backward=_Overridable(backward, __name__, "backward"), grad=_Overridable(grad, __name__, "grad")
)

_SUBMODULES = ("forward_ad", "function", "functional", "graph", "profiler")
_LAZY = {"gradcheck": "_gradcheck", "gradgradcheck": "_gradcheck", "GradcheckError": "_gradcheck"}
_LAZY |= {"Function": "function"}

if _typing.TYPE_CHECKING:
    from cygrad.autograd import forward_ad as forward_ad
    from cygrad.autograd import function as function
    from cygrad.autograd import functional as functional
    from cygrad.autograd import graph as graph
    from cygrad.autograd import profiler as profiler
    from cygrad.autograd._gradcheck import GradcheckError as GradcheckError
    from cygrad.autograd._gradcheck import gradcheck as gradcheck
    from cygrad.autograd._gradcheck import gradgradcheck as gradgradcheck
    from cygrad.autograd.function import Function as Function


def _is_checkpoint_valid() -> bool:
    """Whether a re-entrant checkpoint may run. Libraries with checkpoints of their own ask."""
    return _engine.current_task_id() == -1 or _engine.accumulates_everywhere()


def _load(name: str) -> _Any:
    if name == "__all__":
        return [each for each in __dir__() if not each.startswith("_")]
    if name in _SUBMODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name in _LAZY:
        module = _importlib.import_module(f"{__name__}.{_LAZY[name]}")
        return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_LAZY})


if not _typing.TYPE_CHECKING:  # A type checker would otherwise accept any name.
    __getattr__ = _load
    # Only its first import binds a submodule here, which would hide the function of that name.
    _importlib.import_module(f"{__name__}.gradcheck")
    del globals()["gradcheck"]
