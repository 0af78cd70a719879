from libc.stdint cimport uint64_t

from cygrad._core.tensor.pools cimport LargePool, Pool

# A tensor here has no storage, history, base or flags, and the collector does not track it.
cdef Pool tensors
# A storage here has no memory, owner or flags. A graph of tiny tensors holds one for each.
cdef LargePool storages
cdef uint64_t last_serial
