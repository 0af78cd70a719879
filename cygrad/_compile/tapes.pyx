"""Recording followed calls in place of their nodes.

A call on a tape holds and lets go of just what its nodes would. The calls of one tape follow each
other with no ordinary node in between, so a backward pass can run them in one go.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport UINT64_MAX
from libc.string cimport memcpy

from cygrad._compile.recipes cimport (
    INPUT_SPOT, MAX_BRIEF_SPOTS, NOWHERE, NUMBER_SPOT, Layout, Spot, Value,
)
from cygrad._compile.words cimport allocated, mixed
from cygrad._core.autograd cimport node as nodes
from cygrad._core.autograd.flow cimport conforms
from cygrad._core.autograd.history cimport node_of, output_of
from cygrad._core.autograd.node cimport (
    GATE, RELEASED, SAVED_INPUT, SAVED_OUTPUT, SAVED_PACKED, SAVED_VALUE, TAPE, Edge, Output,
    Saved, describe_output, leave_output, reserve, set_edge, store,
)
from cygrad._core.autograd.tape cimport Gate, tapes
from cygrad._core.dispatch cimport following, modes as switches
from cygrad._core.tensor.lifetime cimport drop, hide, refcount, unlink
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor, laid_out


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


cdef enum:
    MAX_ROWS = 1 << 16
    # For fewer, a gate and a passage cost more than the nodes.
    FEWEST_NODES = 4
    # After so many such tapes, the call that began them runs eagerly, but for a trial now and then.
    PATIENCE = 8
    TRIED_ONE_IN = 64
    # A tape with room for more rows, of which few are of use, takes more memory than their nodes.
    SMALL_ROWS = 128
    USED_ONE_IN = 8

# The last tape to have released all its slots. It often dies soon, so its calls are freed later.
cdef PyObject* idle = NULL
cdef Link living
living.previous = living.next = &living
cdef uint64_t next_sweep = MAX_ROWS  # A sequence number.


@cython.final
cdef class CallTape(Tape):
    def __dealloc__(self):
        global idle, newest
        cdef int i
        if newest == <PyObject*>self:
            newest = NULL
        if idle == <PyObject*>self:
            idle = NULL
        retire(&self.living)
        for i in range(self.rows.count):
            Py_XDECREF(self.rows.items[i].recipe)
        for i in range(self.saved_count):
            if self.saved[i].value != NULL:
                nodes.clear_saved(self)
        PyMem_Free(self.saved)
        self.saved_count = 0
        Py_XDECREF(self.nodes)
        Py_XDECREF(self.book)

    cdef void leave(self, int row) noexcept:
        self.rows.items[row].tensor = NULL
        let_go(self, row)

    cdef void hand_over(self, int row, PyObject* tensor) noexcept:
        self.rows.items[row].tensor = tensor

    cdef void forget_gate(self, int row) noexcept:
        self.gates[row] = NULL
        let_go(self, row)

    cdef Node gate(self, int row, bint insists):
        cdef Recipe opener = <Recipe>self.rows.items[0].recipe
        if self.node_count < FEWEST_NODES and not insists:
            opener.futility += 1
            opener.brief.is_special |= opener.futility >= PATIENCE
            self.unfold()
            return None
        opener.futility = 0
        if self.gates.empty():
            seal(self)
            self.gates.resize(self.rows.count)
        if self.gates[row] != NULL:
            return <Node>self.gates[row]
        collects = PyGC_Disable()
        try:
            return new_gate(self, row)
        finally:
            if collects:
                PyGC_Enable()

    cdef int unfold(self) except -1:
        if self.is_unfolded:
            return 0
        seal(self)
        cdef CallTape held = self  # The tensors that let go of it may be all that held it.
        collects = PyGC_Disable()
        try:
            made = make_nodes(held)
        finally:
            if collects:
                PyGC_Enable()
        retire(&self.living)
        if self.pending:
            store(&self.nodes, made)
        return 0

    cdef int release_variables(self) except -1:
        return 0


cdef inline void retire(Link* link) noexcept:
    if link.previous != NULL:
        unlink(link)
        following.reasons -= 1


cdef inline void seal(CallTape tape) noexcept:
    global newest
    if newest == <PyObject*>tape:
        newest = NULL
        (<Book>tape.book).usual_rows = tape.rows.count
        (<Book>tape.book).usual_words = tape.words.count
        (<Book>tape.book).usual_slots = tape.saved_count


cdef void seal_newest() noexcept:
    if newest != NULL:
        seal(<CallTape>newest)


cdef void skip_sequence_nrs(uint64_t last_before) noexcept:
    """The nodes since then were a rehearsal's, and do not end the newest tape."""
    if newest != NULL and (<CallTape>newest).last_sequence_nr == last_before:
        (<CallTape>newest).last_sequence_nr = nodes.last_sequence_nr


