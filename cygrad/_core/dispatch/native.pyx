"""Runs an entry that names a primitive: as one launch if it can, or else as its decomposition."""

cimport cython
from libc.string cimport memcpy
from libcpp.vector cimport vector

from cygrad._backends.interface cimport MAX_OPERANDS, Launch, Primitive, Word, declare
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch cimport modes as switches
from cygrad._core.dispatch.launch cimport add, add_constant, begin, try_launch
from cygrad._core.dispatch.modes cimport UNRECORDED, UNTRACKED, ThreadState, thread_state
from cygrad._core.tensor.layout cimport duplicate, has_repeats, may_overlap
from cygrad._core.tensor.tensor cimport BATCHED, RARE, REQUIRES_GRAD, Tensor, catch_up

cdef bint decomposes_all = False


@cython.final
@cython.binding(False)
cdef class Native:
    """Called with an entry's arguments, in place of its `kernel` or `composite`.

    `letters` has one for each argument: as in a primitive's signature, but in the entry's order.
    """

    cdef Primitive* primitive
    cdef bytes letters
    cdef int result_count
    cdef readonly object allocate, decomposition

    def __cinit__(
        self, str name, str letters, int result_count, int flags, allocate, decomposition
    ):
        operands = "w" * result_count + "".join([each for each in letters if each in "ru"])
        parameters = "".join([each for each in letters if each not in "ru"])
        if len(operands) > MAX_OPERANDS or letters.strip("ruiflsIF") or letters[:1] not in "ru":
            raise ValueError(f"{name} cannot be a primitive with the arguments {letters!r}")
        self.primitive = declare(name, f"{operands}:{parameters}", flags)
        self.letters, self.result_count = letters.encode(), result_count
        self.allocate, self.decomposition = allocate, decomposition

    @property
    def name(self):
        return self.primitive.name.decode()

    def __call__(self, *args):
        cdef ThreadState* state = thread_state()
        cdef unsigned modes = state.modes
        if len(args) != len(self.letters):
            raise TypeError(f"{self.name} takes {len(self.letters)} arguments")
        if not may_launch(self, args, modes):
            return self.decomposition(*args)
        cdef bint is_offered = (<Tensor>args[0]).storage.device._backend.offers(self.primitive)
        state.modes |= UNTRACKED
        try:
            results = () if self.allocate is None else self.allocate(*args)
        finally:
            state.modes = modes
        outputs = (results,) if isinstance(results, Tensor) else tuple(results)
        if is_offered and launch_entry(self, outputs, args):
            return results if self.result_count else None
        layouts = [None if each is None else (each.shape, each.stride()) for each in outputs]
        del results, outputs
        found = self.decomposition(*args)
        if isinstance(found, Tensor):
            return laid_out(found, layouts[0]) if layouts else found
        if found is None or len(found) != len(layouts):
            return found
        return tuple([laid_out(each, layout) for each, layout in zip(found, layouts)])


cdef Tensor laid_out(Tensor result, tuple layout):
    """With the strides that the kernel's result would have, so that views work on every device."""
    cdef int i
    if result is None or layout is None or result.shape != layout[0] or result.array.numel == 0:
        return result
    for i in range(result.array.ndim):
        if result.array.shape[i] > 1 and result.array.strides[i] != layout[1][i]:
            return result.new_empty_strided(*layout).copy_(result)
    return result


cdef bint may_launch(Native native, tuple args, unsigned modes) except -1:
    """A kernel knows nothing of history, tangents or batches."""
    cdef unsigned refused = RARE | (0 if modes & UNRECORDED else REQUIRES_GRAD)
    cdef Tensor tensor, first = <Tensor?>args[0]
    cdef Py_ssize_t i
    if first is None or decomposes_all:
        return False
    for i in range(len(args)):
        if native.letters[i] in b"ru" and args[i] is not None:
            tensor = <Tensor?>args[i]
            catch_up(tensor)
            if flags_of(tensor) & (BATCHED if modes & UNTRACKED else refused):
                return False
            if tensor.storage.device is not first.storage.device:
                return False
    return True


cdef int pack(vector[Word]* words, char letter, object value) except -1:
    cdef Word word
    cdef size_t start
    if letter in b"IF":
        pack(words, b"i", value is not None)
        return pack(words, b"i" if letter == b"I" else b"f", 0 if value is None else value)
    if letter == b"l":
        value = tuple(value)
        pack(words, b"i", len(value))
        for each in <tuple>value:
            pack(words, b"i", each)
    elif letter == b"s":
        text = (<str?>value).encode()
        pack(words, b"i", len(text))
        start = words.size()
        words.resize(start + (len(text) + sizeof(Word) - 1) // sizeof(Word))
        memcpy(words.data() + start, <char*>text, len(text))
    else:
        if letter == b"f":
            word.real = value
        else:
            word.integer = value
        words.push_back(word)
    return 0


cdef bint launch_entry(Native native, tuple outputs, tuple args) except -1:
    cdef vector[Word] words
    cdef Launch work
    cdef Tensor tensor, first = <Tensor>args[0]
    cdef list operands = list(outputs)
    cdef Py_ssize_t i
    cdef bint updates = native.letters[0] == b"u"
    if len(outputs) != native.result_count:
        raise TypeError(f"{native.name} writes {native.result_count} results, not {len(outputs)}")
    if updates and (first.storage.readonly or has_repeats(&first.array)):
        return False
    words.reserve(32)
    for i in range(len(args)):
        if native.letters[i] not in b"ru":
            pack(&words, native.letters[i], args[i])
            continue
        tensor = args[i]
        if updates and i and tensor is not None and may_overlap(&first.array, &tensor.array):
            tensor = duplicate(tensor)
        operands.append(tensor)
    begin(&work, native.primitive, words.data(), words.size())
    for tensor in operands:
        if tensor is None:
            add_constant(&work, NULL)
        elif tensor.storage.device is first.storage.device and tensor.batch is None:
            add(&work, tensor)
        else:
            return False
    return try_launch(&work, first.storage.device)


def prefer_decompositions(bint wanted):
    """Make every entry skip its primitive, as on a device that lacks it. Return the old choice."""
    global decomposes_all
    switches.epoch += 1
    before, decomposes_all = decomposes_all, wanted
    return before
