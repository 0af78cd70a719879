"""Layers that normalise each channel, and may keep running statistics."""

from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._ops.normalisation.normalisation import move_towards
from cygrad._ops.precision import is_half, widened
from cygrad.nn import functional as F
from cygrad.nn import init
from cygrad.nn.modules._shared import require_dims
from cygrad.nn.modules.normalization import _Affine

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "InstanceNorm1d", "InstanceNorm2d",
    "InstanceNorm3d",
]  # fmt: skip


class _NormBase(_Affine):
    _version = 2
    _ranks: tuple[int, ...]
    _repr_fields = "num_features eps= momentum= affine="

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        statistics = {
            "running_mean": cygrad.empty(num_features, device=device, dtype=dtype),
            "running_var": cygrad.empty(num_features, device=device, dtype=dtype),
            "num_batches_tracked": cygrad.empty((), device=device, dtype=cygrad.int64),
        }
        for name, tensor in statistics.items():
            self.register_buffer(name, tensor if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the statistics: means of 0, variances of 1 and no batches counted."""
        if self.track_running_stats:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        """Forget the statistics, and set the scales to 1 and the shifts to 0."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        require_dims(self, input, *self._ranks)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *rest: Any
    ) -> None:
        # Many published weights have no count.
        if local_metadata.get("version", 1) < 2 and self.num_batches_tracked is not None:
            state_dict.setdefault(prefix + "num_batches_tracked", self.num_batches_tracked)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, {self._format_fields('track_running_stats=')}"


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, var, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = var = None
        counts = self.training and mean is not None and self.num_batches_tracked is not None
        if momentum is None and counts and input.numel():
            output = self._average_in(input)
        else:
            state = mean, var, self.weight, self.bias
            from_batch = self.training or mean is None
            output = F.batch_norm(input, *state, from_batch, momentum or 0.0, self.eps)
        if counts:
            self.num_batches_tracked.add_(1)
        return output

    def _average_in(self, input: Tensor) -> Tensor:
        """Keep a plain average of all batches. Their count stays a tensor, so nothing reads it."""
        running = self.running_mean, self.running_var
        mean, var = (cygrad.zeros_like(widened(x) if is_half(input) else x) for x in running)
        output = F.batch_norm(input, mean, var, self.weight, self.bias, True, 1.0, self.eps)
        share = (self.num_batches_tracked + 1).double().reciprocal()
        for each, moment in zip(running, (mean, var), strict=True):
            move_towards(each, moment, share)
        return output


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        unbatched = input.ndim == self._ranks[0]
        batch = input.unsqueeze(0) if unbatched else input
        if self.affine and batch.shape[1] != self.num_features:
            raise ValueError(f"expected {self.num_features} channels, but got {batch.shape[1]}")
        from_input = self.training or not self.track_running_stats
        state = self.running_mean, self.running_var, self.weight, self.bias
        output = F.instance_norm(batch, *state, from_input, self.momentum or 0.0, self.eps)
        return output.squeeze(0) if unbatched else output


class BatchNorm1d(_BatchNorm):
    """Normalises each channel over a batch of vectors or signals."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each channel over a batch of images."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Normalises each channel over a batch of volumes."""

    _ranks = (5,)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each signal."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each image."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each volume."""

    _ranks = (4, 5)