cdef int unfold_all() except -1:
    cdef CallTape tape
    while living.next != &living:
        if refcount(living.next.owner):
            tape = <CallTape>living.next.owner
            tape.unfold()
        else:
            retire(living.next)
    return 0


cdef int unfold_sparse_tapes() except -1:
    """Keep a few results from holding the rows of many dead calls, in linear time overall."""
    global next_sweep
    cdef list sparse = []
    cdef Link* link = living.next
    cdef CallTape tape
    next_sweep = nodes.last_sequence_nr + MAX_ROWS
    while link != &living:
        if refcount(link.owner) and is_sparse(<CallTape>link.owner):
            sparse.append(<object>link.owner)
        else:
            next_sweep += (<CallTape>link.owner).rows.count
        link = link.next
    for tape in sparse:
        tape.unfold()
    return 0


cdef bint is_sparse(CallTape tape) noexcept:
    cdef int i, used = 0
    if tape.pending or tape.rows.capacity <= SMALL_ROWS:
        return False
    for i in range(tape.rows.count):
        used += tape.rows.items[tape.rows.items[i].first].uses != 0
    return used < tape.rows.capacity // USED_ONE_IN


cdef Gate new_gate(CallTape tape, int row):
    cdef Row* call = &tape.rows.items[tape.rows.items[row].first]
    cdef Recipe recipe = <Recipe>call.recipe
    cdef Value* value = &recipe.values[row - call.first]
    cdef Layout* output = &recipe.outputs[recipe.moulds[value.link.node].outputs_at + value.link.nr]
    cdef Gate gate = Gate.__new__(Gate)
    gate.role, gate.sequence_nr = GATE, tape.sequence_nr
    reserve(gate, 1, 1)
    describe_output(gate, 0, &output.array, <object>output.device)
    gate.tape, gate.row = tape, row
    tape.gates[row] = <PyObject*>gate
    call.uses += 1
    return gate


cdef inline void let_go(CallTape tape, int row) noexcept:
    cdef Row* call = &tape.rows.items[tape.rows.items[row].first]
    call.uses -= 1
    if call.uses == 0 and refcount(<PyObject*>tape) > 1:
        if idle != <PyObject*>tape or not tape.dead.push(call.first):
            free_calls(tape, call.first)


cdef inline bint is_open(ThreadState* thread) noexcept:
    return (
        newest != NULL and (<CallTape>newest).last_sequence_nr == nodes.last_sequence_nr
        and (<CallTape>newest).thread == thread and (<CallTape>newest).rows.count < MAX_ROWS
    )


cdef bint is_futile(Recipe recipe, ThreadState* thread) noexcept:
    if recipe.futility < PATIENCE or is_open(thread):
        return False
    recipe.futility += 1
    return recipe.futility % TRIED_ONE_IN != 0


cdef int set_idle(CallTape tape) except -1:
    global idle
    cdef CallTape before = None if idle == NULL else <CallTape>idle
    idle = <PyObject*>NULL if tape is None else <PyObject*>tape
    while before is not None and before.dead.count and not before.is_unfolded:
        before.dead.count -= 1
        free_calls(before, before.dead.items[before.dead.count])
    return 0


