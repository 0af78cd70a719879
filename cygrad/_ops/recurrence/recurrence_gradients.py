"""The backward pass of a recurrent layer. `recurrence` explains the terms."""

from collections.abc import Callable, Sequence

from cygrad._core.dispatch.modes import is_plain
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.recurrence.recurrence import Sizes, State, gates_of, previous

Gradients = tuple[Tensor | None, ...]
# From the gradients of a step's states and that step's slopes: the gradient of the recalled share,
# and those of the states before as far as they avoid the weight.
Step = Callable[..., tuple[Tensor, Gradients]]


def gradients(
    grad: Tensor,
    driven: Tensor,
    weight: Tensor,
    h: Tensor,
    c: Tensor | None,
    bias: Tensor | None,
    states: Tensor,
    gates: Tensor,
    mode: str,
    sizes: Sizes,
    reverse: bool,
    wanted: Sequence[bool],
) -> Gradients:
    _, wants_weight, wants_h, wants_c, wants_bias = wanted
    if wants_weight or not is_plain():
        before = previous(states[0], h, sizes, reverse)
    if not is_plain():  # The kept gates are constants, so they are made again with a history.
        gates = ops.cat(gates_of(mode, driven, ops.linear(before, weight, bias)), -1)
    for_driven, for_recalled, for_h, for_c = ops._recurrence_backward(
        grad, weight, h, c, states, gates, mode, sizes, reverse, wants_h or wants_c
    )
    if for_recalled is None:
        for_recalled = for_driven
    for_weight = for_recalled.mT @ before if wants_weight else None
    return for_driven, for_weight, for_h, for_c, for_recalled.sum(0) if wants_bias else None


def empty_results(
    weight: Tensor, h: Tensor, gates: Tensor, mode: str, wants_first: bool
) -> Gradients:
    """Only in a GRU do the gradients of the two shares differ."""
    shape = gates.shape[0], weight.shape[0]
    return (
        gates.new_empty(shape),
        gates.new_empty(shape) if mode == "GRU" else None,
        h.new_empty(h.shape) if wants_first else None,
        h.new_empty(h.shape) if wants_first and mode == "LSTM" else None,
    )


def _tanh_step(for_h: Tensor, slope: Tensor) -> tuple[Tensor, Gradients]:
    return for_h * slope, (None,)


def _relu_step(for_h: Tensor, shut: Tensor) -> tuple[Tensor, Gradients]:
    return ops.where(shut, 0, for_h), (None,)


def _gru_step(for_h: Tensor, slopes: Tensor, update: Tensor) -> tuple[Tensor, Gradients]:
    return (for_h.unsqueeze(1) * slopes).flatten(1), (for_h * update,)


def _lstm_step(
    for_h: Tensor, for_c: Tensor, slopes: Tensor, of_h: Tensor, keep: Tensor
) -> tuple[Tensor, Gradients]:
    for_c = ops.addcmul(for_c, for_h, of_h)
    return ops.cat([for_c, for_c, for_c, for_h], -1) * slopes, (None, for_c * keep)


def _linearised(mode: str, gates: Tensor, old: Tensor, new: Tensor) -> tuple[Step, State]:
    """A step and its slopes at all times, from the cell's last state before and after each step."""
    if mode == "GRU":
        reset, update, recalled, candidate = gates.unflatten(1, (4, new.shape[1])).unbind(1)
        of_sum = (1 - update) * (1 - candidate * candidate)
        slopes = [
            of_sum * recalled * reset * (1 - reset),
            (old - candidate) * update * (1 - update),
            of_sum * reset,
        ]
        return _gru_step, (ops.stack(slopes, 1), update, of_sum)
    if mode == "LSTM":
        write, keep, candidate, read = gates.unflatten(1, (4, new.shape[1])).unbind(1)
        squashed = new.tanh()
        slopes = [
            candidate * write * (1 - write),
            old * keep * (1 - keep),
            write * (1 - candidate * candidate),
            squashed * read * (1 - read),
        ]
        return _lstm_step, (ops.cat(slopes, -1), read * (1 - squashed * squashed), keep)
    return (_tanh_step, (1 - gates * gates,)) if mode == "RNN_TANH" else (_relu_step, (gates <= 0,))


def through_time(
    grad: Tensor,
    weight: Tensor,
    h: Tensor,
    c: Tensor | None,
    states: Tensor,
    gates: Tensor,
    mode: str,
    sizes: Sizes,
    reverse: bool,
    wants_first: bool,
) -> Gradients:
    """The gradients of the two shares and of the first states, as `empty_results` has them."""
    first = (h,) if c is None else (h, c)
    old = previous(states[-1], first[-1], sizes, reverse)
    step, known = _linearised(mode, gates, old, states[-1])
    if mode == "GRU":
        known, of_sum = known[:2], known[2]
    given = zip(*[each.split(sizes) for each in grad], strict=True)
    slopes = zip(*[each.split(sizes) for each in known], strict=True)
    order, batch = 1 if reverse else -1, sizes[0]
    carried, reached, shares = [ops.zeros_like(each) for each in first], [], []
    for rows, own, factors in list(zip(sizes, given, slopes, strict=True))[::order]:
        grads = [now + later[:rows] for now, later in zip(own, carried, strict=True)]
        for_recalled, direct = step(*grads, *factors)
        for_h = for_recalled @ weight
        passed = [for_h if direct[0] is None else for_h + direct[0], *direct[1:]]
        if rows < batch:
            pairs = zip(passed, carried, strict=True)
            passed = [ops.cat([now, rest[rows:]]) for now, rest in pairs]
        carried = passed
        reached.append(grads[0])
        shares.append(for_recalled)
    for_recalled = ops.cat(shares[::order])
    for_first = (*carried, None)[:2] if wants_first else (None, None)
    if mode != "GRU":
        return for_recalled, None, *for_first
    for_gates = for_recalled[:, : 2 * h.shape[1]]
    return ops.cat([for_gates, ops.cat(reached[::order]) * of_sum], -1), for_recalled, *for_first
