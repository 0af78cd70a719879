"""Writing down a rehearsal as a recipe: the tensors, nodes and changes that it has left behind."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport UINT64_MAX

from cygrad._backends.interface cimport Array
from cygrad._compile.program cimport FIRST_GIVEN_BASE
from cygrad._compile.recipes cimport (
    CONSTANT_CONTENT, INPUT_SPOT, LIST_CONTENT, MEMORY_SPOT, NODE_CONTENT, NOWHERE, NUMBER_SPOT,
    SPOT_CONTENT, Block, Change, Field, Header, Layout, Link, Mould, Spot, Value, refusal,
)
from cygrad._compile.rehearsal cimport (
    FRESH, INPUT, LOOSE, UNCHANGED, Memory, StandIn, index_of_number,
)
from cygrad._compile.signatures cimport is_constant, name_form
from cygrad._core.autograd.accumulate cimport AccumulateGrad
from cygrad._core.autograd.node cimport (
    NOT_SAVED, RELEASED, SAVED_LIST, SAVED_OUTPUT, SAVED_PACKED, SAVED_VALUE, Node, Output, Saved,
    borrowed,
)
from cygrad._core.autograd.saved cimport SavedVariable
from cygrad._core.dispatch.modes cimport INFERENCE
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor, is_tensor

from cygrad._compile.rehearsal import Refusal

cdef enum:
    # Until the new storages have been counted, a new tensor's number is its place plus this.
    HEADERS = 1 << 28


class NeedsPlaces(Exception):
    """What the call does depends on more than its plain signature says."""


@cython.final
@cython.no_gc
cdef class Transcript:
    cdef Rehearsal rehearsal
    cdef Recipe recipe
    cdef dict inputs, objects, holders  # By the address of a tensor, and by block.
    cdef dict linked, rows
    cdef dict viewers  # By the address of a base that is no input, an input that views it.
    cdef dict numbers  # Of the new nodes, by address.
    cdef list nodes
    cdef list histories  # (object, node, output) for each tensor that gets a history.
    cdef int packed_count


cdef Recipe transcribe(Rehearsal rehearsal, object result):
    """A recipe, or one that only says why there is none."""
    cdef Transcript transcript = Transcript.__new__(Transcript)
    cdef Recipe recipe = Recipe.__new__(Recipe)
    if rehearsal.cause is not None:
        return refusal(rehearsal.cause)
    transcript.rehearsal, transcript.recipe = rehearsal, recipe
    transcript.objects, transcript.holders, transcript.linked, transcript.rows = {}, {}, {}, {}
    transcript.inputs, transcript.numbers, transcript.nodes, transcript.histories = {}, {}, [], []
    transcript.viewers = viewers_of_bases(rehearsal)
    recipe.input_count, recipe.loose_count = len(rehearsal.inputs), rehearsal.loose_count
    recipe.kept, recipe.device = rehearsal.kept, rehearsal.device
    try:
        note_inputs(transcript)
        note_result(transcript, result)
        note_nodes(transcript)
        finish(transcript)
    except Refusal as error:
        return refusal(error.args[0])
    except NeedsPlaces:
        recipe = refusal("a formula changes a tensor that it was given")
        recipe.needs_places = True
    return recipe


cdef int need_places(Transcript transcript) except -1:
    if not transcript.rehearsal.shares:
        raise NeedsPlaces
    return 0


cdef bint is_as_before(StandIn stand_in) except -1:
    """Whether its history is. Any change that a recipe cannot make is refused."""
    cdef Tensor tensor = stand_in.tensor
    if (
        tensor.form != UNCHANGED or tensor.storage is not stand_in.storage
        or tensor.base is not stand_in.base or tensor.gradient is not None
        or tensor._hooks is not None or tensor.flags & ~REQUIRES_GRAD
        or tensor.node is None and (stand_in.node is not None or tensor.flags != stand_in.flags)
    ):
        raise Refusal("it changes a tensor's shape, memory or flags in place")
    return tensor.node is stand_in.node


cdef int note_inputs(Transcript transcript) except -1:
    cdef Rehearsal rehearsal = transcript.rehearsal
    cdef Recipe recipe = transcript.recipe
    cdef StandIn stand_in
    cdef Tensor tensor
    cdef Memory* memory
    cdef Change change
    cdef int index
    for stand_in in rehearsal.bases:
        if not is_as_before(stand_in):
            raise NeedsPlaces
    for index, stand_in in enumerate(rehearsal.inputs):
        tensor = stand_in.tensor
        if tensor is None or transcript.inputs.setdefault(id(tensor), index) != index:
            continue
        memory = &rehearsal.memories[rehearsal.block_of(tensor.storage)]
        change = Change(
            index, tensor.storage.version - stand_in.version if memory.index == index else 0,
            tensor.base_version != stand_in.base_version,
            tensor.storage.version - tensor.base_version,
        )
        if not is_as_before(stand_in):
            transcript.histories.append((index, tensor.node, tensor.node_output))
        if change.writes or change.refreshed or tensor.node is not stand_in.node:
            recipe.changes.push_back(change)
            need_places(transcript)
        if memory.is_written or tensor.storage.placed and rehearsal.is_forward:
            need_places(transcript)
        recipe.writes |= memory.is_written
    for tensor in rehearsal.announced:
        memory = &rehearsal.memories[known_block(transcript, tensor.storage)]
        if memory.origin == INPUT:
            recipe.announced.push_back(memory.index)
    return 0


cdef int known_block(Transcript transcript, Storage storage) except -1:
    cdef int block = transcript.rehearsal.block_of(storage)
    if block < 0:
        raise Refusal("it uses a tensor that is not among its arguments")
    return block


cdef int holder_of(Transcript transcript, Tensor tensor, long long* offset) except -1:
    """The input or the new storage that a tensor lies in."""
    cdef Storage storage = tensor.storage
    cdef Recipe recipe = transcript.recipe
    cdef int block = known_block(transcript, storage)
    cdef Memory* memory = &transcript.rehearsal.memories[block]
    offset[0] = tensor.array.data - memory.address
    if tensor.flags & ~REQUIRES_GRAD or tensor._hooks is not None or tensor.gradient is not None:
        raise Refusal("a result is not a plain tensor")
    if memory.origin == INPUT:
        return memory.index
    if memory.origin == LOOSE:
        raise Refusal("a gradient is a saved tensor itself")
    if block not in transcript.holders:
        if storage.nbytes and not memory.is_written:
            raise Refusal("a result is not written by a launch")
        if storage.readonly or storage.inference != (
            transcript.rehearsal.thread.modes & INFERENCE != 0
        ):
            raise Refusal("a result is not a plain tensor")
        transcript.holders[block] = recipe.input_count + recipe.blocks.size()
        recipe.blocks.push_back(Block(storage.nbytes, storage.version, <PyObject*>storage.device))
    return transcript.holders[block]


cdef Layout layout_of(Recipe recipe, const Array* array, object device) except *:
    cdef Layout layout
    layout.array, layout.device, layout.dims_at = array[0], <PyObject*>device, recipe.dims.size()
    layout.form = name_form(array, device)
    recipe.dims.insert(recipe.dims.end(), array.shape, array.shape + array.ndim)
    recipe.dims.insert(recipe.dims.end(), array.strides, array.strides + array.ndim)
    return layout


cdef int object_for(Transcript transcript, Tensor tensor) except -1:
    cdef Recipe recipe = transcript.recipe
    cdef Header header
    cdef long long offset
    if id(tensor) in transcript.inputs:
        return transcript.inputs[id(tensor)]
    if id(tensor) in transcript.objects:
        return transcript.objects[id(tensor)]
    if type(tensor) is not Tensor or tensor.node is None and tensor.flags:
        raise Refusal("a result is not a plain tensor")
    header.holder = holder_of(transcript, tensor, &offset)
    header.offset, header.base, header.origin = offset, NOWHERE, tensor.origin
    header.layout = layout_of(recipe, &tensor.array, tensor.storage.device)
    header.lag = tensor.storage.version - tensor.base_version
    if tensor.base is not None:
        header.base = base_for(transcript, tensor.base)
    transcript.objects[id(tensor)] = number = HEADERS + recipe.headers.size()
    recipe.headers.push_back(header)
    if tensor.node is not None:
        transcript.histories.append((number, tensor.node, tensor.node_output))
    return number


cdef int base_for(Transcript transcript, Tensor base) except? -1:
    if id(base) in transcript.viewers:
        return ~transcript.viewers[id(base)]
    return object_for(transcript, base)


cdef dict viewers_of_bases(Rehearsal rehearsal):
    cdef set unlisted = {id((<StandIn>each).tensor) for each in rehearsal.bases}
    return {
        id((<StandIn>each).base): index for index, each in enumerate(rehearsal.inputs)
        if id((<StandIn>each).base) in unlisted
    }


cdef int note_result(Transcript transcript, object result) except -1:
    cdef Recipe recipe = transcript.recipe
    recipe.result = NOWHERE
    if result is None:
        return 0
    if not isinstance(result, (tuple, list)):
        recipe.result = result_object(transcript, result)
        return 0
    recipe.container = type(result)
    for each in result:
        recipe.results.push_back(NOWHERE if each is None else result_object(transcript, each))
    return 0


cdef int result_object(Transcript transcript, object result) except -1:
    if not isinstance(result, Tensor):
        raise Refusal("its result is not a tensor")
    if id(result) not in transcript.objects and id(result) in transcript.viewers:
        raise NeedsPlaces
    return object_for(transcript, result)


cdef bint is_new(Transcript transcript, Node node) noexcept:
    return transcript.rehearsal.first_sequence_nr < node.sequence_nr != UINT64_MAX


cdef list saved_nodes(Node node):
    """What a node's slots lead to: the writer of a slice, and the history of saved tensors."""
    cdef list found = []
    cdef int i
    for i in range(node.saved_count):
        value = borrowed(node.saved[i].value)
        for each in value if node.saved[i].kind == SAVED_LIST else (value,):
            if type(each) is SavedVariable:
                found.append((<SavedVariable>each).source)
                each = (<SavedVariable>each).data
            found.append((<Tensor>each).node if isinstance(each, Tensor) else each)
    return [each for each in found if isinstance(each, Node)]