cdef void free_calls(CallTape tape, int first) noexcept:
    """Let go of what a call holds, and so of the calls that only it has used."""
    cdef Few[int] dead
    cdef Few[PyObject*] dropped  # At the end, since a finaliser may use the tape.
    cdef Row* call
    cdef Saved* slot
    cdef Edge* edge
    cdef int i, source
    dead.push(first)
    while dead.count:
        dead.count -= 1
        call = &tape.rows.items[dead.items[dead.count]]
        for i in range(<int>(<Recipe>call.recipe).spots.size()):
            slot = &tape.saved[call.slots_at + i]
            if slot.value != NULL and dropped.push(slot.value):
                slot.value, slot.kind = <PyObject*>NULL, RELEASED
        for i in range(<int>(<Recipe>call.recipe).linked.size()):
            source = tape.words.items[call.words_at + 1 + i]
            if source >= 0:
                source = tape.rows.items[source].first
                tape.rows.items[source].uses -= 1
                if tape.rows.items[source].uses == 0:
                    dead.push(source)
            elif source != NOWHERE:
                tape.edge_uses[~source] -= 1
                edge = &tape.edges[~source]
                if tape.edge_uses[~source] == 0 and edge.node != NULL and dropped.push(edge.node):
                    dropped.push(<PyObject*>(<size_t>edge.output_nr << 1 | 1))
                    edge.node = NULL
    for i in range(dropped.count):
        if <size_t>dropped.items[i] & 1:
            continue
        if i + 1 < dropped.count and <size_t>dropped.items[i + 1] & 1:
            leave_output(<Node>dropped.items[i], <size_t>dropped.items[i + 1] >> 1)
        drop(dropped.items[i])


cdef void* grown(void* block, int* capacity, int needed, size_t size) except NULL:
    needed = max(needed, 3 * capacity[0], 16)
    block = PyMem_Realloc(block, needed * size)
    if block == NULL:
        raise MemoryError()
    capacity[0] = needed
    return block


cdef CallTape new_tape(Book book, ThreadState* thread):
    global newest
    cdef Book records = book  # A tape that dies meanwhile may have held the only reference.
    seal_newest()
    if idle != NULL:
        set_idle(None)
    if nodes.last_sequence_nr > next_sweep:
        unfold_sparse_tapes()
    cdef CallTape tape = CallTape.__new__(CallTape)
    tape.role, tape.thread = TAPE, thread
    store(&tape.book, records)
    tape.sequence_nr = nodes.last_sequence_nr + 1
    tape.last_sequence_nr = nodes.last_sequence_nr
    hide(&tape.link, <PyObject*>tape)
    tape.living.owner = <PyObject*>tape
    tape.living.previous, tape.living.next = &living, living.next
    living.next.previous = &tape.living
    living.next = &tape.living
    following.reasons += 1
    newest = <PyObject*>tape
    return tape


cdef int new_edge(CallTape tape, Tensor tensor) except? -1:
    """The word for the history of a tensor from outside. It seals a tape that is older."""
    cdef Node target
    cdef Output* output
    cdef int edge, nr
    collects = PyGC_Disable()
    try:
        target = node_of(tensor)
    finally:
        if collects:
            PyGC_Enable()
    if target is None:  # Another thread has frozen it since the call began.
        tape.is_odd = True
        return NOWHERE
    nr = output_of(tensor)
    if tape.sequence_nr <= target.sequence_nr != UINT64_MAX:
        seal(tape)
        return NOWHERE
    edge = known_edge(tape, <PyObject*>target, nr)
    if edge < 0:
        if tape.edge_count == tape.edge_capacity:
            tape.edges = <Edge*>grown(tape.edges, &tape.edge_capacity, 0, sizeof(Edge))
        tape.edge_uses.push_back(0)
        output = &target.outputs[nr]
        output.hint = edge = tape.edge_count
        tape.edge_count += 1
        set_edge(tape, edge, target, nr)
    tape.is_odd |= not conforms(tensor, &target.outputs[nr])
    return ~edge


