"""Recurrent layers over whole sequences, and their single steps."""

import warnings
from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.autocast_settings import is_autocast_enabled
from cygrad._ops.recurrence.recurrence import GATES, State
from cygrad.nn import functional as F
from cygrad.nn import init
from cygrad.nn.modules._recurrence import Cell
from cygrad.nn.modules._shared import check_repeats, new_parameter, require_dims, unusual
from cygrad.nn.modules.module import Module
from cygrad.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _plain_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Module):
    _mode: str

    def reset_parameters(self) -> None:
        """Draw every parameter anew, evenly within `hidden_size ** -0.5` of zero."""
        bound = self.hidden_size**-0.5 if self.hidden_size else 0.0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_features(self, input: Tensor) -> None:
        if input.shape[-1] != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size. Expected {self.input_size}, "
                f"got {input.shape[-1]}"
            )

    def _first_state(self, hx: Any, input: Tensor, leading: tuple[int, ...], width: int) -> State:
        """`hx` as a tuple of checked tensors, or zeros."""
        shapes = [(*leading, width), (*leading, self.hidden_size)][: 1 + (self._mode == "LSTM")]
        if hx is None:
            return tuple(input.new_zeros(shape) for shape in shapes)
        state = (hx,) if isinstance(hx, Tensor) else tuple(hx)
        given = [tuple(each.shape) for each in state]
        if given != shapes:
            raise RuntimeError(f"Expected hidden size {shapes}, got {given}")
        return state


