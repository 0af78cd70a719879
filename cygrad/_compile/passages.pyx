"""A tape's part in a backward call: one program, where the engine would run node after node."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.ref cimport Py_CLEAR
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Array, itemsize
from cygrad._compile.books cimport Book
from cygrad._compile.performance cimport perform
from cygrad._compile.program cimport FIRST_GIVEN_BASE
from cygrad._compile.queueing cimport LEAST_QUEUED, is_queued
from cygrad._compile.recipes cimport NOWHERE, NUMBER_SPOT, Recipe, Spot, refusal
from cygrad._compile.rehearsal cimport Rehearsal, number_for, sink_like
from cygrad._compile.signatures cimport Number, Signature, add_tensor, add_word, form_of
from cygrad._compile.stepwise cimport run_nodes
from cygrad._compile.structures cimport (
    Course, Reach, Structure, course_of, reach_of, structure_of,
)
from cygrad._compile.tapes cimport CallTape, Row, header_for_spot, set_idle
from cygrad._compile.transcription cimport transcribe
from cygrad._compile.unfolding cimport Unfolder
from cygrad._compile.words cimport Few, allocated
from cygrad._core.autograd cimport plan as plans
from cygrad._core.autograd.accumulate cimport AccumulateGrad
from cygrad._core.autograd.engine cimport Task, hand_on
from cygrad._core.autograd.history cimport attach, flags_of, refresh
from cygrad._core.autograd.node cimport (
    RELEASED, SAVED_INPUT, SAVED_OUTPUT, SAVED_PACKED, SAVED_VALUE, Edge, Node, Output, Saved,
    store,
)
from cygrad._core.autograd.plan cimport Passage, Plan, Route
from cygrad._core.autograd.recomputed cimport unpack
from cygrad._core.autograd.tape cimport Gate
from cygrad._core.dispatch cimport deferral, launch as door, modes as switches, watch
from cygrad._core.dispatch.modes cimport (
    DETECT_ANOMALY, PACKS_SAVED, UNRECORDED, UNTRACKED, ThreadState, thread_state,
)
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport RARE, Tensor, is_exclusive

from cygrad._compile.rehearsal import BUSY
from cygrad._core.autograd import engine


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    # For each node, in followed calls; see `Book`.
    PLAIN_PRICE = 4
    GRAPH_PRICE = 24
    FEW_NODES = 32  # So many cost next to nothing in a pass that does not reach them.


@cython.final
@cython.no_gc
cdef class TapePassage(Passage):
    cdef CallTape tape
    cdef Book book
    cdef Structure structure
    cdef Reach reach
    cdef Course course
    cdef int step
    cdef list gates, positions  # Steps of the plan, and places among its inputs.
    cdef Few[char*] bases
    cdef Few[PyObject*] given  # Owned: the gradients at the gates, then the targets' sums so far.
    cdef bint has_packed

    def __dealloc__(self):
        let_go_of_given(self)
        if self.tape is not None:
            self.tape.pending -= 1
            if not self.tape.pending:
                store(&self.tape.nodes, None)

    cdef int settle(self, Plan plan) except -1:
        cdef Route* routes = plan.routes + plan.steps[self.step].routes
        cdef Few[char] wanted
        cdef int i, useful = 0, count = self.structure.edge_count
        allocated(wanted.reserve(count + 1))
        for i in range(count):
            wanted.items[i] = routes[i].step >= 0
        wanted.items[count] = plan.inputs is None
        key = PyBytes_FromStringAndSize(wanted.items, count + 1)
        self.course = self.reach.courses.get(key)
        if self.course is None:
            self.course = course_of(self.structure, self.reach, wanted.items, plan.inputs is None)
            self.reach.courses[key] = self.course
            self.book.charge(512 + 8 * (self.tape.node_count + self.tape.saved_count + count))
        for i in range(len(self.gates)):
            if useful < <int>self.course.gates.size() and self.course.gates[useful] == i:
                useful += 1
            else:
                plan.routes[plan.steps[<int>self.gates[i]].routes].step = -1
        plan.steps[self.step].waiting = useful
        plan.steps[self.step].reached = plan.steps[self.step].runs = useful > 0
        return 0

    cdef int run(self, object running) except -1:
        cdef Task task = <Task>running
        cdef Plan plan = task.plan
        cdef Route* routes = plan.routes + plan.steps[self.step].routes
        cdef int i, edge_count = self.course.edges.size()
        task.state.modes &= ~UNTRACKED
        take_gradients(self, plan)
        outcome = run_recipe(self, task)
        if type(outcome) is str:
            self.book.missed_nodes += self.course.node_count
            self.book.depart(outcome)
            self.tape.unfold()
            outcome = run_nodes(
                task, self.structure, self.reach, self.course, <list>self.tape.nodes,
                sinks_for(self, plan), self.given.items, task.retain_graph,
            )
        else:
            self.book.followed_nodes += self.course.node_count
            if not task.retain_graph:
                release(self)
        let_go_of_given(self)
        for i in range(len(self.positions or ())):
            task.captures[-2 - self.positions[i]] = (<tuple>outcome)[edge_count + i],
        allocated(self.given.reserve(edge_count))
        for i in range(edge_count):
            self.given.items[i] = NULL
            self.given.count += 1
            store(&self.given.items[i], (<tuple>outcome)[i])
        outcome = None  # A leaf keeps a gradient that nothing else holds.
        for i in range(edge_count):
            hand_on(
                task, &self.given.items[i], routes[self.course.edges[i]].step,
                routes[self.course.edges[i]].output_nr, self.tape,
            )
        return 0


cdef void let_go_of_given(TapePassage passage) noexcept:
    while passage.given.count:
        passage.given.count -= 1
        Py_CLEAR(passage.given.items[passage.given.count])


cdef object unfolded(CallTape tape, str cause):
    (<Book>tape.book).missed_nodes += tape.node_count
    if cause is not None:
        (<Book>tape.book).depart(cause)
    tape.unfold()


cdef Structure known_structure(CallTape tape, Book book, bint makes_graph):
    """None until it has come up before. Later tapes depend on a pass that makes a graph."""
    cdef Structure structure = book.structures.get(tape.hash)
    if structure is not None and (
        structure.words.size() == <size_t>tape.words.count
        and structure.edge_count == tape.edge_count
        and memcmp(structure.words.data(), tape.words.items, 4 * tape.words.count) == 0
    ):
        return structure
    if not (book.sightings.note(tape.hash) or makes_graph) or not book.affords(
        tape.node_count * (GRAPH_PRICE if makes_graph else 1)
    ):
        return None
    structure = structure_of(tape)
    book.charge(structure.nbytes())
    book.structures[tape.hash] = structure
    return structure


cdef Reach known_reach(TapePassage passage, Plan plan):
    cdef Few[int] key
    key.push(len(passage.gates))
    for step in passage.gates:
        allocated(key.push((<Gate>plan.steps[<int>step].node).row))
    for position in passage.positions or ():
        allocated(key.push((<Gate>(<tuple>plan.inputs[position])[0]).row))
    return reach_for(passage.book, passage.structure, key.items, key.count)


cdef Reach reach_for(Book book, Structure structure, const int* key, int length):
    """The key has the number of gates, their rows, and the captured rows."""
    name = PyBytes_FromStringAndSize(<char*>key, length * sizeof(int))
    cdef Reach reach = structure.reaches.get(name)
    if reach is None:
        structure.reaches[name] = reach = reach_of(structure, key + 1, key[0], length - 1 - key[0])
        book.charge(512 + reach.nodes.size() + reach.edges.size() + 16 * length)
    return reach


def nodes_behind(Gate gate not None):
    cdef CallTape tape = <CallTape?>gate.tape
    if tape is None:
        return []
    cdef int[2] key = [1, gate.row]
    cdef Structure structure = known_structure(tape, <Book>tape.book, False)
    if structure is None:
        tape.unfold()
        return []
    cdef Reach reach = reach_for(<Book>tape.book, structure, key, 2)
    return [
        <object>tape.edges[i].node for i in range(tape.edge_count)
        if reach.edges[i] and tape.edges[i].node != NULL
    ]


cdef str obstacle_in(TapePassage passage):
    """What would make the nodes do more than their formulas, or do it at another moment."""
    cdef CallTape tape = passage.tape
    cdef PyObject* target
    cdef size_t i
    if tape.passes > 2 and 4 * passage.reach.node_count + FEW_NODES < tape.node_count:
        return "many backward calls each use a small part of the graph"
    for i in range(tape.released.size()):
        if tape.released[i] and passage.reach.nodes[i]:
            return "it reaches a part of the graph that has been freed"
    for i in range(<size_t>tape.edge_count):
        target = tape.edges[i].node
        if passage.reach.edges[i] and type(<object>target) is AccumulateGrad and (
            (<Node>target)._hooks is not None
            or (<AccumulateGrad>target).variable._hooks is not None
        ):
            return "a leaf has a hook"
    return None if bind_slots(passage) else CHANGED


cdef str LARGE = "its tensors are large, so their launches go to the queue"
cdef str CHANGED = "a saved tensor has been changed"


cdef Passage enter(Plan plan, int step, list gates, list positions):
    cdef CallTape tape = <CallTape>plan.steps[step].node
    cdef Book book = <Book>tape.book
    cdef ThreadState* thread = thread_state()
    cdef TapePassage passage
    if watch.on or switches.anomaly_modes & DETECT_ANOMALY or door.observer is not None:
        return unfolded(tape, "the profiler or anomaly detection is on")
    if tape.is_odd:
        return unfolded(tape, "a tensor was given other data")
    if thread.book == NULL:  # Until the call ends, which holds the tape.
        thread.book = tape.book
    structure = known_structure(tape, book, not thread.modes & UNRECORDED)
    if structure is None:
        return unfolded(tape, "its graph is new" if book.calls > 3 else None)
    passage = TapePassage.__new__(TapePassage)
    passage.tape, passage.book, passage.structure = tape, book, structure
    passage.step, passage.gates, passage.positions = step, gates, positions
    tape.pending += 1
    tape.passes += 1
    passage.reach = known_reach(passage, plan)
    passage.reached = passage.reach.edges.data()
    cause = obstacle_in(passage)
    return passage if cause is None else unfolded(tape, cause)


cdef bint bind_slots(TapePassage passage) except -1:
    """Note where each saved value lies. False if one that may be needed is not as it was."""
    cdef int i, count = passage.tape.saved_count
    cdef Saved* slot = passage.tape.saved
    allocated(passage.bases.reserve(FIRST_GIVEN_BASE + count))
    cdef char** bases = passage.bases.items + FIRST_GIVEN_BASE
    cdef PyObject* value
    for i in range(count):
        value = slot[i].value
        prefetch(slot[min(i + 12, count - 1)].value)
        if value == NULL:
            bases[i] = <char*>&slot[i].version
            if slot[i].kind == SAVED_VALUE:
                continue
        elif slot[i].kind == SAVED_OUTPUT:
            bases[i] = (<Storage>value).data + slot[i].output_nr
            if (<Storage>value).version == slot[i].version:
                continue
        elif slot[i].kind == SAVED_INPUT:
            bases[i] = (<Tensor>value).array.data
            if fits(<Tensor>value, slot[i].version, passage.structure.forms[i]):
                continue
        else:
            passage.has_packed = True
            continue
        if passage.reach.nodes[passage.structure.owners[i].node]:
            return False
    return True


cdef inline bint fits(Tensor tensor, uint64_t version, uint64_t form) except -1:
    return (
        tensor.storage.version == version and form_of(tensor) == form
        and not tensor.flags & RARE and not tensor.storage.mirrors
    )


cdef int take_gradients(TapePassage passage, Plan plan) except -1:
    """The targets' sums too, so that they are added to in the order of the nodes."""
    cdef Route* routes = plan.routes + plan.steps[passage.step].routes
    cdef Route* route
    cdef PyObject** place
    cdef size_t i, gate_count = passage.course.gates.size()
    allocated(passage.given.reserve(gate_count + passage.course.edges.size()))
    for i in range(gate_count + passage.course.edges.size()):
        if i < gate_count:
            place = &plan.grads[plan.steps[<int>passage.gates[passage.course.gates[i]]].grads]
        else:
            route = &routes[passage.course.edges[i - gate_count]]
            place = &plan.grads[plan.steps[route.step].grads + route.output_nr]
        passage.given.push(place[0])
        place[0] = NULL
    return 0


