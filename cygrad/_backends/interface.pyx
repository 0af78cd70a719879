"""The base class of the back ends. Its contract is in the declarations beside this file."""

cimport cython


@cython.binding(False)
cdef class Backend:
    def array_module(self):
        """NumPy, or the module that stands for it on this device."""
        raise NotImplementedError

    def random_state(self, seed):
        """A fresh state for `random`, from a seed in [0, 2**64)."""
        raise NotImplementedError

    cdef char* allocate(self, size_t nbytes) except NULL:
        raise NotImplementedError

    cdef void release(self, char* data, size_t nbytes) noexcept:
        pass

    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1:
        raise NotImplementedError

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        raise NotImplementedError

    cdef object expose(self, const Array* array, object owner, bint writable):
        raise NotImplementedError

    cdef char* address(self, object array) except? NULL:
        raise NotImplementedError

    cdef int copy(self, const Array* out, const Array* source) except -1:
        raise NotImplementedError

    cdef int map(self, Kernel* kernel, int dtype, const Array* out, const Array** inputs) except -1:
        raise NotImplementedError

    cdef int map_sum(
        self, Kernel* kernel, int dtype, const Array* out, const Array* extent, const Array** inputs
    ) except -1:
        raise NotImplementedError

    cdef int reduce(
        self, Reduction kind, const Array* out, const Array* source, double divisor
    ) except -1:
        raise NotImplementedError

    cdef int arg_reduce(
        self, Reduction kind, const Array* values, const Array* indices, const Array* source,
        int dim,
    ) except -1:
        raise NotImplementedError

    cdef int softmax(self, bint log, const Array* out, const Array* source, int dim) except -1:
        raise NotImplementedError

    cdef int softmax_backward(
        self, bint log, const Array* out, const Array* grad, const Array* result, int dim
    ) except -1:
        raise NotImplementedError

    cdef int matmul(self, const Array* out, const Array* left, const Array* right) except -1:
        raise NotImplementedError

    cdef int locate(
        self, const Array* offsets, const Array* index, int64_t size, int64_t stride, int dim,
        bint wrap, bint add
    ) except -1:
        raise NotImplementedError

    cdef int take(self, const Array* out, const Array* table, const Array* offsets) except -1:
        raise NotImplementedError

    cdef int put(
        self, const Array* table, const Array* values, const Array* offsets, bint accumulate,
        const Array* whole
    ) except -1:
        raise NotImplementedError

    cdef int random(self, Distribution kind, const Array* out, object state) except -1:
        raise NotImplementedError