cdef inline bint write_words(CallTape tape, Recipe recipe, PyObject** objects) except -1:
    """Put the call's words after the tape's own. False if the tape has been sealed meanwhile."""
    cdef int i, edge, count = recipe.linked.size()
    cdef PyObject* tensor
    cdef PyObject* target
    allocated(tape.words.reserve(tape.words.count + 1 + count))
    cdef int32_t* words = tape.words.items + tape.words.count + 1
    words[-1] = recipe.id
    for i in range(count):
        tensor = objects[recipe.linked[i]]
        target = <PyObject*>(<Tensor>tensor).node
        if target == <PyObject*>tape:
            words[i] = (<Tensor>tensor).node_output
            continue
        edge = -1
        if target == <PyObject*>None and (<Tensor>tensor).accumulator != NULL:
            edge = known_edge(tape, (<Tensor>tensor).accumulator, 0)
        words[i] = ~edge if edge >= 0 else new_edge(tape, <Tensor>tensor)
        if newest != <PyObject*>tape:
            return False
    return True


cdef CallTape tape_for(Book book, Recipe recipe, PyObject** objects, ThreadState* thread):
    cdef CallTape tape
    while True:
        tape = new_tape(book, thread)
        if write_words(tape, recipe, objects):
            return tape


cdef int grow_as_usual(CallTape tape, Book book) except -1:
    allocated(tape.rows.reserve(book.usual_rows + 16) and tape.words.reserve(book.usual_words + 48))
    if book.usual_slots + 48 > tape.saved_capacity:
        tape.saved = <Saved*>grown(
            tape.saved, &tape.saved_capacity, book.usual_slots + 48, sizeof(Saved)
        )
    return 0


cdef inline int make_room(CallTape tape, Recipe recipe) except -1:
    """For a call, and for a brief one after it."""
    cdef int rows = tape.rows.count + recipe.values.size()
    cdef int words = tape.words.count + 1 + recipe.linked.size()
    cdef int slots = tape.saved_count + recipe.spots.size()
    if rows >= 4 and tape.rows.capacity < (<Book>tape.book).usual_rows:
        grow_as_usual(tape, <Book>tape.book)
    allocated(tape.rows.reserve(rows + 1) and tape.words.reserve(words + 3))
    if slots + MAX_BRIEF_SPOTS > tape.saved_capacity:
        tape.saved = <Saved*>grown(
            tape.saved, &tape.saved_capacity, slots + MAX_BRIEF_SPOTS, sizeof(Saved)
        )
    tape.room = max(0, min(
        MAX_ROWS - rows, <int>tape.rows.capacity - rows, <int>(tape.words.capacity - words) // 3,
        (tape.saved_capacity - slots) // MAX_BRIEF_SPOTS,
    ))
    return 0


