"""What the built-in optimisers share: checked options, and updates that are lists of stages."""

from typing import Any, ClassVar, TypeAlias

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._fused import update_groups
from cygrad.optim._rows import Rows
from cygrad.optim.optimizer import Closure, Group, Optimizer, ParamsT, State, _state_dtype

Stages: TypeAlias = list[tuple[Any, ...]]
Rate: TypeAlias = float | Tensor

_NEVER_NEGATIVE = {
    "lr": "learning rate",
    "eps": "epsilon value",
    **{
        name: f"{name} value"
        for name in (
            "weight_decay", "momentum", "momentum_decay", "lr_decay", "initial_accumulator_value",
            "alpha", "rho",
        )
    },
}  # fmt: skip


def checked_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The defaults of an optimiser, from the `locals()` at the start of its constructor."""
    options = {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}
    for name, value in options.items():
        if isinstance(value, Tensor) and value.numel() != 1:
            raise ValueError(f"Tensor {name} must be 1-element")
        parts = value if isinstance(value, (tuple, list)) else [value]
        if name in _NEVER_NEGATIVE and not all(part is None or part >= 0 for part in parts):
            raise ValueError(f"Invalid {_NEVER_NEGATIVE[name]}: {value}")
    for index, beta in enumerate(options.get("betas", ())):
        if not 0 <= beta < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {beta}")
    for name in ("capturable", "differentiable"):
        if options.get(name):
            raise NotImplementedError(f"cygrad's optimizers do not support {name}=True")
    return options


def evaluate(closure: Closure | None) -> Any:
    if closure is None:
        return None
    with cygrad.enable_grad():
        return closure()


def as_real(tensor: Tensor) -> Tensor:
    """Optimisers treat a complex number as two real ones."""
    return cygrad.view_as_real(tensor) if tensor.is_complex() else tensor


def number(option: Rate) -> Any:
    """An option as a float. A tensor is not read: it stays one, of float64 and with no dims."""
    if isinstance(option, Tensor):
        return option.detach().to(cygrad.float64, copy=True).reshape(())
    return float(option)


def counter(value: Rate = 0.0) -> Tensor:
    """A number in the state, in the dtype that PyTorch's checkpoints have for it."""
    wide = cygrad.get_default_dtype() is cygrad.float64
    dtype = cygrad.float64 if wide else cygrad.float32
    if isinstance(value, Tensor):
        return value.to("cpu", dtype, copy=True)
    return cygrad.full((), value, dtype=dtype, device="cpu")


def counters_of(optimizer: Optimizer) -> Counters:
    """Made on first use, since a copy of an optimiser has only its state and its groups."""
    attributes = vars(optimizer)
    if "_known_counts" not in attributes:
        attributes["_known_counts"] = Counters(optimizer._counters)
    counters: Counters = attributes["_known_counts"]
    return counters


def gradient_stages(group: Group, decoupled: bool = False) -> tuple[Stages, str]:
    """The stages that apply `maximize` and weight decay, and the name of their result."""
    decay = group["weight_decay"]
    if decay and not decoupled:
        sign = -1.0 if group["maximize"] else 1.0
        return [(ops._weighted_sum, "update", "grad", "param", sign, decay)], "update"
    if group["maximize"]:
        return [(ops.neg, "update", "grad")], "update"
    return [], "grad"


class StagedOptimizer(Optimizer):
    """An optimiser whose update is pointwise. `_fused.pyx` says what a stage is."""

    # Whether the state has a "step". If not, `_stages` gets 0 for a new state and 1 afterwards.
    _counts_steps: ClassVar[bool] = True
    # Whether parameters at the same step can share their stages. If not, `_stages` may change
    # the state's other numbers, through its `counters`.
    _shares_stages: ClassVar[bool] = True

    def __init__(self, params: ParamsT, arguments: dict[str, Any]) -> None:
        super().__init__(params, checked_options(arguments))

    def step(self, closure: Closure | None = None) -> Any:
        """Update each parameter that has a gradient, and return what `closure` does."""
        loss = None if closure is None else evaluate(closure)
        update_groups(self, counters_of(self) if self._counts_steps else None, self._shares_stages)
        return loss

    def _buffers(self, group: Group) -> tuple[str, ...]:
        """The entries of the state that have the parameter's shape."""
        raise NotImplementedError

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        raise NotImplementedError

    def _rows(self, group: Group, tensors: list[Tensor]) -> Rows:
        """What to update for a parameter, gradient and buffers, of which the second is sparse."""
        if not tensors[0]._is_sparse():
            raise RuntimeError(
                f"{type(self).__name__} does not support sparse gradients; SparseAdam, Adagrad "
                "and SGD do"
            )
        return Rows(tensors)

    def _start_state(self, group: Group, param: Tensor, state: State) -> None:
        if self._counts_steps:
            state.setdefault("step", counter())
        for key in self._buffers(group):
            if state.get(key) is None:
                state[key] = cygrad.zeros_like(param.detach(), dtype=_state_dtype(param))
