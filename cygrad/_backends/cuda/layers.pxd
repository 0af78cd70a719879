from cygrad._backends.cuda.context cimport Context
from cygrad._backends.interface cimport Launch, Primitive


cdef bint offers(Primitive* primitive) noexcept
cdef bint takes(const Launch* work) except -1
cdef int run(Context context, const Launch* work) except -1
