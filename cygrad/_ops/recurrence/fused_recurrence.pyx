# distutils: sources = cygrad/_backends/cpu/kernels/nn/recurrence.cpp
"""The way into the host kernel of recurrent layers. As in `fused`, each tensor is measured here."""

from cygrad._backends.cpu.backend cimport borrow, lend
from cygrad._backends.cpu.kernels.nn cimport native
from cygrad._backends.interface cimport FLOAT32, FLOAT64
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.tensor.tensor cimport TRANSFORMED, Tensor
from cygrad._ops.fused cimport demand, dense, empty, floats

borrow(lend())
cdef dict CELLS = {
    "RNN_TANH": native.TANH, "RNN_RELU": native.RELU, "GRU": native.GRU, "LSTM": native.LSTM
}


def suits(Tensor first not None, *others):
    """Whether recording the whole sequence as one operator would reach the kernel."""
    cdef Tensor tensor
    for each in (first, *others):
        tensor = <Tensor?>each
        if tensor.array.dtype != first.array.dtype or not tensor.array.on_host:
            return False
        if tensor.array.numel == 0 or flags_of(tensor) & TRANSFORMED:
            return False
    return lend().has_blas and FLOAT32 <= first.array.dtype <= FLOAT64


cdef list describe(native.Recurrence* task, inputs, str mode, sizes, bint reverse):
    """Fills in all but the results. Returns the weight and the first states, to which it points."""
    cdef Tensor weight = floats(inputs[1]), first
    cdef int which
    task.cell, task.reverse = <native.Cell><int>CELLS[mode], reverse
    sizes = list(sizes)
    demand(len(sizes) > 0 and sizes[-1] > 0 and sizes == sorted(sizes, reverse=True))
    demand(weight.array.ndim == 2)
    task.sizes, task.hidden, task.weight = sizes, weight.array.shape[1], weight.array.data
    demand(weight.array.shape[0] == native.gates_of(task.cell) * task.hidden)
    held = [weight]
    for which in range(native.states_of(task.cell)):
        first = dense(<Tensor?>inputs[2 + which], weight.array.dtype, sizes[0] * task.hidden)
        task.first[which] = first.array.data
        held.append(first)
    return held


def recur(inputs, mode, sizes, reverse):
    cdef native.Recurrence task
    held = describe(&task, inputs, mode, sizes, reverse)
    cdef int dtype = (<Tensor>held[0]).array.dtype
    rows, width = sum(list(task.sizes)), len(held[0])
    cdef Tensor driven = dense(<Tensor?>inputs[0], dtype, rows * width), bias
    cdef void* shifts = NULL
    if task.cell == native.GRU:
        bias = dense(<Tensor?>inputs[3], dtype, width)
        shifts = bias.array.data
    cdef Tensor states = empty(dtype, (native.states_of(task.cell), rows, task.hidden))
    cdef Tensor gates = empty(dtype, (rows, native.kept_gates_of(task.cell) * task.hidden))
    task.states, task.gates = states.array.data, gates.array.data
    lend().hold_blas_threads()
    try:
        with nogil:
            native.recur(dtype, task, driven.array.data, shifts)
    finally:
        lend().resume_blas_threads()
    return states, gates


def recur_backward(
    Tensor grad not None, inputs, Tensor states not None, Tensor gates not None, mode, sizes,
    reverse,
):
    """The gradients of the input's share of the sums, of the state's, and of the first states."""
    cdef native.Recurrence task
    cdef native.RecurrenceGradients gradients
    held = describe(&task, inputs, mode, sizes, reverse)
    cdef int which, dtype = (<Tensor>held[0]).array.dtype
    rows, width = sum(list(task.sizes)), len(held[0])
    states = dense(states, dtype, rows * task.hidden * native.states_of(task.cell))
    gates = dense(gates, dtype, rows * task.hidden * native.kept_gates_of(task.cell))
    grad = dense(grad, dtype, states.array.numel)
    cdef Tensor driven = empty(dtype, (rows, width))
    cdef Tensor recalled = empty(dtype, (rows, width)) if task.cell == native.GRU else driven
    first = [empty(dtype, (task.sizes[0], task.hidden)) for _ in held[1:]]
    for which in range(len(first)):
        gradients.first[which] = (<Tensor>first[which]).array.data
    task.states, task.gates, gradients.states = states.array.data, gates.array.data, grad.array.data
    gradients.driven, gradients.recalled = driven.array.data, recalled.array.data
    lend().hold_blas_threads()
    try:
        with nogil:
            native.recur_backward(dtype, task, gradients)
    finally:
        lend().resume_blas_threads()
    return driven, recalled, first
