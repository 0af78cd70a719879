"""Turning a tape into the nodes that eager code would have made."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_XINCREF
from libc.string cimport memcpy

from cygrad._compile cimport tapes
from cygrad._compile.recipes cimport (
    CONSTANT_CONTENT, INPUT_SPOT, LIST_CONTENT, NODE_CONTENT, NOWHERE, NUMBER_SPOT, Field, Layout,
    Link, Mould, Spot,
)
from cygrad._compile.tapes cimport Row, header_for_spot
from cygrad._core.autograd.history cimport attach
from cygrad._core.autograd.node cimport (
    NOT_SAVED, RELEASED, SAVED_INPUT, SAVED_OUTPUT, SAVED_PACKED, Node, Saved, clear_saved,
    describe_output, leave_output, reserve, set_edge, store,
)
from cygrad._core.autograd.recomputed cimport Slot
from cygrad._core.autograd.saved cimport NO_HISTORY, SavedVariable
from cygrad._core.autograd.tape cimport Gate
from cygrad._core.dispatch cimport modes as switches
from cygrad._core.tensor.size cimport make_size
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.autograd.recomputed import unpack


@cython.final
@cython.no_gc
cdef class Unfolder:
    cdef int run(self) except -1:
        cdef Row* call
        cdef int i
        self.nodes = [None] * self.tape.node_count
        self.rows.resize(self.tape.rows.count)
        self.first = self.first_node = 0
        while self.first < self.tape.rows.count:
            call = &self.tape.rows.items[self.first]
            self.recipe = <Recipe>call.recipe
            if call.uses:
                make_call(self)
            self.first += self.recipe.values.size()
            self.first_node += self.recipe.moulds.size()
        for i in range(<int>self.tape.released.size()):
            if self.tape.released[i] and self.nodes[i] is not None:
                (<Node>self.nodes[i]).release_variables()
        return 0


cdef inline Node node_at(Unfolder unfolder, int index):
    return <Node>unfolder.nodes[unfolder.first_node + index]


cdef inline int source_of(Unfolder unfolder, int linked) noexcept:
    return unfolder.tape.words.items[unfolder.tape.rows.items[unfolder.first].words_at + 1 + linked]


cdef Edge edge_for(Unfolder unfolder, Link link) noexcept:
    if link.node >= 0:
        return Edge(<PyObject*>unfolder.nodes[unfolder.first_node + link.node], link.nr)
    cdef int source = NOWHERE if link.node == NOWHERE else source_of(unfolder, ~link.node)
    if source == NOWHERE:
        return Edge(NULL, 0)
    return unfolder.rows[source] if source >= 0 else unfolder.edges[~source]


cdef int make_call(Unfolder unfolder) except -1:
    cdef Recipe recipe = unfolder.recipe
    cdef Mould* mould
    cdef Layout* output
    cdef Node node
    cdef Edge edge
    cdef int i, j
    for i in range(<int>recipe.moulds.size()):
        mould = &recipe.moulds[i]
        unfolder.nodes[unfolder.first_node + i] = node = (<Node>mould.twin).blank_twin()
        node.sequence_nr = unfolder.tape.sequence_nr + unfolder.first_node + i
        reserve(node, mould.edge_count, mould.output_count)
        for j in range(mould.output_count):
            output = &recipe.outputs[mould.outputs_at + j]
            if output.device != NULL:
                describe_output(node, j, &output.array, <object>output.device)
        for j in range(mould.edge_count):
            edge = edge_for(unfolder, recipe.links[mould.edges_at + j])
            if edge.node != NULL:
                set_edge(node, j, <Node>edge.node, edge.output_nr)
    for i in range(<int>recipe.values.size()):
        unfolder.rows[unfolder.first + i] = edge_for(unfolder, recipe.values[i].link)
    for i in range(<int>recipe.moulds.size()):
        node = node_at(unfolder, i)
        for j in range(node.saved_count):
            fill_field(unfolder, &node.saved[j], &recipe.fields[recipe.moulds[i].fields_at + j])
    return 0


cdef object number_in(CallTape tape, int slot):
    cdef double value = 0
    memcpy(&value, &tape.saved[slot].version, sizeof(double))
    if tape.saved[slot].output_nr:
        return <long>value
    return value


cdef inline int slot_of(Unfolder unfolder, int spot) noexcept:
    return unfolder.tape.rows.items[unfolder.first].slots_at + spot


cdef int row_of_history(Unfolder unfolder, Spot* spot) noexcept:
    """Negative if it is none of the tape's."""
    if spot.history >= 0:
        return unfolder.first + spot.history
    return -1 if spot.history == NOWHERE else source_of(unfolder, ~spot.history)


cdef Edge history_of(Unfolder unfolder, Spot* spot) noexcept:
    if spot.history >= 0:
        return unfolder.rows[unfolder.first + spot.history]
    return edge_for(unfolder, Link(spot.history, 0))