def sequence_nr_of(Node node not None):
    return node.sequence_nr


cdef int note_nodes(Transcript transcript) except -1:
    cdef Recipe recipe = transcript.recipe
    cdef list waiting = [each[1] for each in transcript.histories]
    cdef dict owners = {}
    cdef Node node
    cdef Link link
    cdef int i
    while waiting:
        node = waiting.pop()
        if node is not None and is_new(transcript, node) and id(node) not in transcript.numbers:
            transcript.numbers[id(node)] = None
            transcript.nodes.append(node)
            waiting += [borrowed(node.edges[i].node) for i in range(node.edge_count)]
            waiting += saved_nodes(node)
    transcript.nodes.sort(key=sequence_nr_of)
    for i, node in enumerate(transcript.nodes):
        transcript.numbers[id(node)] = i
        if node.saved_count == 1 and isinstance(borrowed(node.saved[0].value), Node):
            owners[<size_t>node.saved[0].value] = i
    for number, node, nr in transcript.histories:
        link = link_to(transcript, node, nr)
        if link.node < 0 or (link.node, nr) in transcript.rows:
            raise Refusal("two tensors have one place in the graph")
        transcript.rows[link.node, nr] = recipe.values.size()
        recipe.values.push_back(Value(link, number))
    recipe.packs = bool(transcript.rehearsal.packed)
    recipe.spots.resize(len(transcript.rehearsal.packed))
    for i, node in enumerate(transcript.nodes):
        note_mould(transcript, node, owners.get(id(node), i))
    if transcript.packed_count != len(transcript.rehearsal.packed):
        raise Refusal("it saves tensors in a checkpoint for a node that it drops")
    return 0


