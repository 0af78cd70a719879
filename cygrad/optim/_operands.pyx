"""What a step secures before its first write: operands that will do, and room for temporaries."""

cimport cython
from cpython.object cimport PyObject

from cygrad._backends.interface cimport FLOAT16, FLOAT64, MAX_INPUTS
from cygrad._core.autograd.writes cimport check_writable
from cygrad._core.dispatch cimport watch
from cygrad._core.dispatch.binding cimport Function
from cygrad._core.dispatch.modes cimport thread_state
from cygrad._core.dispatch.operator cimport MASK, OPERAND, SCALAR, Operator
from cygrad._core.dispatch.pointwise cimport computing_dtype, run_pointwise
from cygrad._core.tensor.layout cimport is_dense, may_overlap
from cygrad._core.tensor.tensor cimport BATCHED, TRANSFORMED, VOLATILE, Tensor, catch_up

import mmap

from cygrad._core.registry import ops
from cygrad._core.tensor.factories import empty, empty_like

# For the interpreter's own objects, and for the operators that load on their first use.
cdef Py_ssize_t HEADROOM = 8 << 20


cdef int check_target(Tensor tensor) except -1:
    catch_up(tensor)
    if not tensor.storage.mirrors:
        return check_writable(tensor, False, thread_state().modes)
    # The result of `conj()` passes writes on to its source. Only trying shows that it takes them.
    tensor = tensor.detach()
    tensor.copy_(tensor.clone())
    return 0


def real_operands(param, grad, dict state not None):
    """The parameter, its gradient and its state, as real tensors on which writes cannot fail.

    The caller checks the shapes. A gradient that lies in what is written is copied.
    """
    cdef Tensor tensor, first = <Tensor?>param, gradient = <Tensor?>grad
    cdef list written = [first]
    cdef bint is_complex = first.array.dtype > FLOAT64
    for value in state.values():
        if not isinstance(value, Tensor):
            raise TypeError(f"an optimizer expected a tensor, but found {type(value).__name__}")
        written.append(value)
    if first.array.dtype < FLOAT16:
        raise RuntimeError(f"an optimizer cannot update a parameter of {param.dtype}")
    for name, tensor in zip(("grad", *state), (gradient, *written[1:])):
        if (
            tensor.storage.device is not first.storage.device
            or tensor.array.dtype < FLOAT16
            or (tensor.array.dtype > FLOAT64) != is_complex
        ):
            raise RuntimeError(
                f"a parameter has {param.dtype} on {param.device}, but its {name} has "
                f"{tensor.dtype} on {tensor.device}"
            )
    catch_up(gradient)
    for tensor in written:
        if (first.flags | gradient.flags) & ~tensor.flags & BATCHED:
            raise RuntimeError("vmap: a batched step needs a batched parameter and state")
        check_target(tensor)
        if may_overlap(&tensor.array, &gradient.array):
            gradient = gradient.clone()
    written.insert(1, gradient)
    if is_complex:
        return [ops.view_as_real(tensor) for tensor in written]
    return written


def write(Tensor out not None, Function function not None, *operands):
    """A pointwise operator straight into `out`, where `out=` would first allocate the result."""
    cdef Operator op = function.overloads[0]
    cdef PyObject* args[MAX_INPUTS]
    cdef list tensors = [out]
    cdef unsigned flags = out.flags
    cdef int i
    if op.kernel is not None or op.specialised or not len(operands) == op.count <= MAX_INPUTS:
        raise TypeError(f"{op.name} with {len(operands)} operands cannot write directly")
    for i, operand in enumerate(operands):
        args[i] = <PyObject*>operand
        if isinstance(operand, Tensor) and op.types[i] <= MASK:
            catch_up(<Tensor>operand)
            tensors.append(operand)
            flags |= (<Tensor>operand).flags
        elif type(operand) is not float or op.types[i] not in (OPERAND, SCALAR):
            raise TypeError(f"{op.name} cannot take {type(operand).__name__} as {op.names[i]}")
    if flags & (TRANSFORMED | VOLATILE) or out.storage.mirrors:
        return function(*operands, out=out)
    if watch.on:
        _span = watch.watcher.operator(op, args, False)
    check_writable(out, False, thread_state().modes)
    out.storage.version += 1
    for tensor in tensors:
        (<Tensor>tensor).pins += 1
    try:
        return run_pointwise(op, op.variants, args, computing_dtype(op, args), out)
    finally:
        for tensor in tensors:
            (<Tensor>tensor).pins -= 1


@cython.final
@cython.binding(False)
cdef class Scratch:
    """Temporaries by name, each as large as the largest parameter needs."""

    cdef dict blocks
    cdef Py_ssize_t passing  # The most bytes that one write allocates.

    def __cinit__(self):
        self.blocks = {}

    def reserve(self, name, Tensor model not None, dtype):
        """Make sure that `like` will allocate nothing."""
        key = (name, model.storage.device, dtype)
        if key not in self.blocks or (<Tensor>self.blocks[key]).array.numel < model.array.numel:
            self.blocks.pop(key, None)
            self.blocks[key] = empty(model.array.numel, dtype=dtype, device=model.storage.device)

    def expect_writes(self, list tensors not None):
        """Count the room that writes to results of `conj()` take, on their way to the sources."""
        cdef Tensor tensor
        for each in tensors:
            tensor = <Tensor?>each
            if tensor is not None and tensor.storage.mirrors and tensor.array.on_host:
                self.passing = max(self.passing, 4 * tensor.storage.nbytes)

    def secure(self):
        """The last thing before the writes: fail now, if they might find the memory used up."""
        try:
            mmap.mmap(-1, HEADROOM + self.passing, mmap.MAP_PRIVATE).close()
        except OSError as error:
            raise MemoryError("Out of memory on the CPU: a step has no room to work in") from error

    def like(self, name, Tensor model not None, dtype):
        """The temporary in the shape of `model`, and in its layout if that has no gaps."""
        if model.flags & BATCHED:
            return empty_like(model, dtype=dtype)
        self.reserve(name, model, dtype)
        block = self.blocks[name, model.storage.device, dtype]
        if is_dense(&model.array) and min(model.stride(), default=0) >= 0:
            return block.as_strided(model.shape, model.stride())
        return block[:model.array.numel].view(model.shape)
