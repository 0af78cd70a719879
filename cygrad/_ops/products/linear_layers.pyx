"""The linear layer, which goes straight to the back end's product, and the bilinear one."""

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport FLOAT32, MATMUL, MAX_DIMS, Array, Launch, basic, is_narrow
from cygrad._core.dispatch.launch cimport add, add_as, add_constant, begin, launch, try_launch
from cygrad._core.tensor.size cimport count_elements
from cygrad._core.tensor.tensor cimport Tensor, allocate

from cygrad._core.registry import ops
from cygrad._ops.layer_arguments import check_same_dtype
from cygrad._ops.precision import is_half


ctypedef struct Matrix:
    Array array
    int64_t shape[3]
    int64_t strides[3]


cdef void as_matrix(Tensor tensor, bint transposed, Matrix* into) noexcept:
    """A matrix, or a contiguous tensor with its leading dims merged, as a batch of one."""
    cdef int last = tensor.array.ndim - 1
    cdef bint strided = last == 1
    into.array = tensor.array
    into.array.ndim = 3
    into.array.shape = into.shape
    into.array.strides = into.strides
    into.array.contiguous = tensor.array.contiguous and not transposed
    into.shape[0] = 1
    into.strides[0] = tensor.array.numel
    into.shape[1 + transposed] = count_elements(tensor.array.shape, last)
    into.shape[2 - transposed] = tensor.array.shape[last]
    into.strides[1 + transposed] = tensor.array.strides[0] if strided else tensor.array.shape[last]
    into.strides[2 - transposed] = tensor.array.strides[1] if strided else 1


cdef bint is_row(Tensor bias, Tensor weight) noexcept:
    return (
        bias.storage.device is weight.storage.device and bias.array.ndim == 1
        and bias.array.shape[0] == weight.array.shape[0]
    )


def linear(Tensor self not None, Tensor weight not None, Tensor bias):
    cdef int last = self.array.ndim - 1, dim
    cdef int64_t shape[MAX_DIMS]
    cdef Matrix left, right, product
    cdef Launch work
    if self.array.dtype != weight.array.dtype or (
        bias is not None and bias.array.dtype != self.array.dtype
    ):
        check_same_dtype("linear", self, weight, bias)
    if last < 0 or not 1 <= weight.array.ndim <= 2:
        raise RuntimeError(
            "linear expects an input of at least 1 dim and a weight of 1 or 2, but they are "
            f"{last + 1}D and {weight.array.ndim}D"
        )
    if weight.array.ndim == 1:
        return composed_linear(self, weight, bias)
    if self.array.shape[last] != weight.array.shape[1]:
        raise RuntimeError(
            f"mat1 and mat2 shapes cannot be multiplied ({count_elements(self.array.shape, last)}x"
            f"{self.array.shape[last]} and {weight.array.shape[1]}x{weight.array.shape[0]})"
        )
    if weight.storage.device is not self.storage.device:
        raise RuntimeError("linear expected its tensors to be on the same device")
    for dim in range(last):
        shape[dim] = self.array.shape[dim]
    shape[last] = weight.array.shape[0]
    # The product must not be rounded before the bias is added. A GPU adds a row in time.
    cdef bint wide = is_narrow(self.array.dtype) and bias is not None and (
        self.array.on_host or not is_row(bias, weight)
    )
    cdef Tensor out = allocate(
        self.storage.device, FLOAT32 if wide else self.array.dtype, last + 1, shape
    )
    if last != 1 and not self.array.contiguous:
        self = ops.contiguous(self)
    as_matrix(self, False, &left)
    as_matrix(weight, True, &right)
    as_matrix(out, False, &product)
    begin(&work, basic(MATMUL), NULL, 0)
    add_as(&work, out, &product.array)
    add_as(&work, self, &left.array)
    add_as(&work, weight, &right.array)
    if bias is not None and not wide and is_row(bias, weight):
        add(&work, bias)
        if try_launch(&work, out.storage.device):
            return out
        work.count -= 1
    add_constant(&work, NULL)
    launch(&work, out.storage.device)
    if bias is not None:
        ops.add_(out, bias)
    return out.to(self.dtype) if wide else out


def composed_linear(self, weight, bias):
    if bias is None:
        return ops.matmul(self, ops.t(weight))
    if is_half(self) and self.dtype is weight.dtype is bias.dtype:
        return composed_linear(self.float(), weight.float(), bias).to(self.dtype)
    return ops.matmul(self, ops.t(weight)) + bias


def input_backward(grad, Tensor weight not None):
    if weight.array.ndim == 1:
        return ops.unsqueeze(grad, -1) * ops.conj(weight)
    return ops.matmul(grad, conjugated(weight))


def weight_backward(Tensor grad not None, Tensor input not None):
    if grad.array.ndim < input.array.ndim:
        return ops.unsqueeze(grad, -1) * ops.conj(input)
    if input.array.ndim == 1:
        return ops.mul(ops.unsqueeze(grad, -1), conjugated(input))
    return ops.mm(ops.t(rows_of(grad)), conjugated(rows_of(input)))


cdef object conjugated(tensor):
    return ops.conj(tensor) if tensor.is_complex() else tensor


cdef object rows_of(Tensor tensor):
    cdef int last = tensor.array.ndim - 1
    if last == 1:
        return tensor
    if last < 0:
        raise RuntimeError("linear expects an input of at least 1 dim")
    return ops.reshape(tensor, (count_elements(tensor.array.shape, last), tensor.array.shape[last]))


def bilinear(first, second, weight, bias):
    if weight.ndim != 3 or first.ndim == 0 or first.shape[:-1] != second.shape[:-1] or (
        first.shape[-1:] + second.shape[-1:] != weight.shape[1:]
    ):
        raise RuntimeError(
            f"bilinear: inputs of shapes {list(first.shape)} and {list(second.shape)} do not fit "
            f"each other and a weight of shape {list(weight.shape)}"
        )
    outputs, rows, columns = weight.shape
    if bias is not None and bias.shape != (outputs,):
        raise RuntimeError(f"bilinear: the bias has shape {list(bias.shape)}, not [{outputs}]")
    check_same_dtype("bilinear", first, second, weight, bias)
    leading = first.shape[:-1]
    count = leading.numel()
    result = ops._bilinear(first.reshape(count, rows), second.reshape(count, columns), weight)
    result = result.view(*leading, outputs)
    return result if bias is None else result + bias
