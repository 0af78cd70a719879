"""The arithmetic of recurrent cells, and the loop over time."""

from collections.abc import Callable, Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.nn import functional as F

State = tuple[Tensor, ...]
Step = Callable[..., State]

GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def prepare(
    mode: str,
    input: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Any,
    bias_hh: Any,
    weight_hr: Tensor | None = None,
) -> tuple[Tensor, Step]:
    """The input's share of the gates at all times, and `step(share, *state) -> state`."""

    def plain(driven: Tensor, h: Tensor) -> State:
        total = driven + F.linear(h, weight_hh, bias_hh)
        return (total.tanh() if mode == "RNN_TANH" else total.relu(),)

    def lstm(driven: Tensor, h: Tensor, c: Tensor) -> State:
        write, keep, candidate, read = (driven + F.linear(h, weight_hh, bias_hh)).chunk(4, -1)
        c = ops._lstm_memory(c, keep, write, candidate)
        h = ops._lstm_output(c, read)
        return h if weight_hr is None else F.linear(h, weight_hr), c

    def gru(driven: Tensor, h: Tensor) -> State:
        reset, update, candidate = driven.chunk(3, -1)
        h_reset, h_update, h_candidate = F.linear(h, weight_hh, bias_hh).chunk(3, -1)
        candidate = ops._gru_candidate(candidate, h_candidate, reset + h_reset)
        return (ops._gru_state(h, candidate, update + h_update),)

    if mode != "GRU" and bias_ih is not None and bias_hh is not None:
        bias_ih, bias_hh = bias_ih + bias_hh, None
    step: Step = lstm if mode == "LSTM" else gru if mode == "GRU" else plain
    return F.linear(input, weight_ih, bias_ih), step


def scan(
    step: Step, inputs: Sequence[Tensor], first: State, reverse: bool
) -> tuple[list[Tensor], State]:
    """The output at each time, and each sequence's last state.

    In a packed batch, later inputs have fewer rows: those of the longest sequences, which lead.
    """
    state, outputs, finished = first, [], []
    ragged = len(inputs[0]) != len(inputs[-1])
    if ragged and reverse:
        state = tuple(each[: len(inputs[-1])] for each in first)
    for driven in reversed(inputs) if reverse else inputs:
        if ragged and (rows := len(driven)) != (before := len(state[0])):
            if reverse:
                pairs = zip(state, first, strict=True)
                state = tuple(cygrad.cat([now, start[before:rows]]) for now, start in pairs)
            else:
                finished.append(tuple(each[rows:] for each in state))
                state = tuple(each[:rows] for each in state)
        state = step(driven, *state)
        outputs.append(state[0])
    if finished:
        state = tuple(cygrad.cat(parts) for parts in zip(state, *finished[::-1], strict=True))
    return outputs[::-1] if reverse else outputs, state
