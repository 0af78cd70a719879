from libcpp.vector cimport vector

from cygrad._core.tensor.tensor cimport Tensor


cdef class Counters:
    cdef vector[double] guesses  # For each parameter, one for each of `keys`; NaN for none.
    cdef tuple keys
    cdef Py_ssize_t position  # Of the parameter that is being planned,
    cdef object state  # and its state.
    # What `undo` needs: tensors that were written and their old values, and replaced entries.
    cdef list written, replaced
    cdef vector[double] old_values
    cdef double old  # What the last `change` found.

    cdef int select(self, Py_ssize_t position, object state) except -1
    cdef double change(self, str key, double start, double keep, double add) except? -1
    cdef double change_in_place(
        self, Tensor counter, double guess, double keep, double add
    ) except? -1
