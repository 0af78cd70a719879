"""One direction of one recurrent layer, from its weights."""

from collections.abc import Sequence
from typing import NamedTuple

from cygrad import Tensor
from cygrad._core.autocast_settings import is_autocast_enabled
from cygrad._core.registry import ops
from cygrad._ops.layer_arguments import check_same_dtype
from cygrad._ops.precision import is_half
from cygrad._ops.recurrence.recurrence import State, advance, last_rows, scan


class Cell(NamedTuple):
    mode: str
    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None
    bias_hh: Tensor | None
    weight_hr: Tensor | None = None

    @property
    def recalled_bias(self) -> Tensor | None:
        return self.bias_hh if self.mode == "GRU" else None

    def drive(self, input: Tensor) -> Tensor:
        """The input's share of the gates. It takes both biases, unless a gate lies between them."""
        bias = self.bias_ih
        if self.mode != "GRU" and self.bias_hh is not None:
            bias = self.bias_hh if bias is None else bias + self.bias_hh
        return ops.linear(input, self.weight_ih, bias)

    def step(self, driven: Tensor, state: State) -> State:
        recalled = ops.linear(state[0], self.weight_hh, self.recalled_bias)
        state = advance(self.mode, driven, recalled, state)
        return state if self.weight_hr is None else (ops.linear(state[0], self.weight_hr), state[1])

    def step_alone(self, input: Tensor, state: State) -> State:
        """The step of a cell. A GPU takes it as a sequence of one, in one kernel each way."""
        driven = self.drive(input)
        if not driven.is_cuda or driven.ndim != 2 or is_half(driven) or driven.is_complex():
            return self.step(driven, state)
        states = self._states(driven, state, (len(driven),), False)
        return tuple(each.clone() for each in states)  # The caller may write to them.

    def _states(self, driven: Tensor, first: State, sizes: Sequence[int], reverse: bool) -> State:
        c = first[1] if self.mode == "LSTM" else None
        inputs = driven, self.weight_hh, first[0], c, self.recalled_bias
        if not is_autocast_enabled(driven.device.type):
            check_same_dtype(self.mode, *inputs)
        whole = ops._recur(*inputs, self.mode, sizes, reverse)
        return tuple(whole[i] for i in range(len(first)))

    def run(
        self, input: Tensor, first: State, sizes: Sequence[int], reverse: bool
    ) -> tuple[Tensor, State]:
        """The outputs for a packed input, and each sequence's last state."""
        driven = self.drive(input)
        if self.weight_hr is None:
            states = self._states(driven, first, sizes, reverse)
            output = states[0].clone()  # The caller may write to it, and the states are saved.
        else:
            states = scan(self.step, driven, first, sizes, reverse)
            output = states[0]
        return output, tuple(last_rows(each, sizes, reverse) for each in states)
