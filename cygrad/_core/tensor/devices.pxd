from cygrad._backends.interface cimport Backend


cdef class device:
    cdef readonly str type
    cdef readonly object index
    # Set only on the one instance for each device that `resolve` returns, which lives for ever.
    cdef readonly Backend _backend


cdef device host, meta
cdef device resolve(object spec)
