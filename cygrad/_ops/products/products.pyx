"""Matrix products: every form is one batched call of the back end."""

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    BOOL, FLOAT32, MATMUL, MAX_DIMS, Array, Launch, basic, is_narrow,
)
from cygrad._core.dispatch.launch cimport add_as, add_constant, begin, launch
from cygrad._core.tensor.layout cimport broadcast_into
from cygrad._core.tensor.size cimport count_elements, make_tuple
from cygrad._core.tensor.tensor cimport Tensor, allocate

from cygrad._core.registry import ops
from cygrad._ops.precision import widened
from cygrad._ops.products.folding import folded_product

cdef double FEW_ELEMENTS = 16384  # Copying so many costs less than arranging not to.


ctypedef struct Matrices:
    Array array
    int64_t shape[3]
    int64_t strides[3]


cdef void as_matrices(Tensor tensor, int batch, int row, int column, Matrices* into) noexcept:
    """Take the given dims as (batch, row, column); -1 stands for one of length 1."""
    cdef int dims[3]
    cdef int i
    dims[:] = [batch, row, column]
    into.array = tensor.array
    into.array.ndim = 3
    into.array.shape = into.shape
    into.array.strides = into.strides
    for i in reversed(range(3)):
        if dims[i] >= 0:
            into.shape[i] = tensor.array.shape[dims[i]]
            into.strides[i] = tensor.array.strides[dims[i]]
        else:
            into.shape[i] = 1
            into.strides[i] = 1 if i == 2 else into.shape[i + 1] * into.strides[i + 1]
    into.array.contiguous = tensor.array.contiguous and (row < column or row < 0 or column < 0)


cdef Tensor multiply(
    str operator, Tensor left, Tensor right, int left_ndim, int right_ndim, bint unrounded=False
):
    cdef Matrices first, second, product
    cdef Launch work
    cdef int64_t shape[3]
    cdef int ndim = 0, batch = 0 if left_ndim == 3 else -1
    if left.array.ndim != left_ndim or right.array.ndim != right_ndim:
        raise RuntimeError(
            f"{operator} expects a {left_ndim}-D and a {right_ndim}-D tensor, but got "
            f"{left.array.ndim}-D and {right.array.ndim}-D"
        )
    if left.array.dtype != right.array.dtype:
        raise RuntimeError(
            f"{operator} expected both tensors to have the same dtype, but got {left.dtype} and "
            f"{right.dtype}"
        )
    if left.array.dtype == BOOL or left.storage.device is not right.storage.device:
        raise NotImplementedError(f"{operator} needs numbers, on one device")
    as_matrices(left, batch, left_ndim - 2, left_ndim - 1, &first)
    as_matrices(right, batch, batch + 1, right_ndim - 1 if right_ndim > 1 else -1, &second)
    if first.shape[2] != second.shape[1] or first.shape[0] != second.shape[0]:
        raise RuntimeError(
            f"{operator}: mat1 and mat2 shapes cannot be multiplied "
            f"({'x'.join(map(str, left.shape))} and {'x'.join(map(str, right.shape))})"
        )
    for ndim in range(left_ndim):
        shape[ndim] = left.array.shape[ndim]
    shape[left_ndim - 1] = second.shape[2]
    ndim = left_ndim - (right_ndim == 1)
    cdef int dtype = FLOAT32 if unrounded and is_narrow(left.array.dtype) else left.array.dtype
    cdef Tensor out = allocate(left.storage.device, dtype, ndim, shape)
    as_matrices(out, batch, left_ndim - 2, left_ndim - 1 if right_ndim > 1 else -1, &product)
    begin(&work, basic(MATMUL), NULL, 0)
    add_as(&work, out, &product.array)
    add_as(&work, left, &first.array)
    add_as(&work, right, &second.array)
    add_constant(&work, NULL)
    launch(&work, left.storage.device)
    return out


def dot(Tensor self not None, Tensor tensor not None):
    return multiply("dot", self, tensor, 1, 1)


def mv(Tensor self not None, Tensor vec not None):
    return multiply("mv", self, vec, 2, 1)


def mm(Tensor self not None, Tensor mat2 not None):
    return multiply("mm", self, mat2, 2, 2)


def bmm(Tensor self not None, Tensor mat2 not None):
    return multiply("bmm", self, mat2, 3, 3)


def mm_like(left, right, geometry):
    """A product that is laid out like the factor whose gradient it is, which spares a copy."""
    rows, columns = geometry.strides
    if rows == 1 and columns > 1:
        return ops.t(ops.mm(ops.t(right), ops.t(left)))
    return ops.mm(left, right)