cdef Link link_to(Transcript transcript, Node node, int nr) except *:
    if node is None:
        return Link(NOWHERE, 0)
    if id(node) in transcript.numbers:
        return Link(transcript.numbers[id(node)], nr)
    if type(node) is AccumulateGrad:
        index = transcript.inputs.get(id((<AccumulateGrad>node).variable))
    else:
        index = transcript.rehearsal.histories.get((id(node), nr))
    if index is None:
        if transcript.rehearsal.bases:
            raise NeedsPlaces
        raise Refusal("its history leads to a tensor that is not among its arguments")
    if index not in transcript.linked:
        transcript.linked[index] = transcript.recipe.linked.size()
        transcript.recipe.linked.push_back(index)
    return Link(~transcript.linked[index], 0)


cdef int note_mould(Transcript transcript, Node node, int owner) except -1:
    cdef Recipe recipe = transcript.recipe
    cdef Node twin = node.blank_twin()
    cdef Output* output
    cdef Layout layout
    cdef Field field
    cdef int i, fields_at = recipe.fields.size()
    if twin is None or node._hooks is not None or node.batches is not None or node.has_cuts:
        raise Refusal("it uses a custom function")
    recipe.kept.append(twin)
    recipe.moulds.push_back(Mould(
        <PyObject*>twin, node.edge_count, recipe.links.size(), recipe.outputs.size(),
        node.output_count, fields_at,
    ))
    for i in range(node.edge_count):
        recipe.links.push_back(
            link_to(transcript, borrowed(node.edges[i].node), node.edges[i].output_nr)
        )
    for i in range(node.output_count):
        output = &node.outputs[i]
        layout.device, layout.dims_at, layout.form = output.device, recipe.dims.size(), 0
        layout.array.ndim, layout.array.dtype = output.ndim, output.dtype
        recipe.dims.insert(recipe.dims.end(), output.shape, output.shape + output.ndim)
        recipe.outputs.push_back(layout)
    recipe.fields.resize(fields_at + node.saved_count)
    for i in range(node.saved_count):
        field = field_for(transcript, node, &node.saved[i], owner)
        recipe.fields[fields_at + i] = field
    return 0


