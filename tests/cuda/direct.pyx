"""Calls a back end's methods on NumPy arrays, with nothing of the core in between."""

cimport cython
from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    MAX_DIMS,
    MAX_INPUTS,
    Array,
    Backend,
    Distribution,
    Kernel,
    Reduction,
)
from cygrad._core.operator cimport Operator

import numpy as np

cdef extern from *:
    """
    #include "loops.h"
    #define FORMULA(name, count, parameters, body, ...)                                   \\
        struct name##_formula { template <class T> static T at parameters { body } };     \\
        typedef cygrad::Loops<name##_formula, __VA_ARGS__> name##_loops;                  \\
        static cygrad::Kernel name##_kernel = {#name, #body, count, 1, {                  \\
            CYGRAD_PLAIN_LANE(name##_loops, int64_t), CYGRAD_PLAIN_LANE(name##_loops, float), \\
            CYGRAD_PLAIN_LANE(name##_loops, double),                                      \\
            CYGRAD_PLAIN_LANE(name##_loops, cygrad::math::Complex<double>)}};
    FORMULA(blend, 3, (T x0, T x1, T x2), return x0 * x1 - x2;, 0, 1, 2)
    """
    Kernel blend_kernel

DTYPES = tuple(map(np.dtype, "? u1 i1 i2 i4 i8 f2 f4 f8 c8 c16".split()))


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
        self.array.dtype = DTYPES.index(view.dtype)
        self.array.contiguous, self.array.on_host = view.flags.c_contiguous, on_host
        self.nbytes = self.buffer.nbytes
        if self.nbytes and not on_host:
            self.block = backend.allocate(self.nbytes)
            backend.upload(self.block, <char*><size_t>self.buffer.ctypes.data, self.nbytes)
            self.array.data = self.block + <int64_t>(view.ctypes.data - self.buffer.ctypes.data)

    def __dealloc__(self):
        if self.block:
            self.backend.release(self.block, self.nbytes)

    def fetch(self):
        """Copy the whole buffer back, and return the array."""
        if self.block:
            self.backend.download(<char*><size_t>self.buffer.ctypes.data, self.block, self.nbytes)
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
    out.backend.copy(&out.array, &source.array)


cdef class Formula:
    """A pointwise kernel. A call sums over `extent` if that is given."""

    cdef Kernel* kernel

    def __call__(self, dtype, Mirror out, inputs, Mirror extent=None):
        cdef const Array* arrays[MAX_INPUTS]
        cdef int code = DTYPES.index(dtype)
        for index in range(self.kernel.input_count):
            arrays[index] = &(<Mirror?>inputs[index]).array
        if extent is None:
            out.backend.map(self.kernel, code, &out.array, arrays)
        else:
            out.backend.map_sum(self.kernel, code, &out.array, &extent.array, arrays)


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
    out.backend.reduce(<Reduction>kind, &out.array, &source.array, divisor)


def arg_reduce(int kind, Mirror values, Mirror indices, Mirror source, int dim):
    values.backend.arg_reduce(<Reduction>kind, &values.array, &indices.array, &source.array, dim)


def softmax(bint log, Mirror out, Mirror source, int dim):
    out.backend.softmax(log, &out.array, &source.array, dim)


def softmax_backward(bint log, Mirror out, Mirror grad, Mirror result, int dim):
    out.backend.softmax_backward(log, &out.array, &grad.array, &result.array, dim)


def matmul(Mirror out, Mirror left, Mirror right):
    out.backend.matmul(&out.array, &left.array, &right.array)


def locate(Mirror offsets, Mirror index, size, stride, dim, wrap, add):
    offsets.backend.locate(&offsets.array, &index.array, size, stride, dim, wrap, add)


def take(Mirror out, Mirror table, Mirror offsets):
    out.backend.take(&out.array, &table.array, &offsets.array)


def put(Mirror table, Mirror values, Mirror offsets, bint accumulate, Mirror whole):
    table.backend.put(&table.array, &values.array, &offsets.array, accumulate, &whole.array)


def random(int kind, Mirror out, state):
    out.backend.random(<Distribution>kind, &out.array, state)
