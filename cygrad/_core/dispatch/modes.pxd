from cpython.object cimport PyObject

cdef enum:
    NO_GRAD = 1
    INFERENCE = 2
    # Inside a kernel or a plain backward formula: nothing is recorded, and views forget their base.
    UNTRACKED = 4
    PACKS_SAVED = 8
    WATCHES_WRITES = 16
    STRONG_ZEROS = 32  # A gradient of zero stays zero through an infinite slope.
    # What `autocast` casts to, on each kind of device where it is on.
    CPU_TO_FLOAT16 = 256
    CPU_TO_BFLOAT16 = 512
    CUDA_TO_FLOAT16 = 1024
    CUDA_TO_BFLOAT16 = 2048
    AUTOCAST = CPU_TO_FLOAT16 | CPU_TO_BFLOAT16 | CUDA_TO_FLOAT16 | CUDA_TO_BFLOAT16
    UNRECORDED = NO_GRAD | INFERENCE | UNTRACKED

cdef enum:
    DETECT_ANOMALY = 1
    CHECK_NAN = 2


ctypedef struct ThreadState:
    unsigned modes
    int backward_depth
    unsigned hidden_from  # Tangents of levels with this id or a later one are hidden; 0 for none.
    PyObject* task  # The innermost running backward; borrowed.
    PyObject* book  # The records of the outermost running compiled call; borrowed.


cdef ThreadState* thread_state() noexcept
cdef unsigned anomaly_modes  # For all threads.
cdef unsigned epoch  # Rises when a setting changes that operators may depend on.
# These spare other programs a look at the thread's state.
cdef bint inference_was_used, batching_was_used, autocast_was_used
cdef object callbacks  # For each thread: `saved_hooks`, `before_write` and `levels`.
