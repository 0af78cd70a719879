"""Element types, and PyTorch's rules for promoting them."""

cimport cython

import numpy as np

from cygrad._core.dispatch cimport modes
from cygrad._backends.interface cimport (
    BOOL, COMPLEX64, DTYPE_COUNT, FLOAT32, INT64, KIND_COMPLEX, KIND_FLOAT, itemsize, kind_of,
)

from cygrad._backends.interface import DTYPE_ROWS, NUMPY_DTYPES
from cygrad._core import registry
from cygrad._core.registry import ops


@cython.final
@cython.binding(False)
cdef class dtype:
    """dtype()\n--\n
    The type of a tensor's elements, such as `cygrad.float32`. No new one can be made.
    """

    def __init__(self):
        raise TypeError("cannot create 'cygrad.dtype' instances")

    @property
    def is_floating_point(self):
        """Whether it is a real floating-point type."""
        return kind_of(self.code) == KIND_FLOAT

    @property
    def is_complex(self):
        """Whether it is a complex type."""
        return kind_of(self.code) == KIND_COMPLEX

    @property
    def is_signed(self):
        """Whether it has negative numbers."""
        return DTYPE_ROWS[self.code].is_signed

    @property
    def itemsize(self):
        """The bytes in one element."""
        return itemsize(self.code)

    @property
    def _word(self):
        return DTYPE_ROWS[self.code].word

    def to_real(self):
        """The type of this one's real part."""
        return dtype_of(real_code(self.code))

    def to_complex(self):
        """The complex type with this one's precision."""
        if kind_of(self.code) < KIND_FLOAT:
            raise RuntimeError(f"{self} has no complex counterpart")
        return dtype_of(promote(self.code, COMPLEX64))

    def __repr__(self):
        return f"{registry.printed_name}.{self._name}"

    def __reduce__(self):
        return named, (self._name,)


cdef dtype declare(int code, str name):
    cdef dtype made = dtype.__new__(dtype)
    made.code = code
    made._name = name
    # NumPy's dtype for its values.
    made._numpy = np.dtype(np.float32) if NUMPY_DTYPES[code] is None else NUMPY_DTYPES[code]
    return made


cdef tuple all_dtypes = tuple([declare(code, row.name) for code, row in enumerate(DTYPE_ROWS)])
cdef dict by_name = {each._name: each for each in all_dtypes}
ops.dtypes = dict(by_name)
cdef dict by_numpy = {
    known: each for known, each in zip(NUMPY_DTYPES, all_dtypes) if known is not None
}
cdef int default_float = FLOAT32


@cython.boundscheck(False)
@cython.wraparound(False)
cdef dtype dtype_of(int code):
    return <dtype>all_dtypes[code]


cdef int default_code() noexcept:
    return default_float


cdef int smallest(kind, rows) except -1:
    """The smallest dtype of a kind that holds every value of the others, or NO_DTYPE."""
    codes = [code for code, row in enumerate(DTYPE_ROWS) if row.kind == kind]
    by_size = sorted([(DTYPE_ROWS[code].itemsize, code) for code in codes])
    for _, code in by_size:
        wide = DTYPE_ROWS[code]
        if all([
            wide.digits >= row.digits and wide.exponent_bits >= row.exponent_bits
            and wide.is_signed >= row.is_signed
            for row in rows
        ]):
            return code
    return NO_DTYPE


cdef unsigned char promotions[DTYPE_COUNT][DTYPE_COUNT]
cdef unsigned char real_parts[DTYPE_COUNT]


cdef int fill_tables() except -1:
    cdef int i, j
    for i, first in enumerate(DTYPE_ROWS):
        real_parts[i] = smallest(KIND_FLOAT, [first]) if first.kind == KIND_COMPLEX else i
        for j, second in enumerate(DTYPE_ROWS):
            kind = max(first.kind, second.kind)
            # Beside a float, an integer counts only by its kind.
            rows = [row for row in (first, second) if row.kind >= min(kind, KIND_FLOAT)]
            promotions[i][j] = smallest(kind, rows)
    return 0


fill_tables()


cdef int real_code(int code) noexcept:
    return real_parts[code]


cdef int promote(int first, int second) except -1:
    if promotions[first][second] == NO_DTYPE:
        raise RuntimeError(
            f"Promotion of {dtype_of(first)} with {dtype_of(second)} is not supported, since no "
            "dtype holds both; convert one of them"
        )
    return promotions[first][second]


cdef int promote_weaker(int strong, int weak) noexcept:
    """A 0-d tensor beside a larger one, or a number beside a tensor, counts only by its kind."""
    if strong == NO_DTYPE:
        return weak
    if weak == NO_DTYPE or kind_of(weak) <= kind_of(strong):
        return strong
    return promotions[strong][<int>COMPLEX64] if kind_of(strong) == KIND_FLOAT else weak


cdef int number_code(object number) except -1:
    if isinstance(number, float):
        return default_float
    if isinstance(number, int):
        return BOOL if number is True or number is False else INT64
    if isinstance(number, complex):
        return promote(default_float, COMPLEX64)
    raise TypeError(f"expected a tensor or a number, but got {type(number).__name__}")


def named(str name):
    return by_name[name]


def from_numpy_dtype(numpy_dtype):
    found = by_numpy.get(numpy_dtype) or by_name.get(numpy_dtype.name)
    if found is None:
        raise TypeError(
            f"can't convert an array of type {numpy_dtype}; the supported types are "
            f"{', '.join(by_name)}"
        )
    return found


def promote_types(dtype type1 not None, dtype type2 not None):
    """The narrowest dtype that holds both."""
    return dtype_of(promote(type1.code, type2.code))


def can_cast(dtype from_ not None, dtype to not None):
    """Whether a result of the first dtype may be written into a tensor of the second."""
    return kind_of(from_.code) <= kind_of(to.code)


def get_default_dtype():
    """The dtype that Python floats and the factories take."""
    return dtype_of(default_float)


def set_default_dtype(dtype d not None):
    """Set the dtype that Python floats and the factories take."""
    global default_float
    if kind_of(d.code) != KIND_FLOAT:
        raise TypeError(f"only a floating-point dtype can be the default, not {d}")
    modes.epoch += default_float != d.code
    default_float = d.code


ops.promote_types = promote_types