class RNNBase(_Recurrent):
    """Stacked recurrent layers. Called with a sequence and a first state, or None for zeros.

    The sequence is (time, batch, features), (time, features) or packed. A state is
    (layers * directions, batch, features). It returns the top layer's outputs and the last state.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if mode not in GATES:
            raise ValueError(f"Unrecognized RNN mode: {mode}")
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout should be a probability, but got {dropout}")
        if min(input_size, hidden_size, num_layers) <= 0:
            raise ValueError("input_size, hidden_size and num_layers must be greater than zero")
        check_repeats("num_layers", num_layers)
        if not 0 <= proj_size < hidden_size or (proj_size and mode != "LSTM"):
            raise ValueError("proj_size is only for LSTM, and has to be smaller than hidden_size")
        if dropout and num_layers == 1:
            warnings.warn("dropout acts between layers, but num_layers is 1", stacklevel=2)
        self.mode = self._mode = mode
        self.input_size, self.hidden_size = input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = float(dropout), bidirectional, proj_size
        gates, width = GATES[mode] * hidden_size, proj_size or hidden_size
        directions = ("", "_reverse") if bidirectional else ("",)
        self._suffixes = [f"_l{i}{each}" for i in range(num_layers) for each in directions]
        for position, suffix in enumerate(self._suffixes):
            features = input_size if position < len(directions) else width * len(directions)
            shapes = (gates, features), (gates, width), (gates,), (gates,), (proj_size, hidden_size)
            for name, shape, wanted in zip(_WEIGHTS, shapes, self._has_weights(), strict=True):
                if wanted:
                    self.register_parameter(name + suffix, new_parameter(shape, device, dtype))
        self.reset_parameters()

    def _has_weights(self) -> tuple[bool, ...]:
        return True, True, self.bias, self.bias, self.proj_size > 0

    def _weights(self, suffix: str) -> list[Any]:
        wanted = zip(_WEIGHTS, self._has_weights(), strict=True)
        return [getattr(self, name + suffix) if present else None for name, present in wanted]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[w for w in self._weights(each) if w is not None] for each in self._suffixes]

    def flatten_parameters(self) -> None:
        """Does nothing: these layers run equally fast wherever their weights lie."""

    def _run(self, input: Tensor, first: State, sizes: Sequence[int]) -> tuple[Tensor, State]:
        """Run all layers on a packed input, which has `sizes` rows at each time."""
        directions = 1 + bool(self.bidirectional)
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                input = F.dropout(input, self.dropout, self.training)
            outputs = []
            for direction in range(directions):
                position = layer * directions + direction
                cell = Cell(self.mode, *self._weights(self._suffixes[position]))
                start = tuple(each[position] for each in first)
                output, end = cell.run(input, start, sizes, reverse=direction == 1)
                outputs.append(output)
                last.append(end)
            input = cygrad.cat(outputs, -1) if self.bidirectional else outputs[0]
        return input, tuple(cygrad.stack(each) for each in zip(*last, strict=True))

    def _start(self, hx: Any, input: Tensor, *batch: int) -> State:
        self._check_features(input)
        dtype = self.weight_ih_l0.dtype
        if input.dtype is not dtype and not is_autocast_enabled(input.device.type):
            raise ValueError(f"the input is of {input.dtype}, but the weights are of {dtype}")
        width = self.proj_size or self.hidden_size
        return self._first_state(hx, input, (len(self._suffixes), *batch), width)

    def _run_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        sizes = input.batch_sizes.tolist()
        require_dims(self, input.data, 2)
        state = _reorder(self._start(hx, input.data, sizes[0]), input.sorted_indices)
        output, state = self._run(input.data, state, sizes)
        return input._replace(data=output), _reorder(state, input.unsorted_indices)

    def _run_padded(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        require_dims(self, input, 2, 3)
        if input.ndim == 3 and self.batch_first:
            input = input.transpose(0, 1)
        if len(input) == 0:
            raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
        state = self._start(hx, input, *input.shape[1:-1])
        if input.ndim == 2:
            output, state = self._run(input, tuple(s.unsqueeze(1) for s in state), [1] * len(input))
            return output, tuple(each.squeeze(1) for each in state)
        length, batch, _ = input.shape
        output, state = self._run(input.flatten(0, 1), state, [batch] * length)
        output = output.view(length, batch, output.shape[-1])
        return output.transpose(0, 1) if self.batch_first else output, state

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        run: Any = self._run_packed if isinstance(input, PackedSequence) else self._run_padded
        output, state = run(input, hx)
        return output, state if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        return self._format_fields("input_size hidden_size") + unusual(
            self,
            proj_size=0,
            num_layers=1,
            bias=True,
            batch_first=False,
            dropout=0,
            bidirectional=False,
        )


def _reorder(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(each.index_select(1, order) for each in state)


class RNN(RNNBase):
    """Layers of `RNNCell`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        mode = _plain_mode(nonlinearity)
        sizes = input_size, hidden_size, num_layers
        super().__init__(mode, *sizes, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Layers of `LSTMCell`. The state is a pair (h, c)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        sizes = input_size, hidden_size, num_layers
        super().__init__(
            "LSTM", *sizes, bias, batch_first, dropout, bidirectional, proj_size, device, dtype
        )


class GRU(RNNBase):
    """Layers of `GRUCell`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        sizes = input_size, hidden_size, num_layers
        super().__init__("GRU", *sizes, bias, batch_first, dropout, bidirectional, 0, device, dtype)


class RNNCellBase(_Recurrent):
    """One step: from an input and a state, or None for zeros, to the next state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        self.weight_ih = new_parameter((gates, input_size), device, dtype)
        self.weight_hh = new_parameter((gates, hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, new_parameter(gates, device, dtype, bias))
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        require_dims(self, input, 1, 2)
        self._check_features(input)
        state = self._first_state(hx, input, input.shape[:-1], self.hidden_size)
        cell = Cell(self._mode, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        state = cell.step_alone(input, state)
        return state if self._mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        return self._format_fields("input_size hidden_size") + unusual(self, bias=True)


class RNNCell(RNNCellBase):
    """The tanh or relu of an affine map of the input and the state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self._mode, self.nonlinearity = _plain_mode(nonlinearity), nonlinearity

    def extra_repr(self) -> str:
        return super().extra_repr() + unusual(self, nonlinearity="tanh")


class LSTMCell(RNNCellBase):
    """Long short-term memory. The weights stack the input, forget, cell and output gates."""

    _mode = "LSTM"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)


class GRUCell(RNNCellBase):
    """A gated recurrent unit. The weights stack the reset, update and candidate gates."""

    _mode = "GRU"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)