cdef Node sink_for(Output* output):
    cdef Array array
    array.shape, array.ndim, array.dtype = output.shape, output.ndim, output.dtype
    return sink_like(&array, <object>output.device)


cdef list sinks_for(TapePassage passage, Plan plan):
    cdef Route* routes = plan.routes + plan.steps[passage.step].routes
    return [
        sink_for(&(<Node>plan.steps[routes[edge].step].node).outputs[routes[edge].output_nr])
        for edge in passage.course.edges
    ]


cdef int release(TapePassage passage) except -1:
    cdef CallTape tape = passage.tape
    cdef Course course = passage.course
    cdef PyObject* value
    cdef Saved* slot
    cdef size_t i
    if tape.is_unfolded:  # By another thread, while the program ran.
        for i in range(course.runs.size()):
            if course.runs[i]:
                (<Node>(<list>tape.nodes)[i]).release_variables()
        return 0
    if tape.released.empty():
        tape.released = course.runs
    else:
        for i in range(course.runs.size()):
            tape.released[i] |= course.runs[i]
    for i in reversed(range(course.slots.size())):
        slot = &tape.saved[course.slots[i]]
        value = slot.value
        if value != NULL:
            slot.value, slot.kind = <PyObject*>NULL, RELEASED
            Py_CLEAR(value)
    if course.slots.size() == <size_t>tape.saved_count and leads_only_to_leaves(tape):
        set_idle(tape)
    return 0


