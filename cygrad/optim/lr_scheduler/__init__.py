"""Schedules for an optimiser's learning rates."""

from cygrad.optim.lr_scheduler._base import LRScheduler
from cygrad.optim.lr_scheduler._combined import ChainedScheduler, SequentialLR
from cygrad.optim.lr_scheduler._cyclic import (
    CosineAnnealingLR,
    CosineAnnealingWarmRestarts,
    CyclicLR,
    OneCycleLR,
)
from cygrad.optim.lr_scheduler._decaying import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from cygrad.optim.lr_scheduler._plateau import ReduceLROnPlateau

_LRScheduler = LRScheduler  # The name under which many programs subclass it.

__all__ = [
    "ChainedScheduler", "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts",
    "CyclicLR", "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR",
    "MultiplicativeLR", "OneCycleLR", "PolynomialLR", "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip
