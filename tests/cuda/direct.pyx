"""Runs a back end's primitives on NumPy arrays, with nothing of the core in between."""

cimport cython
from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    ARG_REDUCE, COPY, INDEX_FAILURE, LOCATE, MAP, MAP_SUM, MATMUL, MAX_DIMS, PUT, RANDOM, REDUCE,
    SOFTMAX, SOFTMAX_BACKWARD, TAKE, TRANSFER, UINT8, Array, Backend, Basic, Failure, Kernel,
    Launch, Routine, Word, basic,
)
from cygrad._core.dispatch.operator cimport Operator

from types import SimpleNamespace

import numpy as np

from cygrad._backends.interface import NUMPY_DTYPES

cdef extern from *:
    """
    #include "loops.h"
    #define FORMULA(name, count, parameters, body, ...)                                   \\
        struct name##_formula { template <class T> static T at parameters { body } };     \\
        typedef cygrad::Loops<name##_formula, __VA_ARGS__> name##_loops;                  \\
        static cygrad::Kernel name##_kernel = {#name, #body, count, 1, {                  \\
            CYGRAD_PLAIN_LANE(name##_loops, int64_t), CYGRAD_PLAIN_LANE(name##_loops, float), \\
            CYGRAD_PLAIN_LANE(name##_loops, double),                                      \\
            CYGRAD_PLAIN_LANE(name##_loops, cygrad::math::Complex<double>),                \\
            CYGRAD_PLAIN_LANE(name##_loops, cygrad::math::Complex<float>)}};
    FORMULA(blend, 3, (T x0, T x1, T x2), return x0 * x1 - x2;, 0, 1, 2)
    """
    Kernel blend_kernel

CODES = {dtype: code for code, dtype in enumerate(NUMPY_DTYPES) if dtype is not None}


cdef int run(Backend backend, Launch* work) except -1:
    cdef Routine routine
    cdef Failure failure
    assert backend.find(work, &routine)
    if routine.run == NULL:
        return backend.run(work)
    if not routine.run(work, &failure):
        error = IndexError if failure.kind == INDEX_FAILURE else NotImplementedError
        raise error(failure.message.decode())
    return 0


cdef int launch(Basic which, operands, parameters=(), stream=None) except -1:
    cdef Launch work
    cdef Word words[8]
    cdef int i
    generator = SimpleNamespace(_stream=stream)
    work.primitive, work.words, work.object = basic(which), words, <void*>generator
    work.count, work.word_count = len(operands), len(parameters)
    for i, each in enumerate(operands):
        work.operands[i] = <Array*>NULL if each is None else &(<Mirror?>each).array
    for i, each in enumerate(parameters):
        if type(each) is float:
            words[i].real = each
        else:
            words[i].integer = each
    return run((<Mirror>operands[0]).backend, &work)


cdef int transfer(Backend backend, char* out, char* source, int64_t count, bint up) except -1:
    cdef Array arrays[2]
    cdef int64_t step = 1
    cdef Launch work
    cdef int i
    for i in range(2):
        arrays[i] = Array(out, &count, &step, count, 1, UINT8, True, i == up)
        work.operands[i] = &arrays[i]
    arrays[1].data = source
    work.primitive = basic(TRANSFER if backend.offers(basic(TRANSFER)) else COPY)
    work.count, work.word_count, work.object = 2, 0, NULL
    return run(backend, &work)


