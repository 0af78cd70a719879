"""Loss scaling, which keeps small float16 gradients from rounding to zero."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._ops.many_tensors import lengths_of, scale_all
from cygrad.amp._autocast import lacks_gpu

_SETTINGS = ("growth_factor", "backoff_factor", "growth_interval")


def _single(value: float) -> float:
    """The scale is a float32, so that growing ends where the gradients' range does."""
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _scale_if_finite(grads: list[Tensor], factor: float) -> bool:
    """On a GPU, in a few launches and one wait. False if it has changed nothing."""
    lengths = lengths_of(grads)
    if lengths is None or not lengths.isfinite().all():
        return False
    return scale_all(grads, cygrad.full((), factor, dtype=cygrad.float32, device=lengths.device))


class GradScaler:
    """Multiplies the loss by a scale, and divides the gradients by it before a step.

    A step whose gradients are not finite is skipped, and `update` then multiplies the scale by
    `backoff_factor`. After `growth_interval` good steps in a row, it does so by `growth_factor`.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and lacks_gpu(device):
            warnings.warn("GradScaler is disabled, since CUDA is not available", stacklevel=2)
            enabled = False
        if enabled and not (growth_factor > 1 and backoff_factor < 1):
            raise AssertionError("growth_factor must be above 1, and backoff_factor below 1")
        self._enabled, self._scale, self._growth_tracker = enabled, _single(init_scale), 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        self._has_scaled = False
        # For the optimisers that were unscaled or stepped since the last update, by id.
        self._overflowed: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """A tensor times the scale, or each of several."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            self._has_scaled = True
            if outputs.dtype is cygrad.float16:  # It could not hold the product.
                outputs = outputs.float()
            return outputs * outputs.new_full((), self._scale, dtype=cygrad.float32)
        if not isinstance(outputs, Iterable) or isinstance(outputs, str):
            raise ValueError(f"outputs must be a Tensor or several, not {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    def unscale_(self, optimizer: Any) -> None:
        """Divide an optimiser's gradients by the scale, for example to clip them before `step`."""
        if not self._enabled:
            return
        self._require_scaled("unscale_")
        if id(optimizer) in self._stepped:
            raise RuntimeError("unscale_() must come before step()")
        if id(optimizer) in self._overflowed:
            raise RuntimeError("unscale_() was already called on this optimizer since update()")
        groups = optimizer.param_groups
        listed = (p.grad for group in groups for p in group["params"] if p.grad is not None)
        grads = list({id(grad): grad for grad in listed}.values())
        if any(grad.dtype is cygrad.float16 for grad in grads):
            raise ValueError(
                "unscaled FP16 gradients would round to zero; keep the parameters in float32"
            )
        inverse = _single(1 / self._scale) if self._scale else cygrad.inf
        if inverse <= 1 and _scale_if_finite(grads, inverse):
            self._overflowed[id(optimizer)] = False
            return
        with cygrad.no_grad():
            # Looking takes memory, and must not fail with only some gradients unscaled.
            stored = (g.to_sparse_coo().coalesce().values() if g._is_sparse() else g for g in grads)
            finite = [(each * inverse if inverse > 1 else each).isfinite().all() for each in stored]
            for grad in grads:
                grad.mul_(inverse)
        self._overflowed[id(optimizer)] = not all(finite)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale if that was not done, and call `optimizer.step` if the gradients are finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs or any(map(callable, args)):
            raise RuntimeError("an enabled GradScaler cannot unscale a closure's gradients")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step() was already called on this optimizer since update()")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        result = None if self._overflowed[id(optimizer)] else optimizer.step(*args, **kwargs)
        self._stepped.add(id(optimizer))
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: adapt the scale to what its steps found, or set it."""
        if not self._enabled:
            return
        self._require_scaled("update")
        if new_scale is not None:
            self._scale = _single(float(new_scale))
        elif not self._overflowed:
            raise AssertionError("update() needs a step() or an unscale_() before it")
        elif any(self._overflowed.values()):
            self._scale, self._growth_tracker = _single(self._scale * self._backoff_factor), 0
        elif self._growth_tracker + 1 < self._growth_interval:
            self._growth_tracker += 1
        else:
            grown, self._growth_tracker = _single(self._scale * self._growth_factor), 0
            self._scale = grown if grown < cygrad.inf else self._scale
        self._overflowed.clear()
        self._stepped.clear()

    def _require_scaled(self, action: str) -> None:
        if not self._has_scaled:
            raise AssertionError(f"{action} needs gradients of a loss that went through scale()")

    def is_enabled(self) -> bool:
        """Whether anything is scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """The present scale, which is 1 when disabled."""
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What multiplies the scale after a run of good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Set what multiplies the scale after a run of good steps."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """What multiplies the scale after a skipped step."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Set what multiplies the scale after a skipped step."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Set how many good steps in a row make the scale grow."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale, the settings and the count of good steps. It is empty when disabled."""
        if not self._enabled:
            return {}
        settings = {name: getattr(self, f"_{name}") for name in _SETTINGS}
        return {"scale": self._scale, **settings, "_growth_tracker": self._growth_tracker}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from a `state_dict`. A disabled scaler has nothing to continue."""
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("the state is empty, as that of a disabled GradScaler is")
        settings = {f"_{name}": state_dict[name] for name in _SETTINGS}
        self._scale, self._growth_tracker = state_dict["scale"], state_dict["_growth_tracker"]
        vars(self).update(settings)
