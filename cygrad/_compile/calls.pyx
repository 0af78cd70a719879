"""Following calls of operators: finding a call's recipe, or recording one."""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uint64_t

from cygrad._backends.interface cimport FLOAT16
from cygrad._compile.performance cimport SHARED_ARENA_BYTES, perform
from cygrad._compile.program cimport FIRST_GIVEN_BASE
from cygrad._compile.queueing cimport is_queued
from cygrad._compile.recipes cimport Recipe, refusal
from cygrad._compile.rehearsal cimport Rehearsal, number_for
from cygrad._compile.signatures cimport (
    FREE_WORD, Number, Signature, add_places, add_tensor, add_value, add_word,
)
from cygrad._compile.tapes cimport CallTape, is_futile
from cygrad._compile.transcription cimport transcribe
from cygrad._compile.words cimport Few, allocated
from cygrad._core.autograd.recomputed cimport OrderedPack
from cygrad._core.autograd.tape cimport is_tape
from cygrad._core.dispatch cimport deferral, following, modes as switches, watch
from cygrad._core.dispatch.binding cimport Function, fits_first
from cygrad._core.dispatch.modes cimport DETECT_ANOMALY, ThreadState, thread_state
from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.tensor.tensor cimport Tensor, is_tensor

from cygrad._compile.rehearsal import BUSY
from cygrad._core.registry import ops

cdef enum:
    RECORDING_PRICE = 40  # In followed calls; see `Book`.

PACKED = "a hook packs its saved tensors"
FUTILE = "too few followed calls come between eager ones to pay"

cdef Book everywhere = None  # For threads that are in no compiled call.


def follow_everywhere(Book book):
    """Follow all calls, with these records. None ends that."""
    global everywhere
    following.reasons += (book is not None) - (everywhere is not None)
    everywhere = book


cdef PyObject* book_for(PyObject** args, Py_ssize_t count) noexcept:
    """Calls on the results of a compiled function are followed too."""
    cdef Py_ssize_t i
    if everywhere is not None:
        return <PyObject*>everywhere
    for i in range(count):
        if is_tensor(args[i]):
            if is_tape((<Tensor>args[i]).node):
                return (<CallTape>(<Tensor>args[i]).node).book
        elif type(<object>args[i]) is list and i == 0:
            for each in <list>args[i]:
                if is_tensor(<PyObject*>each) and is_tape((<Tensor>each).node):
                    return (<CallTape>(<Tensor>each).node).book
    return NULL


cdef inline int add_free_number(Signature* signature, PyObject* value) except -1:
    """False if it has to go by its value after all."""
    cdef long whole
    cdef int overflow
    if not signature.tensors.count or (<Tensor>signature.tensors.items[0]).array.dtype < FLOAT16:
        return False
    if isinstance(<object>value, float):
        allocated(signature.numbers.push(Number(PyFloat_AS_DOUBLE(<object>value), False)))
    elif type(<object>value) is int:
        whole = PyLong_AsLongAndOverflow(<object>value, &overflow)
        if overflow or not -LARGEST_FREE_INTEGER <= whole <= LARGEST_FREE_INTEGER:
            return False
        allocated(signature.numbers.push(Number(whole, True)))
    else:
        return False
    add_word(signature, FREE_WORD)
    return True


cdef object decline(Book book, str cause):
    book.missed += 1
    if cause is not None:
        book.depart(cause)
    return following.UNFOLLOWED


cdef object follow_any(
    Book book, PyObject* callee, PyObject** args, Py_ssize_t count, PyObject* keywords,
    unsigned free, BriefCall* short_key,
):
    cdef ThreadState* thread = thread_state()
    cdef Py_ssize_t i, total = count
    cdef unsigned freed = 0
    cdef Signature signature
    cdef Few[char*] bases
    cdef Book records = book  # A tape that dies meanwhile may have held the only reference.
    if watch.on or switches.anomaly_modes & DETECT_ANOMALY:
        return decline(records, "the profiler or anomaly detection is on")

    signature.hash = 0
    add_word(&signature, <size_t>callee)
    add_word(&signature, <uint64_t>switches.epoch << 32 | count << 16 | thread.modes)
    if keywords != NULL:
        total += PyTuple_GET_SIZE(<object>keywords)
        for i in range(total - count):
            add_word(&signature, <size_t>PyTuple_GET_ITEM(<object>keywords, i))
    for i in range(total):
        if type(<object>args[i]) is Tensor:
            if add_tensor(&signature, args[i]):
                continue
        elif i < 32 and free >> i & 1 and add_free_number(&signature, args[i]):
            freed |= 1 << i
            continue
        elif add_value(&signature, args[i], 0):
            continue
        return decline(records, <str>signature.cause)

    for i in range(signature.tensors.count if deferral.is_waiting else 0):
        if is_queued(<PyObject*>(<Tensor>signature.tensors.items[i]).storage):
            return decline(records, None)
    cdef Recipe recipe = find(records, &signature)
    if recipe is not None and recipe.cause is None:
        if short_key != NULL and recipe.make_brief(SHARED_ARENA_BYTES):
            keep_brief(records, short_key, recipe)
    else:
        recipe = settle(records, recipe, &signature, callee, args, count, keywords, freed)
        if recipe is None:  # Other threads have run, and may have changed the tensors.
            return following.follow(callee, args, count, keywords, free)
        if recipe.cause is not None:
            return decline(
                records, None if recipe is UNSEEN and records.calls < 3 else recipe.cause
            )
    if recipe.packs and not isinstance(switches.callbacks.saved_hooks[0], OrderedPack):
        return decline(records, PACKED)
    if recipe.futility and is_futile(recipe, thread):
        return decline(records, FUTILE)
    if recipe.announced.size():
        announce_writes(recipe, signature.tensors.items)
        deferral.settle(NULL)
    allocated(bases.reserve(FIRST_GIVEN_BASE + signature.numbers.count))
    for i in range(signature.numbers.count):
        bases.items[FIRST_GIVEN_BASE + i] = <char*>&signature.numbers.items[i].value
    records.followed += 1
    return perform(
        records, recipe, &signature.tensors, &bases, signature.numbers.items, thread, True
    )


