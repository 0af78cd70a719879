from cpython.object cimport PyObject

from cygrad._core.dispatch.operator cimport Operator


# `args` holds a value of the right type for every parameter, and lists are tuples.
cdef object call(Operator op, PyObject** args)
cdef object call_in_place(Operator op, PyObject** args)
cdef object call_with_out(Operator op, PyObject** args, object out)