@cython.no_gc
cdef class Mirror:
    """A NumPy array, with all of the buffer that it views, copied into a back end's memory."""

    cdef Array array
    cdef int64_t shape[MAX_DIMS]
    cdef int64_t strides[MAX_DIMS]
    cdef Backend backend
    cdef char* block
    cdef size_t nbytes
    cdef object view, buffer
    cdef object __weakref__

    def __cinit__(self, Backend backend not None, view, bint on_host):
        self.backend, self.view, self.buffer = backend, view, view
        while getattr(self.buffer, "base", None) is not None:
            self.buffer = self.buffer.base
        for dim in range(view.ndim):
            self.shape[dim] = view.shape[dim]
            self.strides[dim] = view.strides[dim] // view.itemsize
        self.array.data = <char*><size_t>view.ctypes.data
        self.array.shape = self.shape
        self.array.strides = self.strides
        self.array.numel, self.array.ndim = view.size, view.ndim
        self.array.dtype = CODES[view.dtype]
        self.array.contiguous, self.array.on_host = view.flags.c_contiguous, on_host
        self.nbytes = self.buffer.nbytes
        if self.nbytes and not on_host:
            self.block = backend.allocate(self.nbytes)
            transfer(backend, self.block, <char*><size_t>self.buffer.ctypes.data, self.nbytes, True)
            self.array.data = self.block + <int64_t>(view.ctypes.data - self.buffer.ctypes.data)

    def __dealloc__(self):
        if self.block:
            self.backend.release(self.block, self.nbytes)

    def fetch(self):
        """Copy the whole buffer back, and return the array."""
        if self.block:
            host = <char*><size_t>self.buffer.ctypes.data
            transfer(self.backend, host, self.block, self.nbytes, False)
        return self.view

    def window(self, view):
        """Another view of the same buffer. It must not outlive this one."""
        cdef Mirror other = Mirror(self.backend, view, True)
        other.array.data = self.array.data + <int64_t>(view.ctypes.data - self.view.ctypes.data)
        other.array.on_host = self.array.on_host
        return other

    def expose(self):
        return self.backend.expose(&self.array, self, True)

    def holds(self, array):
        return self.backend.address(array) == self.array.data


def allocate_and_release(Backend backend not None, size_t nbytes):
    backend.release(backend.allocate(nbytes), nbytes)


def copy(Mirror out, Mirror source):
    launch(COPY, [out, source])


cdef class Formula:
    """A pointwise kernel. A call sums over `extent` if that is given."""

    cdef Kernel* kernel

    def __call__(self, dtype, Mirror out, inputs, Mirror extent=None):
        parameters = [<size_t>self.kernel, CODES[np.dtype(dtype)]]
        inputs = list(inputs)[:self.kernel.input_count]
        if extent is None:
            launch(MAP, [out, *inputs], parameters)
        else:
            launch(MAP_SUM, [out, extent, *inputs], parameters)


cdef Formula wrap_kernel(Kernel* kernel):
    cdef Formula formula = Formula()
    formula.kernel = kernel
    return formula


blend = wrap_kernel(&blend_kernel)


def formulas_of(Operator op not None):
    """The forward and gradient kernels of an operator, by name and source."""
    cdef Kernel* kernel
    cdef int variant, edge
    found = {}
    for variant in range(op.variant_count):
        for edge in range(-1, op.edge_count):
            if edge < 0:
                kernel = op.variants[variant].forward
            else:
                kernel = op.variants[variant].gradients[edge]
            if kernel:
                found[kernel.name.decode(), kernel.source.decode()] = wrap_kernel(kernel)
    return found


def reduce(int kind, Mirror out, Mirror source, double divisor):
    launch(REDUCE, [out, source], [kind, divisor])


def arg_reduce(int kind, Mirror values, Mirror indices, Mirror source, int dim):
    launch(ARG_REDUCE, [values, indices, source], [kind, dim])


def softmax(bint log, Mirror out, Mirror source, int dim):
    launch(SOFTMAX, [out, source], [log, dim])


def softmax_backward(bint log, Mirror out, Mirror grad, Mirror result, int dim):
    launch(SOFTMAX_BACKWARD, [out, grad, result], [log, dim])


def matmul(Mirror out, Mirror left, Mirror right):
    launch(MATMUL, [out, left, right, None])


def locate(Mirror offsets, Mirror index, size, stride, dim, wrap, add):
    launch(LOCATE, [offsets, index], [size, stride, dim, wrap, add, INDEX_FAILURE])


def take(Mirror out, Mirror table, Mirror offsets):
    launch(TAKE, [out, table, offsets])


def put(Mirror table, Mirror values, Mirror offsets, bint accumulate, Mirror whole):
    launch(PUT, [table, whole, values, offsets], [accumulate])


def random(int kind, Mirror out, state):
    launch(RANDOM, [out], [kind], state)