cdef void keep_brief(Book book, BriefCall* key, Recipe recipe) noexcept:
    """The newcomer takes its own place, and moves what was there to the neighbour's."""
    key.recipe = <PyObject*>recipe
    if book.brief_calls[key.place].callee != NULL:
        book.brief_calls[key.place ^ 1] = book.brief_calls[key.place]
    book.brief_calls[key.place] = key[0]


cdef int announce_writes(Recipe recipe, PyObject** inputs) except -1:
    cdef int i
    for i in range(recipe.input_count):
        (<Tensor>inputs[i]).pins += 1
    try:
        for i in recipe.announced:
            switches.callbacks.before_write(<object>inputs[i])
    finally:
        for i in range(recipe.input_count):
            (<Tensor>inputs[i]).pins -= 1
    return 0


cdef inline Recipe find(Book book, Signature* signature):
    cdef uint64_t found = book.recipes.find(
        signature.words.items, signature.words.count, signature.hash
    )
    return <Recipe><PyObject*>found if found else None


cdef Recipe UNSEEN = refusal("its shapes or numbers are new")
cdef Recipe UNAFFORDABLE = refusal("too few calls repeat for recording to pay")


cdef Recipe settle(
    Book book, Recipe recipe, Signature* signature, PyObject* callee, PyObject** args,
    Py_ssize_t count, PyObject* keywords, unsigned freed,
):
    """The recipe of a call that has none under its plain signature. It may be a refusal.

    None says that one has just been recorded.
    """
    cdef bint has_places = False, was_seen = False
    while True:
        if recipe is None:
            if not (book.sightings.note(signature.hash) or was_seen):
                return UNSEEN
            if not book.affords(RECORDING_PRICE):
                return UNAFFORDABLE
            was_seen = True
            recipe = record(signature, has_places, <object>callee, args, count, keywords, freed)
            if recipe.cause is not BUSY:
                book.add(signature, recipe)
            if recipe.cause is None:
                return None
        if has_places or not recipe.needs_places:
            return recipe
        has_places = True
        if not add_places(signature):
            return refusal(<str>signature.cause)
        recipe = find(book, signature)


cdef object with_stand_ins(object value, object stand_ins, list kept):
    if isinstance(value, Tensor):
        return next(stand_ins)
    if type(value) is tuple or type(value) is list:
        return type(value)([with_stand_ins(each, stand_ins, kept) for each in value])
    if type(value) is slice:
        return slice(*with_stand_ins((value.start, value.stop, value.step), stand_ins, kept))
    kept.append(value)
    return value


cdef str why_not(object callee, tuple names):
    """What rules a call out before any of it runs."""
    if "out" in names:
        return "it has an `out` argument"
    for each in (<Function>callee).overloads if isinstance(callee, Function) else ():
        built_in = getattr(ops, (<Operator>each).name, None)
        if (<Operator>each).kernel is not None and each not in getattr(built_in, "_overloads", ()):
            return "it is a user's operator, whose Python has to run"
    return None


cdef Recipe record(
    Signature* signature, bint has_places, object callee, PyObject** given, Py_ssize_t count,
    PyObject* keywords, unsigned freed,
):
    cdef tuple names = () if keywords == NULL else <tuple>keywords
    cdef Rehearsal rehearsal = Rehearsal.__new__(Rehearsal)
    cdef list kept = [callee, names]
    cdef Py_ssize_t i
    cdef Recipe recipe
    rehearsal.is_forward, rehearsal.shares = True, has_places
    stand_ins = iter([
        rehearsal.add_input(<Tensor>signature.tensors.items[i], False)
        for i in range(signature.tensors.count)
    ])
    args = [with_stand_ins(<object>given[i], stand_ins, kept) for i in range(count + len(names))]
    for i in range(min(count, 32)):
        if freed >> i & 1:
            args[i] = number_for(rehearsal.loose_count)
            rehearsal.loose_count += 1
    rehearsal.cause = why_not(callee, names)
    if freed and not fits_first(<Function>callee, given, count):
        rehearsal.cause = "its arguments need converting"
    result = None
    if rehearsal.cause is None:
        result = rehearsal.run(callee, tuple(args[:count]), dict(zip(names, args[count:])))
    recipe = transcribe(rehearsal, result)
    recipe.kept += kept  # The signature has their addresses.
    return recipe
