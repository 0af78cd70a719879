"""Where following begins, and the short way for the commonest calls.

Those have one or two arguments and one new result, and write to nothing else. This does what
`calls`, `performance` and `tapes` would do for them, with no loops and few references.
"""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from cygrad._backends.interface cimport FLOAT16
from cygrad._compile cimport performance, tapes
from cygrad._compile.books cimport BRIEF_BITS, Book, BriefCall
from cygrad._compile.calls cimport LARGEST_FREE_INTEGER, book_for, decline, follow_any
from cygrad._compile.program cimport CONSTANTS, FIRST_GIVEN_BASE, HOST_ARENA, Stop
from cygrad._compile.recipes cimport INPUT_SPOT, NOWHERE, NUMBER_SPOT, Brief, Recipe
from cygrad._compile.signatures cimport Number, PySliceObject, form_of
from cygrad._compile.tapes cimport CallTape, Row, add_call, is_futile, known_edge, pack_slots
from cygrad._compile.words cimport mixed
from cygrad._core.autograd cimport node as nodes
from cygrad._core.autograd.node cimport SAVED_INPUT, SAVED_OUTPUT, SAVED_VALUE, Node, Saved
from cygrad._core.autograd.recomputed cimport OrderedPack
from cygrad._core.dispatch cimport deferral, following, launch as door, modes as switches, watch
from cygrad._core.dispatch.modes cimport (
    DETECT_ANOMALY, INFERENCE, UNTRACKED, ThreadState, thread_state,
)
from cygrad._core.tensor cimport lifetime, recycling
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.storage cimport Storage, new_storage
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor, alias

from cygrad._compile.calls import FUTILE, PACKED


cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030C0000
    #define cygrad_is_small_int(number) (Py_SIZE(number) + size_t(1) < 3)
    #define cygrad_small_int(number) (Py_SIZE(number) * long(((PyLongObject*)number)->ob_digit[0]))
    #else
    #define cygrad_is_small_int(number) PyUnstable_Long_IsCompact((PyLongObject*)number)
    #define cygrad_small_int(number) PyUnstable_Long_CompactValue((PyLongObject*)number)
    #endif
    """
    bint is_small_int "cygrad_is_small_int"(PyObject* number)
    long small_int "cygrad_small_int"(PyObject* number)
    bint unlikely(bint condition)


cdef enum:  # The low bits of the second argument's word.
    FREE_NUMBER = 1
    SMALL_INTEGER = 2
    SMALL_SLICE = 3

# What a storage holds inline, if that begins on a multiple of 16.
cdef Storage sample = new_storage(host, 1)
cdef int64_t SMALL_BYTES = sizeof(sample.small) if sample.data == <char*>sample.small else -1


cdef inline bint is_plain_tensor(PyObject* value) noexcept:
    return Py_TYPE(<object>value) == <PyTypeObject*>Tensor or (
        Py_TYPE(<object>value).tp_base == <PyTypeObject*>Tensor  # A parameter.
    )


cdef uint64_t first_form(PyObject* tensor) noexcept:
    try:
        return form_of(<Tensor>tensor)
    except MemoryError:
        return 0  # The long way will say so.


cdef inline uint64_t word_of(PyObject* tensor) noexcept:
    """With its flags, this tells apart all that `add_tensor` does. 0 sends it the long way."""
    cdef PyObject* storage = <PyObject*>(<Tensor>tensor).storage
    cdef PyObject* base = <PyObject*>(<Tensor>tensor).base
    cdef uint64_t word = (<Tensor>tensor).form or first_form(tensor)
    if unlikely(
        not word or (<Storage>storage).mirrors | (<Storage>storage).readonly
        | (<Storage>storage).nbytes >> 31
    ):
        return 0
    word += 4 * ((<Tensor>tensor).node is None) + 8 * (<Storage>storage).inference
    if base == <PyObject*>None:
        return word
    if unlikely(
        (<Tensor>tensor).base_version != (<Storage>storage).version
        or <PyObject*>(<Tensor>base).storage != storage or (<Tensor>base).flags > REQUIRES_GRAD
    ):
        return 0
    return word + 16 + 32 * (<Tensor>base).flags + 64 * ((<Tensor>base).node is None) + (
        128 * <int>(<Tensor>tensor).origin
    )


cdef inline uint64_t word_of_bound(PyObject* bound) noexcept:
    """20 bits, or 0."""
    if bound == <PyObject*>None:
        return 1
    if Py_TYPE(<object>bound) != <PyTypeObject*>int or not is_small_int(bound):
        return 0
    return small_int(bound) + (1 << 19) if -(1 << 18) < small_int(bound) < 1 << 18 else 0


cdef uint64_t word_of_slice(PyObject* key) noexcept:
    if Py_TYPE(<object>key) != <PyTypeObject*>slice:
        return 0
    cdef uint64_t start = word_of_bound((<PySliceObject*>key).start)
    cdef uint64_t stop = word_of_bound((<PySliceObject*>key).stop)
    cdef uint64_t step = word_of_bound((<PySliceObject*>key).step)
    return start << 42 | stop << 22 | step << 2 | SMALL_SLICE if start and stop and step else 0


cdef object follow(
    PyObject* callee, PyObject** args, Py_ssize_t count, PyObject* keywords, unsigned free
):
    cdef ThreadState* thread = thread_state()
    cdef PyObject* book = thread.book
    cdef PyObject* other = NULL
    cdef BriefCall key
    cdef BriefCall* known
    cdef Number number = Number(0, False)
    cdef long whole
    if unlikely(thread.modes & UNTRACKED or door.observer is not None or book == <PyObject*>None):
        return following.UNFOLLOWED
    if unlikely(book == NULL):
        book = book_for(args, count)
        if book == NULL:
            return following.UNFOLLOWED
    if unlikely((<Book>book).is_resting):
        (<Book>book).missed += 1
        return following.UNFOLLOWED
    if unlikely(
        <size_t>count - 1 > 1 or keywords != NULL or not is_plain_tensor(args[0])
        or deferral.is_waiting | watch.on | switches.anomaly_modes & DETECT_ANOMALY
        or not recycling.tensors.count and not stock_pool(<Tensor>args[0])
    ):
        return follow_any(<Book>book, callee, args, count, keywords, free, NULL)

    key.callee, key.first, key.second = callee, word_of(args[0]), 4
    key.state = <uint64_t>switches.epoch << 32 | (<Tensor>args[0]).flags << 12 | thread.modes
    if count == 1:
        pass
    elif is_plain_tensor(args[1]):
        other = args[1]
        key.second = word_of(other)
        key.state |= (<Tensor>other).flags << 22
    elif Py_TYPE(<object>args[1]) == <PyTypeObject*>int and is_small_int(args[1]):
        whole = small_int(args[1])
        key.second = <uint64_t>whole << 2 | SMALL_INTEGER
        if free & 2 and (<Tensor>args[0]).array.dtype >= FLOAT16:
            number = Number(whole, True)
            key.second = FREE_NUMBER * (-LARGEST_FREE_INTEGER <= whole <= LARGEST_FREE_INTEGER)
    elif free & 2 and isinstance(<object>args[1], float) and (
        (<Tensor>args[0]).array.dtype >= FLOAT16
    ):
        key.second, number.value = FREE_NUMBER, PyFloat_AS_DOUBLE(<object>args[1])
    else:
        key.second = word_of_slice(args[1])
    if unlikely(not key.first or not key.second):
        return follow_any(<Book>book, callee, args, count, NULL, free, NULL)

    key.place = (
        (<size_t>callee + key.state + key.first * 3 + key.second * 8191) * 0x9E3779B97F4A7C15ULL
    ) >> 64 - BRIEF_BITS
    known = &(<Book>book).brief_calls[key.place]
    if unlikely(not is_same(known, &key)):
        known = &(<Book>book).brief_calls[key.place ^ 1]
        if not is_same(known, &key):
            return follow_any(<Book>book, callee, args, count, NULL, free, &key)
    cdef PyObject* recipe = known.recipe
    cdef PyObject* hook = NULL
    if unlikely((<Recipe>recipe).brief.is_special):
        held = <object>recipe  # The hook could clear the book.
        if is_futile(<Recipe>held, thread):
            return decline(<Book>book, FUTILE)
        if (<Recipe>held).packs:
            packer = switches.callbacks.saved_hooks[0]
            if not isinstance(packer, OrderedPack):
                return decline(<Book>book, PACKED)
            hook = <PyObject*>packer
    return perform(book, recipe, args[0], other, &number, thread, hook)


cdef inline bint is_same(BriefCall* known, BriefCall* key) noexcept:
    return not (
        (<size_t>known.callee ^ <size_t>key.callee) | (known.state ^ key.state)
        | (known.first ^ key.first) | (known.second ^ key.second)
    )


cdef inline PyObject* owned(object value) noexcept:
    Py_XINCREF(<PyObject*>value)
    return <PyObject*>value


cdef inline PyObject* fresh_storage(int64_t nbytes, unsigned modes) except NULL:
    if unlikely(nbytes > SMALL_BYTES or not recycling.storages.count):
        return owned(new_storage(host, nbytes))
    cdef PyObject* storage = recycling.storages.take_raw()
    recycling.last_serial += 1
    (<Storage>storage).serial, (<Storage>storage).nbytes = recycling.last_serial, nbytes
    (<Storage>storage).data = <char*>(<Storage>storage).small
    (<Storage>storage).inference = modes & INFERENCE
    if unlikely((<Storage>storage).device is not host):
        (<Storage>storage).device = host
    return storage


cdef inline PyObject* fresh_tensor(PyObject* storage, char* data, Brief* brief) noexcept:
    """It takes over the reference to the storage."""
    cdef PyObject* tensor = recycling.tensors.take_raw()
    cdef lifetime.Link* link = &(<Tensor>tensor).link
    link.previous, link.next = &lifetime.hidden, lifetime.hidden.next
    link.next.previous = link
    lifetime.hidden.next = link
    (<Tensor>tensor).storage = <Storage>storage
    Py_XDECREF(storage)
    (<Tensor>tensor).form = brief.form
    (<Tensor>tensor).array = brief.array
    (<Tensor>tensor).array.data = data
    (<Tensor>tensor).array.shape = (<Tensor>tensor).inline_dims
    (<Tensor>tensor).array.strides = (<Tensor>tensor).inline_dims + brief.array.ndim
    memcpy((<Tensor>tensor).inline_dims, brief.dims, sizeof(brief.dims))
    return tensor


cdef inline object perform(
    PyObject* book, PyObject* recipe, PyObject* first, PyObject* second, Number* number,
    ThreadState* thread, PyObject* hook,
):
    cdef Brief* brief = &(<Recipe>recipe).brief
    cdef PyObject* objects[4]
    cdef char* bases[FIRST_GIVEN_BASE + 4]
    cdef char** addresses = bases + FIRST_GIVEN_BASE + (<Recipe>recipe).loose_count
    cdef int made = (<Recipe>recipe).input_count
    cdef PyObject* storage
    cdef PyObject* tensor
    cdef Stop stop
    objects[0], objects[1] = first, second
    bases[<int>FIRST_GIVEN_BASE] = <char*>&number.value
    addresses[0] = (<Tensor>first).array.data
    if second != NULL:
        addresses[1] = (<Tensor>second).array.data
    if brief.base == NOWHERE:
        objects[made] = storage = fresh_storage(brief.nbytes, thread.modes)
        addresses[made] = (<Storage>storage).data
        (<Storage>storage).version = brief.version
        bases[<int>HOST_ARENA], bases[<int>CONSTANTS] = performance.shared_arena, brief.constants
        if unlikely(not (<Recipe>recipe).program.run_briefly(bases, &stop)):
            Py_XDECREF(storage)
            return following.UNFOLLOWED
        tensor = fresh_tensor(storage, addresses[made], brief)
        made += 1
    else:
        storage = owned((<Tensor>first).storage)
        tensor = fresh_tensor(storage, addresses[0] + brief.offset, brief)
        (<Tensor>tensor).base = <Tensor>first if brief.base == 0 else (<Tensor>first).base
        (<Tensor>tensor).origin = brief.origin
        (<Tensor>tensor).base_version = (<Storage>storage).version
    (<Book>book).followed += 1
    result = <object>tensor
    Py_XDECREF(tensor)
    if brief.node_count and unlikely(not add_to_tape(recipe, objects, tensor, number, thread)):
        objects[made] = tensor
        add_slowly(<Book>book, <Recipe>recipe, objects, addresses, number, thread)
    elif hook != NULL:
        pack_slots(
            <CallTape>tapes.newest, <Recipe>recipe,
            (<CallTape>tapes.newest).saved_count - brief.spot_count, <OrderedPack>hook,
        )
    return result


cdef bint stock_pool(Tensor model) except -1:
    """False under a sanitizer, where the pool takes nothing."""
    alias(model)
    return recycling.tensors.count


cdef int add_slowly(
    Book book, Recipe recipe, PyObject** objects, char** addresses, Number* number,
    ThreadState* thread,
) except -1:
    cdef Recipe held = recipe  # A finaliser could clear the book.
    return add_call(book, held, objects, addresses, number, thread)


cdef inline bint add_to_tape(
    PyObject* recipe, PyObject** objects, PyObject* result, Number* number, ThreadState* thread
) noexcept:
    """False, with nothing done, if that takes more than filling in a row."""
    cdef PyObject* tape = tapes.newest
    cdef Brief* brief = &(<Recipe>recipe).brief
    if unlikely(
        tape == NULL or not (<CallTape>tape).room or (<CallTape>tape).thread != thread
        or (<CallTape>tape).last_sequence_nr != nodes.last_sequence_nr
    ):
        return False
    cdef int32_t* words = (<CallTape>tape).words.items + (<CallTape>tape).words.count
    cdef int32_t word = source_of(tape, objects[brief.linked[0]]), other = 0
    if brief.linked_count == 2:
        other = source_of(tape, objects[brief.linked[1]])
    if unlikely(word == NOWHERE or other == NOWHERE):
        return False
    cdef uint64_t hash = mixed(mixed((<CallTape>tape).hash, brief.id), word)
    words[0], words[1], words[2] = brief.id, word, other
    use(tape, word)
    if brief.linked_count == 2:
        use(tape, other)
        hash = mixed(hash, other)
    cdef int i, first = (<CallTape>tape).rows.count, slots_at = (<CallTape>tape).saved_count
    cdef Row* row = (<CallTape>tape).rows.items + first
    row[0] = Row(recipe, result, first, 1, (<CallTape>tape).words.count, slots_at)
    Py_XINCREF(recipe)
    (<CallTape>tape).hash = hash
    (<CallTape>tape).room -= 1
    (<CallTape>tape).rows.count = first + 1
    (<CallTape>tape).words.count += 1 + brief.linked_count
    (<CallTape>tape).saved_count = slots_at + brief.spot_count
    (<CallTape>tape).node_count += brief.node_count
    nodes.last_sequence_nr += brief.node_count
    (<CallTape>tape).last_sequence_nr = nodes.last_sequence_nr
    (<Tensor>result).node = <Node>tape
    (<Tensor>result).node_output, (<Tensor>result).flags = first, REQUIRES_GRAD
    for i in range(brief.spot_count):
        fill_slot(
            (<CallTape>tape).saved + slots_at + i, brief.spot_kinds[i],
            objects[brief.spot_holders[i]], tape, number,
        )
    return True


cdef inline int32_t source_of(PyObject* tape, PyObject* tensor) noexcept:
    cdef PyObject* target = <PyObject*>(<Tensor>tensor).node
    cdef int edge = -1
    if target == tape:
        return (<Tensor>tensor).node_output
    if target == <PyObject*>None and (<Tensor>tensor).accumulator != NULL:
        edge = known_edge(<CallTape>tape, (<Tensor>tensor).accumulator, 0)
    return ~edge if edge >= 0 else NOWHERE


cdef inline void use(PyObject* tape, int32_t word) noexcept:
    if word >= 0:
        (<CallTape>tape).rows.items[(<CallTape>tape).rows.items[word].first].uses += 1
    else:
        (<CallTape>tape).edge_uses[~word] += 1


cdef inline void fill_slot(
    Saved* slot, int kind, PyObject* holder, PyObject* tape, Number* number
) noexcept:
    cdef PyObject* storage = holder
    if kind == NUMBER_SPOT:
        slot.value, slot.kind, slot.output_nr = <PyObject*>NULL, SAVED_VALUE, number.is_integer
        memcpy(&slot.version, &number.value, sizeof(double))
        return
    slot.kind, slot.output_nr = SAVED_OUTPUT, 0
    if kind == INPUT_SPOT:
        storage = <PyObject*>(<Tensor>holder).storage
        if <PyObject*>(<Tensor>holder).node == tape:
            slot.output_nr = (<Tensor>holder).array.data - (<Storage>storage).data
            holder = storage
        else:
            slot.kind = SAVED_INPUT
    slot.value, slot.version = holder, (<Storage>storage).version
    Py_XINCREF(holder)


following.follow = follow
