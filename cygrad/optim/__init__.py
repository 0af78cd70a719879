"""Optimisers, and schedules for their learning rates."""

from cygrad.optim.adam import Adam, Adamax, AdamW, NAdam, RAdam
from cygrad.optim.adaptive import Adadelta, Adagrad, RMSprop
from cygrad.optim.optimizer import Optimizer
from cygrad.optim.sgd import SGD

__all__ = [
    "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer", "RAdam",
    "RMSprop",
]  # fmt: skip