cdef Field field_for(Transcript transcript, Node node, Saved* slot, int owner) except *:
    cdef Recipe recipe = transcript.recipe
    cdef Field field = Field(slot.kind, SPOT_CONTENT, 0, 0)
    cdef Spot spot
    value = borrowed(slot.value)
    if slot.kind == NOT_SAVED:
        pass
    elif slot.kind == RELEASED:
        raise Refusal("it runs a backward pass")
    elif slot.kind == SAVED_LIST:
        field.content, field.index, field.count = LIST_CONTENT, recipe.fields.size(), len(value)
        for each in value:
            recipe.fields.push_back(
                Field(SAVED_VALUE, CONSTANT_CONTENT, 0, 0) if (<SavedVariable>each).data is None
                else Field(
                    SAVED_LIST, SPOT_CONTENT, variable_spot(transcript, node, each, owner), 0
                )
            )
    elif slot.kind == SAVED_PACKED:
        field.index = variable_spot(transcript, node, value, owner)
    elif slot.kind != SAVED_VALUE and is_tensor(slot.value):
        spot = tensor_spot(
            transcript, value, slot.version, node if slot.kind == SAVED_OUTPUT else None,
            slot.output_nr,
        )
        field.index = add_spot(recipe, spot, owner)
    elif isinstance(value, Node) and id(value) in transcript.numbers:
        field.content, field.index = NODE_CONTENT, transcript.numbers[id(value)]
    elif type(value) is float and 0 <= index_of_number(value) < recipe.loose_count:
        spot.kind, spot.holder, spot.history = NUMBER_SPOT, index_of_number(value), NOWHERE
        spot.layout.dims_at = spot.layout.array.ndim = 0
        field.index = add_spot(recipe, spot, owner)
    elif is_constant(value):
        field.content, field.index = CONSTANT_CONTENT, len(recipe.kept)
        recipe.kept.append(value)
    else:
        raise Refusal(f"its node keeps a {type(value).__name__}")
    return field


cdef int add_spot(Recipe recipe, Spot spot, int owner) except -1:
    spot.node = owner
    recipe.spots.push_back(spot)
    return recipe.spots.size() - 1


