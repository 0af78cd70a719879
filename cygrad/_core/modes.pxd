from cpython.object cimport PyObject

cdef enum:
    NO_GRAD = 1
    INFERENCE = 2
    # Inside a kernel or a plain backward formula: nothing is recorded, and views forget their base.
    UNTRACKED = 4
    PACKS_SAVED = 8
    WATCHES_WRITES = 16
    UNRECORDED = NO_GRAD | UNTRACKED

cdef enum:
    DETECT_ANOMALY = 1
    CHECK_NAN = 2


ctypedef struct ThreadState:
    unsigned modes
    int backward_depth
    PyObject* task  # The innermost running backward; borrowed.


cdef ThreadState* thread_state() noexcept
cdef unsigned anomaly_modes  # For all threads.
cdef bint inference_was_used  # Spares other programs a look at the thread's state.
cdef object callbacks  # For each thread: `saved_hooks` and `before_write`.
