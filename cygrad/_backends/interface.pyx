"""The base class of the back ends. Its contract is in the declarations beside this file."""

cimport cython
from cpython.mem cimport PyMem_Calloc

from collections import namedtuple

import numpy as np

DTypeRow = namedtuple("DTypeRow", "name kind itemsize stored digits exponent_bits is_signed word")
# The rows of dtypes.h, by code.
DTYPE_ROWS = tuple([
    DTypeRow(
        DTYPES[code].name.decode(), DTYPES[code].kind, itemsize(code), DTYPES[code].stored.decode(),
        DTYPES[code].digits, DTYPES[code].exponent_bits, DTYPES[code].is_signed,
        DTYPES[code].word.decode(),
    )
    for code in range(DTYPE_COUNT)
])
# NumPy has no bfloat16.
NUMPY_DTYPES = tuple([None if row.name == "bfloat16" else np.dtype(row.name) for row in DTYPE_ROWS])
LANES = tuple([lane_of(code) for code in range(DTYPE_COUNT)])


class AllocationError(RuntimeError, MemoryError):
    """The system refused memory for a tensor, or for a kernel to work in."""


def numpy_dtype(int code):
    if NUMPY_DTYPES[code] is None:
        raise TypeError(f"arrays have no {DTYPE_ROWS[code].name}; convert the tensor with float()")
    return NUMPY_DTYPES[code]


cdef dict declared = {}  # Primitives live for ever, and these keys hold their text.


cdef Primitive* declare(str name, str signature, unsigned flags) except NULL:
    cdef Primitive* primitive
    cdef int i
    cdef tuple key = (name.encode(), signature.encode(), flags)
    if key not in declared:
        primitive = <Primitive*>PyMem_Calloc(1, sizeof(Primitive))
        if primitive == NULL:
            raise MemoryError()
        primitive.name, primitive.signature, primitive.flags = <bytes>key[0], <bytes>key[1], flags
        operands = signature.partition(":")[0]
        if operands.endswith("*"):
            operands = operands[:-1].ljust(MAX_OPERANDS, operands[-2])
        for i in range(len(operands)):
            primitive.reads |= <unsigned>(operands[i] in "ru") << i
            primitive.writes |= <unsigned>(operands[i] in "wu") << i
        declared[key] = <size_t>primitive
    return <Primitive*><size_t>declared[key]


basics[<int>COPY] = declare("copy", "wr:", 0)
basics[<int>TRANSFER] = declare("transfer", "wr:", 0)
basics[<int>MAP] = declare("map", "wr*:ii", 0)
basics[<int>MAP_SUM] = declare("map_sum", "wrr*:ii", 0)
basics[<int>REDUCE] = declare("reduce", "wr:if", 0)
basics[<int>ARG_REDUCE] = declare("arg_reduce", "wwr:ii", 0)
basics[<int>SOFTMAX] = declare("softmax", "wr:ii", 0)
basics[<int>SOFTMAX_BACKWARD] = declare("softmax_backward", "wrr:ii", 0)
basics[<int>MATMUL] = declare("matmul", "wrrr:", 0)
basics[<int>LOCATE] = declare("locate", "ur:iiiiii", MAY_RAISE)
basics[<int>TAKE] = declare("take", "wrr:", 0)
basics[<int>PUT] = declare("put", "uurr:i", 0)
basics[<int>RANDOM] = declare("random", "w:i", DRAWS)
basics[<int>CHECK] = declare("check", "r:", MAY_RAISE)
basics[<int>COUNT_INTEGERS] = declare("count_integers", "w:ii", 0)
basics[<int>COUNT_REALS] = declare("count_reals", "w:ffF", 0)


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

    cdef object expose(self, const Array* array, object owner, bint writable):
        raise NotImplementedError

    cdef char* address(self, object array) except? NULL:
        raise NotImplementedError

    cdef bint offers(self, Primitive* primitive) except -1:
        return False

    cdef bint find(self, const Launch* work, Routine* routine) except -1:
        return False

    cdef int run(self, const Launch* work) except -1:
        raise NotImplementedError

    cdef Loop loop_of(self, const Kernel* kernel, int dtype) noexcept:
        return NULL

    cdef int hold_blas(self) except -1:
        return 0

    cdef int resume_blas(self) except -1:
        return 0
