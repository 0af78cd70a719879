from libc.stdint cimport int64_t

ctypedef void (*RangeTask)(const void* context, int64_t begin, int64_t end) noexcept nogil

# Lends the thread pool to other modules: runs `task` on ranges that cover [0, count) once, without
# the GIL unless the work is brief. thread_pool.h says how work is counted.
cdef void share_work(int64_t count, int64_t work, RangeTask task, const void* context) noexcept