cdef bint leads_only_to_leaves(CallTape tape) noexcept:
    cdef int i
    for i in range(tape.edge_count):
        if tape.edges[i].node != NULL and type(<object>tape.edges[i].node) is not AccumulateGrad:
            return False
    return True


cdef inline Spot* spot_of(TapePassage passage, int slot) noexcept:
    cdef Row* call = &passage.tape.rows.items[passage.structure.owners[slot].call]
    return &(<Recipe>call.recipe).spots[slot - call.slots_at]


cdef Tensor saved_with_history(TapePassage passage, int index):
    """What a node would unpack from a slot, for a gradient that is to be differentiated."""
    cdef CallTape tape = passage.tape
    cdef Saved* slot = &tape.saved[index]
    cdef Row* call = &tape.rows.items[passage.structure.owners[index].call]
    cdef int history = spot_of(passage, index).history
    if slot.kind == SAVED_INPUT:
        return <Tensor>slot.value
    cdef Tensor tensor = header_for_spot(
        <Recipe>call.recipe, index - call.slots_at, slot.value,
        (<Storage>slot.value).data + slot.output_nr,
    )
    if history != NOWHERE:
        history = call.first + history if history >= 0 else (
            tape.words.items[call.words_at + 1 + ~history]
        )
        if history >= 0:
            attach(tensor, tape.gate(history, True), 0)
        else:
            attach(tensor, <Node>tape.edges[~history].node, tape.edges[~history].output_nr)
    return tensor