cdef int variable_spot(
    Transcript transcript, Node node, SavedVariable variable, int owner
) except -1:
    """Packed tensors take the first spots, in the order in which the hook got them."""
    cdef bint is_packed = type(variable.data) is int
    tensor = transcript.rehearsal.packed[variable.data] if is_packed else variable.data
    cdef Spot spot = tensor_spot(
        transcript, <Tensor?>tensor, variable.version, node if variable.is_output else None,
        variable.output_nr,
    )
    if not is_packed:
        return add_spot(transcript.recipe, spot, owner)
    spot.node = owner
    transcript.recipe.spots[<int>variable.data] = spot
    transcript.packed_count += 1
    return variable.data


cdef Spot tensor_spot(
    Transcript transcript, Tensor tensor, unsigned long long version, Node output_of, int nr
) except *:
    cdef Recipe recipe = transcript.recipe
    cdef Spot spot
    cdef Link link
    cdef long long offset = 0
    if version != tensor.storage.version:
        raise Refusal("it overwrites a tensor that it has saved")
    spot.is_output = output_of is not None
    if id(tensor) in transcript.inputs:
        spot.kind, spot.holder = INPUT_SPOT, transcript.inputs[id(tensor)]
    else:
        spot.kind, spot.holder = MEMORY_SPOT, holder_of(transcript, tensor, &offset)
        if tensor.node is None and tensor.flags:
            raise Refusal("it saves a leaf of its own")
    spot.offset, spot.layout = offset, layout_of(recipe, &tensor.array, tensor.storage.device)
    if spot.is_output:
        link = link_to(transcript, output_of, nr)
    else:
        link = link_to(transcript, tensor.node, tensor.node_output)
        if tensor.node is None and tensor.accumulator != NULL:  # A checkpoint has to know it.
            link = link_to(transcript, <Node>tensor.accumulator, 0)
    spot.history = link.node
    if link.node >= 0:
        spot.history = transcript.rows.setdefault((link.node, link.nr), recipe.values.size())
        if spot.history == <int>recipe.values.size():
            recipe.values.push_back(Value(link, NOWHERE))
    return spot


cdef inline int renumbered(Recipe recipe, int number) noexcept:
    if number < HEADERS:
        return number
    return number - HEADERS + recipe.input_count + recipe.blocks.size()


cdef inline void point_at_dims(Recipe recipe, Layout* layout) noexcept:
    layout.array.shape = recipe.dims.data() + layout.dims_at
    layout.array.strides = layout.array.shape + layout.array.ndim


cdef int finish(Transcript transcript) except -1:
    cdef Rehearsal rehearsal = transcript.rehearsal
    cdef Recipe recipe = transcript.recipe
    cdef Memory* memory
    cdef size_t i
    cdef int first_base = FIRST_GIVEN_BASE + recipe.loose_count
    recipe.uses_loose.resize(recipe.loose_count)
    for i in range(rehearsal.memories.size()):
        memory = &rehearsal.memories[i]
        if memory.origin == INPUT:
            rehearsal.draft.give_base(i, first_base + memory.index)
        elif memory.origin != FRESH:
            recipe.uses_loose[memory.index] = memory.is_read
            if memory.is_written:
                raise Refusal("a formula writes to a saved tensor")
    for block, holder in transcript.holders.items():
        rehearsal.draft.give_base(block, first_base + holder)
    if not rehearsal.draft.write(&recipe.program):
        raise Refusal("a tensor is large")
    recipe.object_count = recipe.input_count + recipe.blocks.size() + recipe.headers.size()
    recipe.result = renumbered(recipe, recipe.result)
    for i in range(recipe.results.size()):
        recipe.results[i] = renumbered(recipe, recipe.results[i])
    for i in range(recipe.values.size()):
        recipe.values[i].tensor = renumbered(recipe, recipe.values[i].tensor)
    for i in range(recipe.headers.size()):
        recipe.headers[i].base = renumbered(recipe, recipe.headers[i].base)
        point_at_dims(recipe, &recipe.headers[i].layout)
    for i in range(recipe.spots.size()):
        point_at_dims(recipe, &recipe.spots[i].layout)
    for i in range(recipe.outputs.size()):
        point_at_dims(recipe, &recipe.outputs[i])
    return 0
