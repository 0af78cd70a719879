from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Array
from cygrad._compile.program cimport Program
from cygrad._core.autograd.node cimport INLINE_DIMS, SavedKind
from cygrad._core.tensor.tensor cimport ViewOrigin

# A run of a recipe numbers its objects: the input tensors, the new storages, the new tensors.
# The first two kinds each have a base address, which follows those of the loose operands.

cdef enum:
    NOWHERE = -0x7FFFFFFF
    MAX_BRIEF_SPOTS = 3


ctypedef struct Layout:
    Array array  # With no data.
    uint64_t form
    int dims_at
    PyObject* device


ctypedef struct Block:  # A new storage that outlives the run.
    int64_t nbytes
    uint64_t version
    PyObject* device


ctypedef struct Header:  # A new tensor.
    Layout layout
    int holder  # The input or the new storage that it lies in.
    int64_t offset  # From that object's base address.
    int base  # An object, or ~k for the base of input k, or NOWHERE.
    ViewOrigin origin
    int64_t lag  # Of its `base_version`.


ctypedef struct Change:  # Of an input.
    int input
    int64_t writes
    bint refreshed
    int64_t lag


ctypedef struct Link:
    int node  # One of the recipe's, or ~k for the history of its linked input k, or NOWHERE.
    int nr


ctypedef struct Value:  # A row of the tape.
    Link link
    int tensor  # The object that gets this history, or NOWHERE.


cdef enum SpotKind:
    NUMBER_SPOT  # `holder` is its place among the free numbers.
    INPUT_SPOT  # The input itself.
    MEMORY_SPOT


ctypedef struct Spot:  # A slot of the tape: something that a node saves, and that varies.
    SpotKind kind
    int holder
    int64_t offset
    Layout layout
    int history  # A row of the recipe's, or as `Link.node`.
    int node  # The one whose run releases it.
    bint is_output


cdef enum Content:
    CONSTANT_CONTENT  # An index into `Recipe.kept`.
    SPOT_CONTENT
    NODE_CONTENT
    LIST_CONTENT  # `count` fields from `index` on.


ctypedef struct Field:  # A slot of a node.
    SavedKind kind
    Content content
    int index, count


ctypedef struct Mould:  # Of a node.
    PyObject* twin
    int edge_count, edges_at, outputs_at, output_count, fields_at


# All that `brief_calls` reads of a recipe, side by side.
ctypedef struct Brief:
    Array array  # Of the result.
    int64_t dims[2 * INLINE_DIMS]
    uint64_t form, version
    int64_t nbytes, offset
    char* constants
    int base  # As in `Header`. A view lies in the first input.
    ViewOrigin origin
    int id, node_count
    bint is_special  # It packs, or has been futile.
    uint8_t linked_count, spot_count
    uint8_t linked[2]
    uint8_t spot_kinds[MAX_BRIEF_SPOTS]
    uint8_t spot_holders[MAX_BRIEF_SPOTS]


cdef class Recipe:
    cdef Brief brief
    cdef str cause  # If there is one, the call runs eagerly.
    cdef bint needs_places  # Look again, after `add_places`.
    cdef bint packs, writes
    cdef uint32_t id
    cdef unsigned futility  # How many tapes in a row it has begun that were too short to pay.
    cdef int loose_count, input_count, object_count
    cdef int result  # An object, or NOWHERE for None or a container.
    cdef Program program
    cdef vector[Block] blocks
    cdef vector[Header] headers
    cdef vector[Change] changes
    cdef vector[Value] values
    cdef vector[int] linked  # The inputs whose history its nodes and rows use.
    cdef vector[Spot] spots
    cdef vector[int] announced  # The inputs that a watcher of writes is told of.
    cdef vector[int] results
    cdef object container
    cdef object device  # The one besides the host, or None.
    cdef vector[char] uses_loose
    cdef vector[Mould] moulds
    cdef vector[Link] links
    cdef vector[Layout] outputs
    cdef vector[Field] fields
    cdef vector[int64_t] dims
    cdef list kept  # All that the above point to.

    cdef size_t nbytes(self) noexcept
    cdef bint make_brief(self, int64_t arena_bytes) noexcept


cdef Recipe refusal(str cause)
