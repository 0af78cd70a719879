from libc.stdint cimport int64_t, uint64_t
from libcpp cimport bool

from cygrad._core.tensor.devices cimport device as Device


cdef class Storage:
    cdef char* data  # Never moves: `relocation` gives its tensors another storage.
    cdef int64_t nbytes
    cdef Device device
    cdef object owner  # An array or another storage, or None if the memory is this one's own.
    cdef uint64_t version  # Rises on every write.
    cdef uint64_t serial  # Tells storages apart after one has died.
    cdef int pins  # Launches that are using it, while other threads may run.
    cdef bool allocated, readonly, inference
    cdef bool placed  # Some code has asked where in it a tensor lies.
    cdef bool lent  # An array or another storage may have written to it, under no version.
    cdef bool mirrors  # It holds the conjugate of other memory, and its owner is a `Mirror`.
    cdef double small[8]  # Holds tiny host tensors, to spare them an allocation.


cdef Storage new_storage(Device device, int64_t nbytes)
cdef Storage borrow_storage(Device device, char* data, int64_t nbytes, object owner, bint readonly)
cdef Storage alias_storage(Storage source)