cdef Tensor saved_tensor(Unfolder unfolder, int index):
    """What a node holds for a spot that is not packed."""
    cdef Spot* spot = &unfolder.recipe.spots[index]
    cdef Saved* slot = &unfolder.tape.saved[slot_of(unfolder, index)]
    cdef Edge history = history_of(unfolder, spot)
    cdef int row = row_of_history(unfolder, spot)
    cdef Tensor tensor
    if unfolder.stand_ins is not None:
        return <Tensor>unfolder.stand_ins[slot_of(unfolder, index)]
    if slot.kind == SAVED_INPUT:
        return <Tensor>slot.value
    if spot.kind == INPUT_SPOT and row >= 0 and unfolder.tape.rows.items[row].tensor != NULL:
        return <Tensor>unfolder.tape.rows.items[row].tensor
    tensor = <Tensor>header_for_spot(
        unfolder.recipe, index, slot.value, (<Storage>slot.value).data + slot.output_nr
    )
    if history.node != NULL and not spot.is_output:
        attach(tensor, <Node>history.node, history.output_nr)
    return tensor


cdef inline bint is_missing(Unfolder unfolder, int slot) except -1:
    if unfolder.stand_ins is not None:
        return unfolder.stand_ins[slot] is None
    return unfolder.tape.saved[slot].value == NULL


cdef SavedVariable saved_variable(Unfolder unfolder, int index):
    cdef SavedVariable variable = SavedVariable.__new__(SavedVariable)
    cdef Spot* spot = &unfolder.recipe.spots[index]
    cdef Saved* slot = &unfolder.tape.saved[slot_of(unfolder, index)]
    cdef Edge history = history_of(unfolder, spot)
    cdef Tensor tensor
    if is_missing(unfolder, slot_of(unfolder, index)):
        return variable
    variable.is_output, variable.output_nr = spot.is_output, history.output_nr
    variable.version = slot.version
    if slot.kind != SAVED_PACKED or unfolder.stand_ins is not None:
        variable.data = tensor = saved_tensor(unfolder, index)
        variable.serial = tensor.storage.serial
        if unfolder.stand_ins is not None:
            variable.version = tensor.storage.version
        if not spot.is_output and tensor.node is None:
            variable.output_nr = NO_HISTORY
        return variable
    variable.data, variable.unpack_hook = <object>slot.value, unpack
    variable.shape = make_size(spot.layout.array.shape, spot.layout.array.ndim)
    if type(variable.data) is Slot:
        variable.serial = (<Slot>variable.data).serial
    else:
        variable.serial = (<Tensor>variable.data).storage.serial
    if history.node != NULL and not spot.is_output:
        variable.source = <Node>history.node
    return variable


cdef int fill_field(Unfolder unfolder, Saved* into, Field* field) except -1:
    cdef Recipe recipe = unfolder.recipe
    cdef Spot* spot
    cdef Field* items
    cdef Tensor tensor
    cdef int i, slot
    into.kind = field.kind
    if field.kind == NOT_SAVED:
        return 0
    if field.content == CONSTANT_CONTENT:
        value = recipe.kept[field.index]
    elif field.content == NODE_CONTENT:
        value = node_at(unfolder, field.index)
    elif field.content == LIST_CONTENT:
        items = recipe.fields.data() + field.index
        value = tuple([
            SavedVariable.__new__(SavedVariable) if items[i].content == CONSTANT_CONTENT
            else saved_variable(unfolder, items[i].index)
            for i in range(field.count)
        ])
    else:
        spot, slot = &recipe.spots[field.index], slot_of(unfolder, field.index)
        if spot.kind == NUMBER_SPOT:
            value = (
                number_in(unfolder.tape, slot) if unfolder.stand_ins is None
                else unfolder.stand_ins[slot]
            )
        elif is_missing(unfolder, slot):
            into.kind = RELEASED
            return 0
        elif unfolder.tape.saved[slot].kind == SAVED_PACKED and unfolder.stand_ins is None:
            value = saved_variable(unfolder, field.index)
        else:
            value = tensor = saved_tensor(unfolder, field.index)
            into.kind = SAVED_OUTPUT if spot.is_output else SAVED_INPUT
            into.version = (
                unfolder.tape.saved[slot].version if unfolder.stand_ins is None
                else tensor.storage.version
            )
            into.output_nr = (
                history_of(unfolder, spot).output_nr if spot.is_output
                else NO_HISTORY if tensor.node is None else tensor.node_output
            )
    into.value = <PyObject*>value
    Py_XINCREF(into.value)
    return 0


cdef list unfold(CallTape tape):
    """Make the nodes, and move all that leads to the tape over to them."""
    cdef Unfolder unfolder = Unfolder.__new__(Unfolder)
    cdef Edge edge
    cdef Gate gate
    cdef PyObject* target
    cdef int i
    unfolder.tape, unfolder.edges = tape, tape.edges
    anomaly_modes, switches.anomaly_modes = switches.anomaly_modes, 0  # This is not their origin.
    try:
        unfolder.run()
    finally:
        switches.anomaly_modes = anomaly_modes
    tape.is_unfolded = True
    for i in range(tape.rows.count):
        edge = unfolder.rows[i]
        if tape.rows.items[i].tensor != NULL:
            attach(<Tensor>tape.rows.items[i].tensor, <Node>edge.node, edge.output_nr)
            tape.rows.items[i].tensor = NULL
        if not tape.gates.empty() and tape.gates[i] != NULL:
            gate = <Gate>tape.gates[i]
            set_edge(gate, 0, <Node>edge.node, edge.output_nr)
            gate.tape = None
    clear_saved(tape)
    for i in range(tape.edge_count):
        target = tape.edges[i].node
        if target != NULL:
            leave_output(<Node>target, tape.edges[i].output_nr)
            store(&tape.edges[i].node, None)
    return unfolder.nodes


tapes.make_nodes = unfold
