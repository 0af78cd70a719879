# distutils: sources = cygrad/_backends/cpu/runtime/blas_threads.cpp
"""SciPy's LAPACK, looped over batches of matrices on the CPU. `cusolver` is its twin."""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memset
from libcpp.algorithm cimport swap_ranges

import os

from scipy.linalg import cython_blas, cython_lapack

from cygrad._backends.cpu.backend cimport WORK_PER_THREAD, borrow, lend, share_work
from cygrad._backends.interface cimport COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, MAX_DIMS, itemsize
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.dtypes cimport dtype as DType
from cygrad._core.tensor.layout cimport converted, fill
from cygrad._core.tensor.size cimport count_elements, make_tuple, read_lengths, wrap_dim
from cygrad._core.tensor.tensor cimport Tensor, alias, allocate, refuse_batch, seal

from cygrad._backends.cpu.backend import get_num_threads
from cygrad._core.registry import ops


cdef extern from "runtime/blas_threads.h" namespace "cygrad::cpu":
    void find_blas_threads(const char* path)
    bint can_hold_blas_threads()
    void hold_blas_threads()
    void resume_blas_threads()
    void drop_blas_holds()


cdef enum:
    MAX_ARGUMENTS = 15
    MAX_CALLERS = 32  # OpenBLAS has buffers for only so many.

# Every argument of a Fortran routine is a pointer, and a routine ignores those beyond its own.
ctypedef void (*Routine)(
    void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*,
    void*, void*,
) noexcept nogil

# In multiplications. Where our pool cannot share a call, BLAS's own threads may. They spin
# afterwards, which costs the operators that follow more than the threads save on smaller work.
cdef double THREADED_WORK = 2e8
cdef dict PREFIXES = {FLOAT32: "s", FLOAT64: "d", COMPLEX64: "c", COMPLEX128: "z"}
cdef dict CAPSULES = {**cython_blas.__pyx_capi__, **cython_lapack.__pyx_capi__}
cdef object int32 = ops.dtypes["int32"]


ctypedef struct Calls:
    Routine routine
    char* arguments[MAX_ARGUMENTS]
    int64_t steps[MAX_ARGUMENTS]  # In bytes, from one matrix to the next.
    int64_t rooms[MAX_ARGUMENTS]  # Likewise, from one caller's workspace to the next.
    int64_t count, callers
    # Each matrix's `total` right-hand sides are cut into pieces. These are positions of arguments.
    int counter, sides
    int64_t pieces, total, side_bytes


