from cpython.object cimport PyObject

# Does `callee(*args)`, or gives UNFOLLOWED for the caller to do it. The arguments are as in a
# vectorcall. `free` is a bit set of the positions whose numbers only ever reach a pointwise loop.
ctypedef object (*Follower)(
    PyObject* callee, PyObject** args, Py_ssize_t count, PyObject* keywords, unsigned free
)

cdef Follower follow
cdef Py_ssize_t reasons  # Running compiled calls and living tapes. With none, nothing is followed.
cdef object UNFOLLOWED