cdef int add_call(
    Book book, Recipe recipe, PyObject** objects, char** addresses, const Number* numbers,
    ThreadState* thread,
) except -1:
    """Give the tensors of a call that has just run their history."""
    cdef CallTape tape = <CallTape>newest if is_open(thread) else None
    if tape is None or not write_words(tape, recipe, objects):
        tape = tape_for(book, recipe, objects, thread)
    cdef int i, word, first = tape.rows.count, slots_at = tape.saved_count
    cdef int row_count = recipe.values.size(), spot_count = recipe.spots.size()
    cdef Few[Edge] before
    cdef Row* row
    cdef PyObject* tensor
    allocated(before.reserve(recipe.changes.size()))
    make_room(tape, recipe)

    # Nothing can fail from here to the end of the slots, and no Python code runs.
    row = tape.rows.items + first
    row.uses, row.words_at, row.slots_at = 0, tape.words.count, slots_at
    tape.hash = mixed(tape.hash, recipe.id)
    for i in range(<int>recipe.linked.size()):
        word = tape.words.items[row.words_at + 1 + i]
        tape.hash = mixed(tape.hash, word)
        if word >= 0:
            tape.rows.items[tape.rows.items[word].first].uses += 1
        elif word != NOWHERE:
            tape.edge_uses[~word] += 1
    tape.words.count += 1 + recipe.linked.size()
    for i in range(row_count):
        row[i].recipe, row[i].first, row[i].tensor = <PyObject*>NULL, first, <PyObject*>NULL
        if recipe.values[i].tensor == NOWHERE:
            continue
        row[i].tensor = tensor = objects[recipe.values[i].tensor]
        row.uses += 1
        if (<Tensor>tensor).node is not None:
            before.items[before.count] = Edge(
                <PyObject*>(<Tensor>tensor).node, (<Tensor>tensor).node_output
            )
            Py_XINCREF(before.items[before.count].node)
            before.count += 1
            if (<Tensor>tensor).node.role == TAPE:
                (<CallTape>(<Tensor>tensor).node).rows.items[
                    (<Tensor>tensor).node_output
                ].tensor = NULL
        (<Tensor>tensor).node = tape
        (<Tensor>tensor).node_output = first + i
        (<Tensor>tensor).flags |= REQUIRES_GRAD
    row.recipe = <PyObject*>recipe
    Py_XINCREF(row.recipe)
    tape.rows.count += row_count
    tape.node_count += recipe.moulds.size()
    tape.last_sequence_nr = nodes.last_sequence_nr = nodes.last_sequence_nr + recipe.moulds.size()
    for i in range(spot_count):
        fill_slot(
            tape, &tape.saved[slots_at + i], &recipe.spots[i], recipe, objects, addresses, numbers
        )
    tape.saved_count += spot_count

    for i in range(before.count):
        leave_history(before.items[i])
    if recipe.packs:
        pack_slots(tape, recipe, slots_at, <OrderedPack?>switches.callbacks.saved_hooks[0])
    return 0


cdef void leave_history(Edge before) noexcept:
    if (<Node>before.node).role != TAPE:
        leave_output(<Node>before.node, before.output_nr)
    elif not (<CallTape>before.node).is_unfolded:
        let_go(<CallTape>before.node, before.output_nr)
    drop(before.node)


cdef inline void fill_slot(
    CallTape tape, Saved* slot, Spot* spot, Recipe recipe, PyObject** objects, char** addresses,
    const Number* numbers,
) noexcept:
    if spot.kind == NUMBER_SPOT:
        slot.value, slot.kind = <PyObject*>NULL, SAVED_VALUE
        slot.output_nr = numbers[spot.holder].is_integer
        memcpy(&slot.version, &numbers[spot.holder].value, sizeof(double))
        return
    cdef PyObject* holder = objects[spot.holder]
    cdef PyObject* storage = holder
    if spot.holder < recipe.input_count:
        storage = <PyObject*>(<Tensor>holder).storage
    slot.version = (<Storage>storage).version
    if spot.kind == INPUT_SPOT and (<Tensor>holder).node is not tape:
        slot.value, slot.kind = holder, SAVED_INPUT
    else:
        slot.value, slot.kind = storage, SAVED_OUTPUT
        slot.output_nr = addresses[spot.holder] + spot.offset - (<Storage>storage).data
    Py_XINCREF(slot.value)


cdef object header_for_spot(Recipe recipe, int index, PyObject* storage, char* data):
    cdef Layout* layout = &recipe.spots[index].layout
    return laid_out(<Storage>storage, data, &layout.array, layout.form)


cdef int pack_slots(CallTape tape, Recipe recipe, int slots_at, OrderedPack hook) except -1:
    """Hand the call's saved tensors to the checkpoint that it runs in."""
    cdef Saved* slot
    cdef int i
    for i in range(<int>recipe.spots.size()):
        slot = &tape.saved[slots_at + i]
        if slot.value == NULL:
            continue
        tensor = <object>slot.value if slot.kind == SAVED_INPUT else header_for_spot(
            recipe, i, slot.value, (<Storage>slot.value).data + slot.output_nr
        )
        packed = hook.pack(<Tensor>tensor)
        slot = &tape.saved[slots_at + i]
        if slot.value != NULL:
            slot.kind = SAVED_PACKED
            store(&slot.value, packed)
    return 0


tapes.unfold_all = unfold_all
tapes.seal = seal_newest
