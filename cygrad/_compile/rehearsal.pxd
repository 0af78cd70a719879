from libc.stdint cimport int64_t, uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Array, Launch, Loop, Routine
from cygrad._compile.program cimport Program
from cygrad._core.autograd.node cimport Node
from cygrad._core.dispatch.launch cimport Observer
from cygrad._core.dispatch.modes cimport ThreadState
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport Tensor


cdef extern from "../_compile/draft.h" namespace "cygrad::compile":
    enum:
        ABSENT
        CONSTANT

    enum Shortcut:
        NO_SHORTCUT
        BY_LOOP
        BY_MOVES

    cdef cppclass Draft:
        int add_block(int64_t nbytes, bint on_host) except +
        void give_base(int block, int base)
        void add(
            const Launch* work, const int* blocks, const int64_t* offsets, const Routine* routine,
            void* device, Shortcut shortcut, Loop loop,
        ) except +
        bint write(Program* program) except +


cdef enum:
    UNCHANGED = 1  # The `form` of a stand-in, until it is given another header.


cdef enum Origin:
    FRESH
    INPUT
    LOOSE  # A free number, or a saved tensor that the program takes as a bare address.


# What is known of one block of the draft.
ctypedef struct Memory:
    char* address  # What offsets count from.
    Origin origin
    int index  # Among the inputs or the loose operands.
    bint depends  # On the stand-ins, so its values mean nothing.
    bint is_written, is_read


cdef class StandIn:
    cdef Tensor tensor  # None for one that the rehearsal may use up.
    cdef Node node
    cdef Storage storage
    cdef Tensor base
    cdef unsigned flags
    cdef uint64_t version, base_version


cdef class Rehearsal(Observer):
    cdef Draft draft
    cdef vector[Memory] memories
    cdef unordered_map[uint64_t, int] blocks  # By the serial of a storage.
    cdef unordered_map[int, int] number_blocks
    cdef list inputs  # A `StandIn` for each.
    cdef list bases  # Likewise for bases that are no inputs.
    cdef dict tensors, storages  # The stand-ins so far, by the address of the real thing.
    cdef dict histories  # (address of a node, output) -> the input that has it.
    cdef list packed, announced  # What hooks for saved tensors and for writes were given.
    cdef list kept
    cdef object device  # The one besides the host.
    cdef str cause
    cdef int loose_count
    cdef bint shares, is_forward
    cdef uint64_t first_serial, first_sequence_nr
    cdef ThreadState* thread

    cdef Tensor add_input(self, Tensor real, bint exclusive)
    cdef Tensor add_loose(self, const Array* layout, Device device, int index)
    cdef object run(self, object function, tuple args, dict keywords)
    cdef int block_of(self, Storage storage) except? -1


cdef object number_for(int index)
cdef int index_of_number(double value) noexcept
cdef Node sink_like(const Array* array, object device)
