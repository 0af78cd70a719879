from cpython.object cimport PyObject

# Whether a mode has ever been entered, or a subclass of `Tensor` has overridden the method.
cdef bint in_use
cdef object UNTAKEN

# Whether a `__torch_function__` might want a call. The arguments are as in a vectorcall.
cdef bint may_be_taken(PyObject** args, Py_ssize_t count, PyObject* keywords) noexcept
# Offers it to them, and gives the result or UNTAKEN.
cdef object offer(object function, PyObject** args, Py_ssize_t count, PyObject* keywords)
