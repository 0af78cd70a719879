from cpython.object cimport PyObject

from cygrad._compile.books cimport Book, BriefCall

cdef enum:
    LARGEST_FREE_INTEGER = 1 << 24  # Up to this, float32 holds them all.

# Whose records a thread uses outside all compiled functions, or null.
cdef PyObject* book_for(PyObject** args, Py_ssize_t count) noexcept
cdef object decline(Book book, str cause)
# As a `Follower`. If the recipe is brief, it is kept under `short_key` too.
cdef object follow_any(
    Book book, PyObject* callee, PyObject** args, Py_ssize_t count, PyObject* keywords,
    unsigned free, BriefCall* short_key,
)
