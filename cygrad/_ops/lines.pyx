# distutils: sources = cygrad/_backends/cpu/kernels/index/moves.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/reduce/scans.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/reduce/selection.cpp
"""The way into the host kernels that work along one dim.

Each function returns None for a call that its kernel does not take: one that is recorded, batched,
empty, on a GPU or in another dtype. The caller then has a general way.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from cygrad._backends.cpu.backend cimport RangeTask, share_work
from cygrad._backends.interface cimport FLOAT32, FLOAT64, INT64, MAX_DIMS
from cygrad._core.dispatch.modes cimport UNTRACKED, thread_state
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.layout cimport converted, may_overlap
from cygrad._core.tensor.size cimport wrap_dim
from cygrad._core.tensor.tensor cimport TRANSFORMED, Tensor, alias, allocate, has_shape

from cygrad._core.registry import ops


cdef extern from "kernels/reduce/lines.h" namespace "cygrad::cpu::lines" nogil:
    const int64_t MOST_KEPT

    cppclass Job:
        int dtype
        int64_t outer, length, inner, k
        void* out
        const void* source
        const void* grad
        const void* result
        const int64_t* index
        bint flag, out_of_memory, bad_index

        int64_t tasks()

    void running_sums(const void*, int64_t, int64_t) noexcept
    void running_products(const void*, int64_t, int64_t) noexcept
    void running_products_backward(const void*, int64_t, int64_t) noexcept
    void products_of_others(const void*, int64_t, int64_t) noexcept
    void running_extremes(const void*, int64_t, int64_t) noexcept
    void best_positions(const void*, int64_t, int64_t) noexcept
    void position_of_rank(const void*, int64_t, int64_t) noexcept
    void position_of_median(const void*, int64_t, int64_t) noexcept
    void gather_lines(const void*, int64_t, int64_t) noexcept
    void gather_lines_once(const void*, int64_t, int64_t) noexcept
    void scatter_lines(const void*, int64_t, int64_t) noexcept
    void check_indices(const void*, int64_t, int64_t) noexcept
    void triangle_rows(const void*, int64_t, int64_t) noexcept


cdef bint is_readable(Tensor tensor) noexcept:
    return (
        thread_state().modes & UNTRACKED and tensor.array.on_host and tensor.array.ndim
        and tensor.array.numel and not tensor.flags & TRANSFORMED
    )


cdef bint suits(Tensor tensor) noexcept:
    return FLOAT32 <= tensor.array.dtype <= FLOAT64 and is_readable(tensor)


cdef Tensor packed(Tensor tensor):
    """Contiguous, with a header that no other thread can change."""
    tensor = alias(tensor)
    return tensor if tensor.array.contiguous else converted(tensor, host, tensor.array.dtype, False)


cdef int describe(Job* job, Tensor source, int axis) except -1:
    job.dtype = source.array.dtype
    job.source = source.array.data
    job.index = NULL
    job.length = source.array.shape[axis]
    job.inner = 1
    for axis in range(axis + 1, source.array.ndim):
        job.inner *= source.array.shape[axis]
    job.outer = source.array.numel // (job.length * job.inner)
    return 0


cdef int run(RangeTask task, Job* job, Tensor out, int64_t tasks, int cost) except -1:
    cdef int64_t length = job.length if job.index == NULL else job.k
    job.out = out.array.data
    share_work(tasks, job.outer * length * job.inner * cost, task, job)
    if job.out_of_memory:
        raise MemoryError("Out of memory on the CPU: no room to work along a dim")
    return 0


cdef Tensor empty_like(Tensor model):
    return allocate(host, model.array.dtype, model.array.ndim, model.array.shape)


cdef object scanned(RangeTask task, Job* job, Tensor tensor, object dim):
    if not suits(tensor):
        return None
    cdef Tensor source = packed(tensor), out = empty_like(source)
    describe(job, source, wrap_dim(dim, source.array.ndim))
    run(task, job, out, job.tasks(), 8)
    return out


def cumsum(Tensor tensor not None, dim, bint backwards):
    cdef Job job
    job.flag = backwards
    return scanned(running_sums, &job, tensor, dim)


def cumprod(Tensor tensor not None, dim):
    cdef Job job
    job.flag = False
    return scanned(running_products, &job, tensor, dim)


def running_positions(Tensor tensor not None, dim, bint largest):
    cdef Job job
    if not suits(tensor):
        return None
    cdef Tensor source = packed(tensor)
    cdef Tensor out = allocate(host, INT64, source.array.ndim, source.array.shape)
    describe(&job, source, wrap_dim(dim, source.array.ndim))
    job.flag = largest
    run(running_extremes, &job, out, job.tasks(), 8)
    return out


def product_of_others(Tensor tensor not None, dim):
    cdef Job job
    return scanned(products_of_others, &job, tensor, dim)


def cumprod_backward(Tensor grad not None, Tensor tensor not None, Tensor result not None, dim):
    cdef Job job
    cdef Tensor each
    if not (suits(grad) and suits(tensor) and suits(result)):
        return None
    grad, tensor, result = packed(grad), packed(tensor), packed(result)
    for each in (grad, result):
        if each.array.dtype != tensor.array.dtype or (
            not has_shape(&each.array, tensor.array.ndim, tensor.array.shape)
        ):
            return None
    job.grad, job.result = grad.array.data, result.array.data
    return scanned(running_products_backward, &job, tensor, dim)


cdef object positions(RangeTask task, Job* job, Tensor tensor, object dim, int64_t count, int cost):
    """`count` positions in each line."""
    cdef int64_t shape[MAX_DIMS]
    if not suits(tensor):
        return None
    cdef int axis = wrap_dim(dim, tensor.array.ndim), last = tensor.array.ndim - 1
    cdef Tensor source = packed(tensor if axis == last else ops.transpose(tensor, axis, last))
    describe(job, source, source.array.ndim - 1)
    if count > job.length:
        return None
    memcpy(shape, source.array.shape, source.array.ndim * sizeof(int64_t))
    shape[source.array.ndim - 1] = count
    cdef Tensor out = allocate(host, INT64, source.array.ndim, shape)
    run(task, job, out, job.outer, cost)
    return out if axis == last else packed(ops.transpose(out, axis, last))


def top_positions(Tensor tensor not None, int64_t k, dim, bint largest):
    cdef Job job
    job.k, job.flag = k, largest
    return positions(best_positions, &job, tensor, dim, k, 4 + k) if 0 < k <= MOST_KEPT else None


def rank_position(Tensor tensor not None, int64_t rank, dim):
    cdef Job job
    job.k = rank
    return positions(position_of_rank, &job, tensor, dim, 1, 32) if rank >= 0 else None


def median_position(Tensor tensor not None, dim, bint skip_nan):
    cdef Job job
    job.flag = skip_nan
    return positions(position_of_median, &job, tensor, dim, 1, 32)


cdef Tensor indexed(Job* job, Tensor table, object dim, Tensor index):
    """The packed index, if it has whole lines of the table to itself. That is a private header."""
    cdef int i, axis = wrap_dim(dim, table.array.ndim)
    index = alias(index)
    if not (
        suits(table) and is_readable(index) and index.array.dtype == INT64
        and table.array.contiguous and index.array.ndim == table.array.ndim
    ):
        return None
    for i in range(table.array.ndim):
        if i != axis and index.array.shape[i] != table.array.shape[i]:
            return None
    index = packed(index)
    describe(job, table, axis)
    job.index, job.k = <int64_t*>index.array.data, index.array.shape[axis]
    return index


cdef object gathered(RangeTask task, Tensor table, object dim, Tensor index):
    """None for a bad index too, which the general way names."""
    cdef Job job
    index = indexed(&job, table, dim, index)
    if index is None:
        return None
    cdef Tensor out = allocate(host, job.dtype, index.array.ndim, index.array.shape)
    run(task, &job, out, job.tasks(), 8)
    return None if job.bad_index else out


def gather(Tensor tensor not None, dim, Tensor index not None):
    return gathered(gather_lines, alias(tensor), dim, index)


def gather_once(Tensor tensor not None, dim, Tensor index not None):
    """Zero for every use of a place but the last."""
    if not suits(tensor):
        return None
    tensor = converted(alias(tensor), host, tensor.array.dtype, False)
    return gathered(gather_lines_once, tensor, dim, index)


def scatter(Tensor target not None, dim, Tensor index not None, Tensor values not None, bint adds):
    """The target, or None with nothing written."""
    cdef Job job
    cdef Tensor table = alias(target)
    index, values = indexed(&job, table, dim, index), alias(values)
    if not (
        index is not None and not table.storage.readonly
        and is_readable(values) and values.array.dtype == job.dtype
        and has_shape(&values.array, index.array.ndim, index.array.shape)
        and not may_overlap(&values.array, &table.array)
        and not may_overlap(&index.array, &table.array)
    ):
        return None
    run(check_indices, &job, table, index.array.numel, 2)
    if job.bad_index:
        return None
    values = packed(values)
    job.source, job.flag = values.array.data, adds
    run(scatter_lines, &job, table, job.tasks(), 8)
    return target


def triangle(Tensor tensor not None, diagonal, bint upper):
    cdef Job job
    if not is_readable(tensor) or tensor.array.ndim < 2:
        return None
    cdef Tensor source = packed(tensor), out = empty_like(source)
    describe(&job, source, source.array.ndim - 2)
    job.k, job.flag = max(-job.length, min(diagonal, job.inner)), upper
    run(triangle_rows, &job, out, job.outer * job.length, 2)
    return out
