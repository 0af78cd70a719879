from cygrad._core.autograd.plan cimport Plan


cdef bint add_through_slices(Plan plan, int index) except -1