cdef object run_recipe(TapePassage passage, Task task):
    """As `run_nodes`. Or, with nothing done, the reason why the nodes have to run."""
    cdef Signature signature
    cdef Few[Number] numbers
    cdef Recipe recipe
    cdef Tensor tensor
    cdef PyObject* given
    cdef list held = []
    cdef int i
    cdef bint makes_graph = not task.unrecorded
    if makes_graph and (passage.has_packed or task.state.modes & PACKS_SAVED):
        return "it makes a graph in a checkpoint, or under hooks for saved tensors"
    signature.hash = 0
    add_word(&signature, <uint64_t>switches.epoch << 32 | task.state.modes)
    for i in range(passage.given.count):
        given = passage.given.items[i]
        if given == NULL:
            add_word(&signature, 0)
            continue
        if (<Tensor>given).array.numel * itemsize((<Tensor>given).array.dtype) > LEAST_QUEUED:
            return LARGE
        if makes_graph:
            refresh(<Tensor>given)
        elif flags_of(<Tensor>given):
            return "a gradient is batched, has a tangent or has history"
        if not add_placed(&signature, given, may_use_up(given, task)):
            return <str>signature.cause
    if passage.tape.is_unfolded:
        return "its nodes were looked at"
    if (task.has_applied or makes_graph) and not bind_slots(passage):
        return CHANGED
    if makes_graph:
        allocated(numbers.reserve(passage.tape.saved_count))
        for i in passage.course.slots:
            if passage.tape.saved[i].kind == SAVED_VALUE:
                memcpy(&numbers.items[i].value, &passage.tape.saved[i].version, sizeof(double))
                numbers.items[i].is_integer = passage.tape.saved[i].output_nr
                continue
            held.append(tensor := saved_with_history(passage, i))
            if not add_placed(&signature, <PyObject*>tensor, False):
                return <str>signature.cause
            if tensor.node is None and spot_of(passage, i).history != NOWHERE and not tensor.flags:
                return "a saved tensor has lost its history"
    key = PyBytes_FromStringAndSize(<char*>signature.words.items, 8 * signature.words.count)
    recipe = passage.course.recipes.get(key)
    cdef bint is_new = recipe is None
    if is_new:
        if not passage.book.affords(passage.course.node_count * PLAIN_PRICE):
            return "too few calls repeat for recording to pay"
        recipe = record(passage, task, held)
        if recipe.cause is not BUSY:
            passage.book.charge(recipe.nbytes() + len(key))
            passage.course.recipes[key] = recipe
    if recipe.cause is not None:
        return recipe.cause
    if passage.has_packed and not unpack_slots(passage, recipe, held):
        return CHANGED
    if (is_new or passage.has_packed) and (passage.tape.is_unfolded or not bind_slots(passage)):
        return CHANGED
    if deferral.is_waiting and uses_queued(passage, &signature, held):
        return LARGE
    if recipe.program.reenters:  # Another thread's call could release them.
        hold_slots(passage, held)
    cdef vector[void*] storages
    if recipe.device is not None:
        storages.resize(passage.tape.saved_count)
        for i in passage.course.slots:
            storages[i] = storage_in(&passage.tape.saved[i])
    return perform(
        passage.book, recipe, &signature.tensors, &passage.bases, numbers.items, task.state, False,
        storages.data(),
    )


