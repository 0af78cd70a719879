"""Launches that Python code makes: calls of NumPy, SciPy or CuPy, and checks of values."""

from cpython.object cimport PyObject

import warnings

from cygrad._backends.interface cimport (
    BFLOAT16, BOOL, CALLS_PYTHON, CHECK, FLOAT32, MAX_OPERANDS, MAY_RAISE, Launch, Primitive, basic,
    declare,
)
from cygrad._core.dispatch cimport deferral
from cygrad._core.dispatch.launch cimport (
    add, add_constant, begin, launch, try_launch, unrepeatable,
)
from cygrad._core.tensor.layout cimport converted, copy_into
from cygrad._core.tensor.tensor cimport Tensor, catch_up, refuse_batch
from cygrad._core.transforms.levels cimport levels_in, lower

cdef Primitive* host_calls[MAX_OPERANDS + 1]  # By the number of outputs.
for count in range(MAX_OPERANDS + 1):
    host_calls[<int>count] = declare("on_arrays", "u" * count + "r*:", CALLS_PYTHON | MAY_RAISE)
cdef Primitive* status_check = declare("check_statuses", "r:", MAY_RAISE)


def on_arrays(function, outputs, inputs, *constants):
    """Launch `function(xp, *outputs, *inputs, *constants)`, with an array for each tensor.

    `xp` is NumPy or CuPy, and None stays None. The function writes its results into the outputs,
    which the caller has allocated. It may be run again on other values, so it must keep no array,
    call no operator and hand nothing back in any other way. Arrays lack bfloat16, so it gets
    those as float32, and what it writes is rounded afterwards. Returns `outputs`.
    """
    cdef Launch work
    cdef tuple tensors = (*outputs, *inputs), call = (function, constants)
    cdef Tensor tensor, first = None
    cdef int i, count = len(outputs)
    if max(len(tensors), count) > MAX_OPERANDS:
        raise ValueError(f"a launch takes at most {MAX_OPERANDS} tensors")
    for i, tensor in enumerate(tensors):
        if tensor is None:
            continue
        refuse_batch(tensor)
        catch_up(tensor)
        first = tensor if first is None else first
        if tensor.storage.device is not first.storage.device:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{first.device} and {tensor.device}"
            )
        if i < count and tensor.storage.readonly:
            raise RuntimeError("cannot write to a tensor over read-only memory; clone() it first")
    if first is None:
        raise ValueError("a launch needs a tensor, to know its device")
    cdef tuple given = tensors
    tensors = tuple([in_numpys_dtype(tensor) for tensor in given])
    begin(&work, host_calls[count], NULL, 0)
    work.object = <PyObject*>call
    for tensor in tensors:
        if tensor is None:
            add_constant(&work, NULL)
        else:
            add(&work, tensor)
    launch(&work, first.storage.device)
    for i in range(count):
        if tensors[i] is not given[i]:
            copy_into(given[i], tensors[i])
    return outputs


cdef Tensor in_numpys_dtype(Tensor tensor):
    if tensor is None or tensor.array.dtype != BFLOAT16:
        return tensor
    return converted(tensor, tensor.storage.device, FLOAT32, True)


def to_host(tensor):
    """For a launch that only the CPU can run. A meta tensor stays, and skips it."""
    return tensor if tensor.is_meta else tensor.cpu()


def run_queue():
    """Launch all that `compile` has put off."""
    deferral.settle(NULL)


def keep_eager(str cause not None):
    """Keep `compile` from repeating the call of the running operator."""
    unrepeatable(cause)


def warn(str message not None, category=UserWarning, int stacklevel=1):
    """`warnings.warn` for operators, which then run eagerly, so that they warn each time."""
    unrepeatable("it warns")
    warnings.warn(message, category, stacklevel)


def _raise_unless_all(xp, flags, error, message):
    if not flags.all():
        raise error(message)


def require(Tensor holds not None, error, str message not None, *, bint waits=False):
    """Raise unless a condition holds everywhere, in every member of a batch.

    A device that runs ahead of the host would stall, so it looks only if it `waits`.
    """
    cdef Launch work
    cdef tuple failure = (error, message)
    if holds.array.dtype != BOOL:
        raise TypeError(f"a condition is a tensor of bool, not of {holds.dtype}")
    if holds.batch is not None:
        holds = lower(holds, levels_in(holds))
    begin(&work, basic(CHECK), NULL, 0)
    work.object = <PyObject*>failure
    add(&work, holds)
    if holds.array.numel and not try_launch(&work, holds.storage.device) and waits:
        on_arrays(_raise_unless_all, (), (holds,), error, message)


def _raise_unless_zeros(xp, statuses, error, text):
    if xp.count_nonzero(statuses):
        codes = statuses.ravel().tolist()
        faults = [(code > 0, place, code) for place, code in enumerate(codes) if code]
        raise error(text, *min(faults)[1:])


def require_zeros(Tensor statuses not None, error, text):
    """Raise `error(text, place, status)` for the first that is negative, or else not zero."""
    cdef Launch work
    cdef tuple failure = (error, text)
    refuse_batch(statuses)
    begin(&work, status_check, NULL, 0)
    work.object = <PyObject*>failure
    add(&work, statuses)
    if statuses.array.numel and not try_launch(&work, statuses.storage.device):
        on_arrays(_raise_unless_zeros, (), (statuses,), error, text)
