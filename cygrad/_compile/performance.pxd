from cpython.object cimport PyObject

from cygrad._compile.books cimport Book
from cygrad._compile.recipes cimport Recipe
from cygrad._compile.signatures cimport Number
from cygrad._compile.words cimport Few
from cygrad._core.dispatch.modes cimport ThreadState

cdef enum:
    SHARED_ARENA_BYTES = 65536

# For programs that keep the GIL and call no Python, of which only one can run at a time.
cdef char* shared_arena

# `objects` holds the inputs, and `bases` the addresses of the loose operands; it extends both.
# Where a launch fails and nothing has changed, it may give UNFOLLOWED in place of raising.
# Work on a GPU can join the queue only if the storages of the loose operands are given too.
cdef object perform(
    Book book, Recipe recipe, Few[PyObject*]* objects, Few[char*]* bases, const Number* numbers,
    ThreadState* thread, bint may_decline, void** loose_storages=*,
)