def matmul(Tensor left not None, Tensor right not None):
    cdef int first = left.array.ndim, second = right.array.ndim, ndim
    cdef int64_t batch[MAX_DIMS]
    cdef Array leading
    if first == 0 or second == 0:
        raise RuntimeError(
            f"both arguments to matmul need to be at least 1D, but they are {first}D and {second}D"
        )
    if first == 2 and second <= 2:
        return ops.mm(left, right) if second == 2 else ops.mv(left, right)
    if first == 1:
        if second == 1:
            return ops.dot(left, right)
        return matmul(ops.transpose(right, -1, -2), left)
    if second <= 2:  # One large product beats many small ones.
        flat = ops.reshape(
            left, (count_elements(left.array.shape, first - 1), left.array.shape[first - 1])
        )
        return ops.view(matmul(flat, right), (*left.shape[:-1], *right.shape[1:]))
    leading = left.array
    leading.ndim -= 2
    ndim = broadcast_into(batch, 0, &leading)
    leading = right.array
    leading.ndim -= 2
    ndim = broadcast_into(batch, ndim, &leading)
    shape = make_tuple(batch, ndim)
    count = count_elements(batch, ndim)
    # Repeating a factor costs a copy of it, or of its gradient, for each matrix of the batch.
    cdef double rows = left.array.shape[first - 2], columns = right.array.shape[second - 1]
    cdef double depth = left.array.shape[first - 1], matrices = count
    cdef double job = 2.0 * left.array.numel + 2.0 * right.array.numel + matrices * rows * columns
    if matrices * depth * (rows + columns) > job + FEW_ELEMENTS and (
        left.array.shape[first - 1] == right.array.shape[second - 2]
    ):
        return folded_product(left, right, shape)
    product = ops.bmm(stacked(left, shape, count), stacked(right, shape, count))
    return product if ndim == 1 else ops.view(product, (*shape, *product.shape[1:]))


cdef object stacked(Tensor tensor, tuple batch, object count):
    shape = make_tuple(tensor.array.shape, tensor.array.ndim)
    if shape[:-2] != batch:
        tensor = ops.expand(tensor, batch + shape[-2:])
    return tensor if len(batch) == 1 else ops.reshape(tensor, (count, *shape[-2:]))


def add_product(addend, product, beta, alpha):
    """`beta * addend + alpha * product`, where a zero `beta` ignores even a NaN."""
    if addend.dtype is not product.dtype:
        raise RuntimeError(
            f"self and the factors must have the same dtype, but got {addend.dtype} and "
            f"{product.dtype}"
        )
    if addend.shape != product.shape:
        addend = ops.expand(addend, product.shape)
    if not (product.is_floating_point() or product.is_complex()):
        beta, alpha = int(beta), int(alpha)
    if beta == 0:
        addend = ops.where(addend.new_zeros((), dtype=bool), addend, False)
    return ops.add(addend if beta == 1 else addend * beta, product, alpha=alpha)


cdef bint are_half(Tensor addend, Tensor left, Tensor right, int ndim) noexcept:
    return (
        is_narrow(left.array.dtype) and addend.array.dtype == left.array.dtype == right.array.dtype
        and left.array.ndim == right.array.ndim == ndim
    )


def addmm(Tensor addend not None, Tensor left not None, Tensor right not None, beta, alpha):
    if are_half(addend, left, right, 2):
        return ops._scaled_product(left, right, alpha, addend, beta)
    return add_product(addend, ops.mm(left, right), beta, alpha)


def baddbmm(Tensor addend not None, Tensor left not None, Tensor right not None, beta, alpha):
    if are_half(addend, left, right, 3):
        return ops._scaled_product(left, right, alpha, addend, beta)
    return add_product(addend, ops.bmm(left, right), beta, alpha)


def scaled_product(Tensor left not None, Tensor right not None, alpha, Tensor addend, beta):
    """`addmm` or `baddbmm`, which multiplies halves as they are and rounds only the result."""
    cdef int ndim = 3 if left.array.ndim == 3 else 2
    if left.batch is None and right.batch is None:
        total = multiply("baddbmm" if ndim == 3 else "addmm", left, right, ndim, ndim, True)
    else:
        total = (ops.bmm if ndim == 3 else ops.mm)(widened(left), widened(right))
    if addend is not None:
        total = add_product(widened(addend), total, beta, alpha)
    elif alpha != 1:
        total = total * alpha
    return total.to(left.dtype)


def outer(left, right):
    if left.ndim != 1 or right.ndim != 1:
        raise RuntimeError(
            f"outer expects two 1-D tensors, but got {left.ndim}-D and {right.ndim}-D"
        )
    return ops.unsqueeze(left, 1) * right
