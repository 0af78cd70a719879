"""Recurrent layers: the arithmetic of their cells, the loop over time, and its backward pass.

A sequence is packed: `sizes` counts the rows at each time, and the longest sequences lead. The sums
behind the gates have two shares, one driven by the input and one recalled from the state. `inputs`
holds the first share at all times, the weight of the second, the first h, and then the first c of
an LSTM or the second share's bias of a GRU.
"""

from collections.abc import Callable, Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import fused
from cygrad._ops.recurrence import fused_recurrence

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


def _previous(states: Tensor, first: Tensor, sizes: Sizes, reverse: bool) -> Tensor:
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


def _recalled(mode: str, h: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    return ops.linear(h, inputs[1], inputs[3] if mode == "GRU" else None)


def _first(mode: str, inputs: Sequence[Tensor]) -> State:
    return tuple(inputs[2 : 3 + (mode == "LSTM")])


def _gates(mode: str, driven: Tensor, recalled: Tensor) -> State:
    """What the backward pass reads, in the order in which the host kernel keeps it."""
    if mode == "GRU":
        shares, h_shares = driven.chunk(3, -1), recalled.chunk(3, -1)
        reset, update = ((shares[i] + h_shares[i]).sigmoid() for i in (0, 1))
        return reset, update, h_shares[2], (shares[2] + h_shares[2] * reset).tanh()
    if mode != "LSTM":
        return advance(mode, driven, recalled, ())
    write, keep, candidate, read = (driven + recalled).chunk(4, -1)
    return write.sigmoid(), keep.sigmoid(), candidate.tanh(), read.sigmoid()


def recur(
    inputs: Sequence[Tensor], mode: str, sizes: Sizes, reverse: bool
) -> tuple[Tensor, Tensor]:
    if fused.takes(*inputs):
        return fused_recurrence.recur(inputs, mode, sizes, reverse)

    def step(driven: Tensor, state: State) -> State:
        return advance(mode, driven, _recalled(mode, state[0], inputs), state)

    states = scan(step, inputs[0], _first(mode, inputs), sizes, reverse)
    recalled = _recalled(mode, _previous(states[0], inputs[2], sizes, reverse), inputs)
    return ops.stack(states), ops.cat(_gates(mode, inputs[0], recalled), -1)


def _step_backward(mode: str, grads: State, known: State) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The gradients of both shares, and of the state before as far as they avoid the weight.

    `known` holds the gates, then the cell's last state as it was before the step and after it.
    """
    *gates, old, new = known
    for_h = grads[0]
    if mode == "GRU":
        reset, update, recalled, candidate = gates
        for_sum = for_h * (1 - update) * (1 - candidate * candidate)
        for_reset = for_sum * recalled * reset * (1 - reset)
        for_update = for_h * (old - candidate) * update * (1 - update)
        shares = [ops.cat([for_reset, for_update, end], -1) for end in (for_sum, for_sum * reset)]
        return shares[0], shares[1], [for_h * update]
    if mode != "LSTM":
        for_sums = for_h * (1 - new * new) if mode == "RNN_TANH" else ops.where(new <= 0, 0, for_h)
        return for_sums, for_sums, [ops.zeros_like(for_h)]
    write, keep, candidate, read = gates
    squashed = new.tanh()
    for_c = grads[1] + for_h * read * (1 - squashed * squashed)
    parts = [
        for_c * candidate * write * (1 - write),
        for_c * old * keep * (1 - keep),
        for_c * write * (1 - candidate * candidate),
        for_h * squashed * read * (1 - read),
    ]
    for_sums = ops.cat(parts, -1)
    return for_sums, for_sums, [ops.zeros_like(for_h), for_c * keep]


def _backward_by_operators(
    grad: Tensor, inputs: Sequence[Tensor], states: Tensor, mode: str, sizes: Sizes, reverse: bool
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The kept gates are constants, so they are made again from what has a history."""
    first = _first(mode, inputs)
    before = [_previous(*pair, sizes, reverse) for pair in zip(states, first, strict=True)]
    gates = _gates(mode, inputs[0], _recalled(mode, before[0], inputs))
    known = zip(*[each.split(sizes) for each in (*gates, before[-1], states[-1])], strict=True)
    given = zip(*[each.split(sizes) for each in grad], strict=True)
    order = 1 if reverse else -1
    carried, shares = [ops.zeros_like(each) for each in first], []
    for rows, own, values in list(zip(sizes, given, known, strict=True))[::order]:
        grads = tuple(now + later[:rows] for now, later in zip(own, carried, strict=True))
        for_driven, for_recalled, passed = _step_backward(mode, grads, values)
        passed[0] = passed[0] + for_recalled @ inputs[1]
        carried = [ops.cat([now, rest[rows:]]) for now, rest in zip(passed, carried, strict=True)]
        shares.append((for_driven, for_recalled))
    for_driven, for_recalled = (ops.cat(each[::order]) for each in zip(*shares, strict=True))
    return for_driven, for_recalled, carried


def recur_backward(
    grad: Tensor,
    inputs: Sequence[Tensor],
    results: tuple[Tensor, Tensor],
    mode: str,
    sizes: Sizes,
    reverse: bool,
) -> list[Tensor]:
    if fused.takes(grad, *inputs, *results):
        found = fused_recurrence.recur_backward(grad, inputs, *results, mode, sizes, reverse)
    else:
        found = _backward_by_operators(grad, inputs, results[0], mode, sizes, reverse)
    for_driven, for_recalled, for_first = found
    for_weight = for_recalled.mT @ _previous(results[0][0], inputs[2], sizes, reverse)
    for_bias = [for_recalled.sum(0)] if mode == "GRU" else []
    return [for_driven, for_weight, *for_first, *for_bias]