cdef void make_calls(const void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef const Calls* calls = <const Calls*>context
    cdef int64_t caller, task, piece, first, tasks = calls.count * calls.pieces
    cdef char* p[MAX_ARGUMENTS]
    cdef int i, width
    for caller in range(begin, end):
        for task in range(caller * tasks // calls.callers, (caller + 1) * tasks // calls.callers):
            for i in range(MAX_ARGUMENTS):
                p[i] = calls.arguments[i] + task // calls.pieces * calls.steps[i]
                p[i] += caller * calls.rooms[i]
            if calls.pieces > 1:
                piece = task % calls.pieces
                first = piece * calls.total // calls.pieces
                width = (piece + 1) * calls.total // calls.pieces - first
                p[calls.counter] = <char*>&width
                p[calls.sides] += first * calls.side_bytes
            calls.routine(
                p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11], p[12],
                p[13], p[14],
            )


cdef int run(
    str name, Tensor model, int64_t count, double work, tuple arguments, tuple cut=None
) except -1:
    """Call a routine `count` times, in the dtype of `model`. `work` is that of one call.

    A dense tensor is cut into `count` parts. One in a list is workspace, of which each thread has
    a copy. `cut` lets threads share right-hand sides: it has the positions of their number and of
    their matrix among the arguments, and the elements from one to the next.
    """
    cdef Calls calls
    cdef int integers[MAX_ARGUMENTS]
    cdef int i
    if count == 0:
        return 0
    memset(&calls, 0, sizeof(calls))
    capsule = CAPSULES[PREFIXES[model.array.dtype] + name]
    calls.routine = <Routine>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
    cdef int64_t threads = min(get_num_threads(), MAX_CALLERS)
    cdef int64_t cost = <int64_t>min(count * (work + 1000), 1e15)
    cdef int64_t callers = min(threads, cost // WORK_PER_THREAD) if can_hold_blas_threads() else 1
    calls.count, calls.pieces = count, 1
    if cut is not None and count < callers:
        calls.counter, calls.sides, calls.total = cut[0], cut[1], arguments[cut[0]]
        calls.side_bytes = cut[2] * model.dtype.itemsize
        calls.pieces = max(min(callers // count, calls.total // 16), 1)
    calls.callers = max(min(callers, count * calls.pieces), 1)
    held = []
    for i, argument in enumerate(arguments):
        if type(argument) is bytes:
            calls.arguments[i] = <bytes>argument
        elif type(argument) is int:
            integers[i] = argument
            calls.arguments[i] = <char*>&integers[i]
        elif type(argument) is list:
            room = argument[0]
            if calls.callers > 1:
                room = ops.contiguous(ops.expand(room, (calls.callers, *room.shape)))
                calls.rooms[i] = argument[0].numel() * room.dtype.itemsize
            calls.arguments[i] = (<Tensor?>room).array.data
            held.append(room)
        else:
            calls.arguments[i] = (<Tensor?>argument).array.data
            calls.steps[i] = (<Tensor>argument).array.numel // count
            calls.steps[i] *= itemsize((<Tensor>argument).array.dtype)
    cdef bint holds = calls.callers > 1 or work < THREADED_WORK or threads == 1
    if holds:
        hold_blas_threads()
    share_work(calls.callers, cost, make_calls, &calls)
    if holds:
        resume_blas_threads()
    return 0


cdef tuple measure(Tensor matrices, bint square=False):
    """The batch's shape, and the rows and columns of a matrix."""
    refuse_batch(matrices)
    cdef tuple shape = make_tuple(matrices.array.shape, matrices.array.ndim)
    if len(shape) < 2 or square and shape[-1] != shape[-2]:
        raise RuntimeError(f"expected {'square ' * square}matrices, but got shape {list(shape)}")
    if matrices.array.dtype not in PREFIXES or not matrices.array.on_host:
        raise RuntimeError(f"LAPACK does not take {matrices.dtype} on {matrices.device}")
    return shape[:-2], shape[-2], shape[-1]


cdef int64_t calls_for(Tensor matrices) except -1:
    """Empty matrices need no call, and LAPACK would refuse their strides."""
    if matrices.array.numel == 0:
        return 0
    return count_elements(matrices.array.shape, matrices.array.ndim - 2)


cdef object columns_of_system(Tensor matrices, Tensor rhs):
    batch, rows, columns = measure(rhs)
    if (batch, rows) != measure(matrices, True)[:2] or rhs.array.dtype != matrices.array.dtype:
        raise RuntimeError("the right-hand sides do not have the matrices' batch, rows and dtype")
    return columns


cdef Tensor transposed(object matrices):
    cdef Tensor view = alias(<Tensor?>matrices)
    cdef int row = wrap_dim(-2, view.array.ndim), column = row + 1
    shape, strides = view.array.shape, view.array.strides
    shape[row], shape[column] = shape[column], shape[row]
    strides[row], strides[column] = strides[column], strides[row]
    seal(view)
    return view


cdef Tensor row_major(Tensor matrices):
    refuse_batch(matrices)
    return converted(matrices, host, matrices.array.dtype, False)


cdef Tensor column_major(Tensor matrices):
    return transposed(row_major(transposed(matrices)))


cdef Tensor dense(Tensor matrices):
    return matrices if matrices.array.contiguous else row_major(matrices)


cdef Tensor new(object shape, DType dtype):
    cdef int64_t lengths[MAX_DIMS]
    cdef int ndim = read_lengths(shape if isinstance(shape, tuple) else (shape,), lengths)
    return allocate(host, dtype.code, ndim, lengths)


cdef Tensor filled(object shape, DType dtype, object number):
    cdef Tensor tensor = new(shape, dtype)
    fill(tensor, number)
    return tensor


cdef Tensor statuses(tuple batch):
    return filled(batch, int32, 0)


cdef tuple workspace(Tensor answer):
    """An array of the size that a routine asked for, and that size, which float32 may round."""
    size = int(answer.item().real * (1 + 2.0 ** -22)) + 1
    return [new(size, answer.dtype)], size


cdef int run_with_workspace(
    str name, Tensor model, double work, tuple before, tuple after
) except -1:
    """For routines that take WORK and LWORK between other arguments."""
    cdef Tensor answer = new(1, model.dtype)
    if model.array.numel:
        run(name, model, 1, 0, (*before, [answer], -1, *after))
        run(name, model, calls_for(model), work, (*before, *workspace(answer), *after))
    return 0


def cholesky(Tensor matrices not None):
    """The lower factors, from the lower triangles, and their statuses."""
    batch, n, _ = measure(matrices, True)
    cdef Tensor factors = row_major(matrices), info = statuses(batch)
    cdef int64_t count = calls_for(factors), size = n, item = factors.dtype.itemsize, index, row
    cdef bint single = factors.array.dtype in (FLOAT32, COMPLEX64)
    cdef int* status = <int*>info.array.data
    cdef char* pivot
    # To Fortran the matrix is transposed, and so is its factor.
    run("potrf", factors, count, n ** 3 / 6, (b"U", n, factors, n, info))
    for index in range(count):
        for row in range(size):
            pivot = factors.array.data + ((index * size + row) * size + row) * item
            memset(pivot + item, 0, (size - 1 - row) * item)
            # OpenBLAS takes a NaN for positive.
            if status[index] == 0 and isnan((<float*>pivot)[0] if single else (<double*>pivot)[0]):
                status[index] = row + 1
    return factors, info


def solve_triangular(Tensor matrices not None, Tensor rhs not None, bint upper, bint unit):
    k, n = columns_of_system(matrices, rhs), matrices.shape[-1]
    # Either order in memory will do for both, as BLAS can transpose one and swap the sides.
    cdef bint flipped = not transposed(matrices).array.contiguous
    cdef bint right = not transposed(rhs).array.contiguous and k > 1
    cdef Tensor solution = row_major(rhs) if right else column_major(rhs)
    if flipped:
        matrices = dense(matrices)
    form = (b"U" if upper != flipped else b"L", b"T" if flipped != right else b"N",
            b"U" if unit else b"N")
    if k == 1:
        run("trsv", rhs, calls_for(rhs), n * n / 2, (*form, n, matrices, n, solution, 1))
        return solution
    side, rows, columns = (b"R", k, n) if right else (b"L", n, k)
    one = [filled(1, rhs.dtype, 1)]
    arguments = (side, *form, rows, columns, one, matrices, n, solution, rows)
    run("trsm", rhs, calls_for(rhs), n * n * k / 2, arguments, (4, 9, 1) if right else (5, 9, n))
    return solution


def lu(Tensor matrices not None):
    """Both factors in one matrix, the row swaps counted from 1, and the statuses."""
    batch, m, n = measure(matrices)
    cdef Tensor factors = column_major(matrices), info = statuses(batch)
    pivots = new((*batch, min(m, n)), int32)
    work = m * n * min(m, n) / 3
    run("getrf", factors, calls_for(factors), work, (m, n, factors, m, pivots, info))
    return factors, pivots, info


cdef Tensor swap_rows(Tensor values, Tensor pivots, bint backwards):
    """Both are contiguous, and the pivots have been checked."""
    cdef int64_t n = values.shape[-2], size = values.shape[-1] * values.dtype.itemsize // 4
    cdef int64_t i, row, other
    cdef int* words = <int*>values.array.data
    for i in range(pivots.array.numel):
        row = pivots.array.numel - 1 - i if backwards else i
        other = row - row % n + (<int*>pivots.array.data)[row] - 1
        if other != row:
            swap_ranges(words + row * size, words + (row + 1) * size, words + other * size)
    return values


def lu_solve(Tensor factors not None, Tensor pivots not None, Tensor rhs not None, bint adjoint):
    k, n = columns_of_system(factors, rhs), factors.shape[-1]
    cdef int64_t i, size = n
    if pivots.dtype is not int32 or pivots.shape != factors.shape[:-1] or not pivots.array.on_host:
        raise RuntimeError("expected an int32 pivot for each row of the factors")
    pivots = row_major(pivots)
    for i in range(pivots.array.numel):
        if not 1 <= (<int*>pivots.array.data)[i] <= size:
            raise RuntimeError(f"pivots must be between 1 and {n}")
    cdef Tensor solution
    solution = column_major(rhs)
    packed = dense(transposed(factors))
    arguments = (b"C" if adjoint else b"N", n, k, packed, n, pivots, solution, n, [new(1, int32)])
    run("getrs", rhs, calls_for(rhs), n * n * k, arguments, (2, 6, n))
    return solution


def reflectors(Tensor matrices not None):
    """R above the vectors of the reflections whose product is Q, and their scales."""
    batch, m, n = measure(matrices)
    cdef Tensor packed = column_major(matrices)
    scales = new((*batch, min(m, n)), matrices.dtype)
    before = (m, n, packed, m, scales)
    run_with_workspace("geqrf", packed, m * n * min(m, n), before, ([new(1, int32)],))
    return packed, scales


def qr(Tensor matrices not None, bint complete):
    """Of matrices that are not empty."""
    batch, m, n = measure(matrices)
    packed, scales = reflectors(matrices)
    k = min(m, n)
    width = m if complete else k
    cdef Tensor q = transposed(ops.zeros((*batch, width, m), dtype=packed.dtype, device="cpu"))
    q.narrow(-1, 0, k).copy_(packed.narrow(-1, 0, k))
    name = "ungqr" if q.is_complex() else "orgqr"
    run_with_workspace(name, q, m * width * k, (m, width, k, q, m, scales), ([new(1, int32)],))
    return q, ops.triu(packed.narrow(-2, 0, width))


def eigh(Tensor matrices not None, bint with_vectors):
    """Values, vectors if they are wanted, and statuses, from the lower triangles."""
    batch, n, _ = measure(matrices, True)
    cdef Tensor vectors = column_major(matrices), info = statuses(batch)
    real = matrices.dtype.to_real()
    values = new((*batch, n), real)
    integers = 3 + 5 * n
    after = ([new(integers, int32)], integers, info)
    if matrices.is_complex():
        reals = 1 + 5 * n + 2 * n * n * with_vectors
        after = ([new(reals, real)], reals, *after)
    before = (b"V" if with_vectors else b"N", b"L", n, vectors, n, values)
    name = "heevd" if matrices.is_complex() else "syevd"
    run_with_workspace(name, vectors, n ** 3, before, after)
    return values, vectors if with_vectors else None, info


def svd(Tensor matrices not None, bint with_vectors, bint full):
    """U, S, Vh and statuses, of matrices that are not empty."""
    batch, m, n = measure(matrices)
    if not matrices.isfinite().all():  # LAPACK may never return.
        raise FloatingPointError("the input matrix contained non-finite values")
    cdef Tensor copy = column_major(matrices), info = statuses(batch)
    k, real = min(m, n), matrices.dtype.to_real()
    job, width, height = (b"A", m, n) if full else (b"S", k, k)
    if not with_vectors:
        job, width, height = b"N", 0, 1
    left = transposed(new((*batch, width, m), matrices.dtype))
    right = transposed(new((*batch, n, height), matrices.dtype))
    values = new((*batch, k), real)
    after = ([new(8 * k, int32)], info)
    if matrices.is_complex():
        reals = k * max(5 * k + 7, 2 * (m + n) + 1) if with_vectors else 7 * k
        after = ([new(reals, real)], *after)
    before = (job, m, n, copy, m, values, left, m, right, height)
    run_with_workspace("gesdd", copy, 2.0 * m * n * k, before, after)
    return (left, values, right, info) if with_vectors else (None, values, None, info)


borrow(lend())
find_blas_threads(os.fsencode(cython_lapack.__file__))
os.register_at_fork(after_in_child=lambda: drop_blas_holds())