cdef bint uses_queued(TapePassage passage, Signature* signature, list held) except -1:
    cdef list storages = [each for each in held if type(each) is Storage]
    cdef Py_ssize_t i
    hold_slots(passage, storages)
    storages += [
        (<Tensor>signature.tensors.items[i]).storage for i in range(signature.tensors.count)
    ]
    return any([is_queued(<PyObject*>each) for each in storages])


cdef bint add_placed(Signature* signature, PyObject* tensor, bint is_spare) except -1:
    add_word(signature, (<Tensor>tensor).storage.nbytes << 2 | is_spare << 1 | 1)
    add_word(signature, (<Tensor>tensor).array.data - (<Tensor>tensor).storage.data)
    return add_tensor(signature, tensor)


cdef inline bint may_use_up(PyObject* gradient, Task task) noexcept:
    return task.unrecorded and is_exclusive(gradient)


cdef int hold_slots(TapePassage passage, list held) except -1:
    cdef int i
    for i in passage.course.slots:
        if storage_in(&passage.tape.saved[i]) != NULL:
            held.append(<object>storage_in(&passage.tape.saved[i]))
    return 0


cdef inline PyObject* storage_in(Saved* slot) noexcept:
    if slot.kind == SAVED_INPUT:
        return <PyObject*>(<Tensor>slot.value).storage
    return slot.value if slot.kind == SAVED_OUTPUT else NULL


