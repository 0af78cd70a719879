"""Recurrent layers: the arithmetic of their cells, and the loop over time.

A sequence is packed: `sizes` counts the rows at each time, and the longest sequences lead. The sums
behind the gates have two shares, one driven by the input and one recalled from the state. A loop
takes the first share at all times, the weight of the second, the first h, the first c of an LSTM,
and the second share's bias if a GRU has one.
"""

from collections.abc import Callable, Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor

State = tuple[Tensor, ...]
Sizes = Sequence[int]

GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def advance(mode: str, driven: Tensor, recalled: Tensor, state: State) -> State:
    if mode == "GRU":
        reset, update, candidate = driven.chunk(3, -1)
        h_reset, h_update, h_candidate = recalled.chunk(3, -1)
        candidate = ops._gru_candidate(candidate, h_candidate, reset + h_reset)
        return (ops._gru_state(state[0], candidate, update + h_update),)
    total = driven + recalled
    if mode != "LSTM":
        return (total.tanh() if mode == "RNN_TANH" else total.relu(),)
    write, keep, candidate, read = total.chunk(4, -1)
    c = ops._lstm_memory(state[1], keep, write, candidate)
    return ops._lstm_output(c, read), c


def scan(
    step: Callable[[Tensor, State], State],
    driven: Tensor,
    first: State,
    sizes: Sizes,
    reverse: bool,
) -> State:
    """Each state at all times, from operators."""
    order = -1 if reverse else 1
    state, history = first, []
    for share, rows in zip(driven.split(sizes)[::order], sizes[::order], strict=True):
        if rows < (held := len(state[0])):
            state = tuple(each[:rows] for each in state)
        elif rows > held:
            pairs = zip(state, first, strict=True)
            state = tuple(ops.cat([now, start[held:rows]]) for now, start in pairs)
        state = step(share, state)
        history.append(state)
    return tuple(ops.cat(each[::order]) for each in zip(*history, strict=True))


def last_rows(states: Tensor, sizes: Sizes, reverse: bool) -> Tensor:
    """Each sequence's state when it ends."""
    if reverse or sizes[0] == sizes[-1]:
        return states[: sizes[0]] if reverse else states[len(states) - sizes[0] :]
    parts, end, ended = [], len(states), 0
    for rows in reversed(sizes):
        if rows > ended:
            parts.append(states[end - rows + ended : end])
        end, ended = end - rows, rows
    return ops.cat(parts)


def previous(states: Tensor, first: Tensor, sizes: Sizes, reverse: bool) -> Tensor:
    """The state that each row's step began with."""
    batch = sizes[0]
    if batch == sizes[-1]:
        return ops.cat([states[batch:], first] if reverse else [first, states[:-batch]])
    steps = states.split(sizes)
    if not reverse:
        return ops.cat([first, *[steps[t][:rows] for t, rows in enumerate(sizes[1:])]])
    parts = []
    for later, rows in zip(steps[1:], sizes, strict=False):
        parts += [later, first[len(later) : rows]]
    return ops.cat([*parts, first[: sizes[-1]]])


def gates_of(mode: str, driven: Tensor, recalled: Tensor) -> State:
    """What the backward pass reads, in the order in which the kernel keeps it."""
    if mode == "GRU":
        shares, h_shares = driven.chunk(3, -1), recalled.chunk(3, -1)
        reset, update = ((shares[i] + h_shares[i]).sigmoid() for i in (0, 1))
        return reset, update, h_shares[2], (shares[2] + h_shares[2] * reset).tanh()
    if mode != "LSTM":
        return advance(mode, driven, recalled, ())
    write, keep, candidate, read = (driven + recalled).chunk(4, -1)
    return write.sigmoid(), keep.sigmoid(), candidate.tanh(), read.sigmoid()


def empty_results(driven: Tensor, weight: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    rows, hidden = driven.shape[0], weight.shape[-1]
    return (
        driven.new_empty((2 if mode == "LSTM" else 1, rows, hidden)),
        driven.new_empty((rows, 4 * hidden if mode in ("LSTM", "GRU") else hidden)),
    )


def recur(
    driven: Tensor,
    weight: Tensor,
    h: Tensor,
    c: Tensor | None,
    bias: Tensor | None,
    mode: str,
    sizes: Sizes,
    reverse: bool,
) -> tuple[Tensor, Tensor]:
    """The states at all times, and the gates."""

    def step(share: Tensor, state: State) -> State:
        return advance(mode, share, ops.linear(state[0], weight, bias), state)

    states = scan(step, driven, (h,) if c is None else (h, c), sizes, reverse)
    recalled = ops.linear(previous(states[0], h, sizes, reverse), weight, bias)
    return ops.stack(states), ops.cat(gates_of(mode, driven, recalled), -1)
