# What other modules get from the CPU back end, beyond the common interface.

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport BRIEF

ctypedef void (*RangeTask)(const void* context, int64_t begin, int64_t end) noexcept nogil


cdef extern from "runtime/lending.h" namespace "cygrad::cpu" nogil:
    const int64_t WORK_PER_THREAD

    ctypedef struct Loan:
        void (*run_on_pool)(int64_t, int64_t, RangeTask, const void*) noexcept nogil
        void (*hold_blas_threads)() noexcept
        void (*resume_blas_threads)() noexcept
        int instruction_set
        bint has_blas

    # A module with C++ kernels of its own calls `borrow(lend())` at import.
    void borrow(const Loan* lent)


# The thread pool, the matrix products and the instruction set.
cdef const Loan* lend() noexcept


# Runs `task` on ranges that cover [0, count) once, without the GIL unless the work is brief.
# thread_pool.h says how work is counted.
cdef inline void share_work(
    int64_t count, int64_t work, RangeTask task, const void* context
) noexcept:
    if work <= BRIEF:
        task(context, 0, count)
        return
    cdef const Loan* loan = lend()
    with nogil:
        loan.run_on_pool(count, work, task, context)