cdef bint unpack_slots(TapePassage passage, Recipe recipe, list held) except -1:
    """Have checkpoints compute again what the program reads, the latest first."""
    cdef Saved* slot
    cdef Tensor tensor
    cdef int i, index
    for i in reversed(range(<int>passage.course.slots.size())):
        index = passage.course.slots[i]
        slot = &passage.tape.saved[index]
        if slot.kind == SAVED_PACKED and slot.value != NULL and recipe.uses_loose[index]:
            packed = <object>slot.value
            tensor = <Tensor?>unpack(packed)
            if not fits(tensor, slot.version, passage.structure.forms[index]):
                return False
            held.append(tensor.storage)
            passage.bases.items[FIRST_GIVEN_BASE + index] = tensor.array.data
    return True


@cython.final
@cython.no_gc
cdef class Trial:
    """The nodes of a passage on stand-ins, as a function that can be rehearsed."""

    cdef TapePassage passage
    cdef Task task
    cdef list nodes, sinks
    cdef vector[PyObject*] given

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.given.size()):
            Py_CLEAR(self.given[i])

    def __call__(self):
        cdef unsigned modes = self.task.state.modes
        try:
            return run_nodes(
                self.task, self.passage.structure, self.passage.reach, self.passage.course,
                self.nodes, self.sinks, self.given.data(), True,
            )
        finally:
            self.task.state.modes = modes


cdef Recipe record(TapePassage passage, Task task, list saved):
    """`saved` has the slots' tensors if the call makes a graph. Otherwise they are loose."""
    cdef Rehearsal rehearsal = Rehearsal.__new__(Rehearsal)
    cdef Unfolder unfolder = Unfolder.__new__(Unfolder)
    cdef Trial trial = Trial.__new__(Trial)
    cdef CallTape tape = passage.tape
    cdef vector[Edge] edges = vector[Edge](tape.edge_count)
    cdef PyObject* given
    cdef Spot* spot
    cdef int i, row
    cdef list inputs = [], sinks = [None] * tape.edge_count
    rehearsal.loose_count = tape.saved_count
    trial.passage, trial.task = passage, task
    trial.given.resize(passage.given.count)
    for i in range(passage.given.count):
        given = passage.given.items[i]
        if given != NULL:
            store(&trial.given[i], rehearsal.add_input(<Tensor>given, may_use_up(given, task)))
    unfolder.stand_ins, tensors = [None] * tape.saved_count, iter(saved)
    for i in passage.course.slots:
        spot = spot_of(passage, i)
        if spot.kind == NUMBER_SPOT:
            unfolder.stand_ins[i] = number_for(i)
        elif task.unrecorded:
            unfolder.stand_ins[i] = rehearsal.add_loose(
                &spot.layout.array, <Device>spot.layout.device, i
            )
        else:
            inputs.append((i, len(rehearsal.inputs)))
            unfolder.stand_ins[i] = rehearsal.add_input(<Tensor>next(tensors), False)
    for i in range(tape.edge_count):
        if tape.edges[i].node != NULL:
            sinks[i] = sink_for(&(<Node>tape.edges[i].node).outputs[tape.edges[i].output_nr])
            edges[i] = Edge(<PyObject*>sinks[i], 0)
    unfolder.tape, unfolder.edges = tape, edges.data()
    unfolder.run()
    for i, index in inputs:  # A saved output comes back with the history of its own node.
        spot = spot_of(passage, i)
        if spot.is_output:
            row = passage.structure.owners[i].call + spot.history
            history = <size_t>unfolder.rows[row].node, unfolder.rows[row].output_nr
            rehearsal.histories[history] = index
    trial.nodes, trial.sinks = unfolder.nodes, [sinks[i] for i in passage.course.edges]
    result = rehearsal.run(trial, (), {})
    if task.unrecorded and any([
        isinstance(each, Tensor) and (<Tensor>each).storage.placed for each in unfolder.stand_ins
    ]):
        return refusal("it depends on where a saved tensor lies")
    return transcribe(rehearsal, result)


plans.enter_tape = enter
engine.nodes_behind = nodes_behind
