"""Runs an update, given as a list of stages, on each parameter of a group.

A stage is `(operator, target, *operands)`, for a pointwise operator. An operand is a number or a
name: "param", "grad", one of the state's buffers, or the temporaries "update" and "spare". On the
host all stages run on one small tile before the next, so memory is passed over once.

A step has two phases. The first checks and allocates all that the parameters need, and is undone if
it fails. The second writes, and needs no more memory.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cygrad._backends.cpu.backend cimport lend, share_work
from cygrad._backends.interface cimport (
    FLOAT16, FLOAT32, FLOAT64, MAX_INPUTS, Kernel, itemsize, lane_of,
)
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch.binding cimport Function
from cygrad._core.dispatch.modes cimport WATCHES_WRITES, thread_state
from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.layout cimport is_dense, same_strides
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, SUBCLASS, Tensor, has_shape

from cygrad._core.registry import ops
from cygrad._core.tensor.factories import zeros_like
from cygrad.autograd.grad_mode import no_grad
from cygrad.optim._operands import Scratch, real_operands, write

ctypedef void (*Loop)(void* out, const void* const* inputs, int64_t count) noexcept nogil


cdef extern from *:
    """
    #define cygrad_loop_of(kernel, lane, set) ((kernel)->loops[lane][set])
    """
    Loop loop_of "cygrad_loop_of"(Kernel* kernel, int lane, int instruction_set)


cdef enum:
    MAX_STAGES = 8
    TILE_BYTES = 1024
    # Slots are the tensors, then the temporaries, then the numbers.
    MAX_TENSORS = 6
    FIRST_NUMBER = MAX_TENSORS + 2
    MAX_NUMBERS = 24
    # Rows are a little longer than a tile, so that they fall in different sets of the cache.
    ROW_DOUBLES = (TILE_BYTES >> 3) + 8

cdef int active_set = lend().instruction_set


ctypedef struct Stage:
    Kernel* kernel
    Loop loop
    int target
    int inputs[MAX_INPUTS]


ctypedef struct Pass:
    Stage stages[MAX_STAGES]
    int stage_count, tensor_count, number_count
    char* tensors[MAX_TENSORS]
    double* rows  # For each number, a tile that repeats it.
    int64_t nbytes, itemsize


cdef void run_tiles(const void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef const Pass* work = <const Pass*>context
    cdef double temporaries[2][ROW_DOUBLES]
    cdef char* slots[FIRST_NUMBER + MAX_NUMBERS]
    cdef const void* inputs[MAX_INPUTS]
    cdef const Stage* stage
    cdef int64_t tile, count
    cdef int i, k
    slots[MAX_TENSORS] = <char*>temporaries[0]
    slots[MAX_TENSORS + 1] = <char*>temporaries[1]
    for i in range(work.number_count):
        slots[FIRST_NUMBER + i] = <char*>(work.rows + i * ROW_DOUBLES)
    for tile in range(begin, end):
        count = min(<int64_t>TILE_BYTES, work.nbytes - tile * TILE_BYTES)
        count >>= 2 if work.itemsize == 4 else 3
        for i in range(work.tensor_count):
            slots[i] = work.tensors[i] + tile * TILE_BYTES
        for i in range(work.stage_count):
            stage = &work.stages[i]
            for k in range(stage.kernel.input_count):
                inputs[k] = slots[stage.inputs[k]]
            stage.loop(slots[stage.target], inputs, count)


@cython.final
cdef class Update:
    """A list of stages, ready to run on many parameters."""

    cdef list stages
    cdef tuple buffers
    cdef Pass work
    cdef unsigned written  # A bit set of slots.
    cdef int cost
    cdef double numbers[MAX_NUMBERS]
    cdef int row_dtype, row_length  # What the rows hold so far.


cdef int slot_of(Update update, object operand) except -1:
    cdef double number
    cdef int i
    if type(operand) is str:
        if operand == "param":
            return 0
        if operand == "grad":
            return 1
        for i in range(len(update.buffers)):
            if operand is update.buffers[i]:
                return 2 + i
        if operand == "update" or operand == "spare":
            return MAX_TENSORS + (operand == "spare")
        return 2 + update.buffers.index(operand)
    number = operand
    i = update.work.number_count
    if i == MAX_NUMBERS:
        raise ValueError(f"an update takes at most {MAX_NUMBERS} numbers")
    update.numbers[i] = number
    update.work.number_count += 1
    return FIRST_NUMBER + i


cdef Update prepare(list stages, tuple buffers, double* rows):
    cdef Update update = Update.__new__(Update)
    cdef Stage* stage
    cdef Operator op
    cdef tuple given
    cdef int i, k
    if len(stages) > MAX_STAGES or len(buffers) + 2 > MAX_TENSORS:
        raise ValueError("an update has too many stages or buffers")
    update.stages, update.buffers = stages, buffers
    update.work.rows = rows
    update.work.stage_count = len(stages)
    update.work.tensor_count = len(buffers) + 2
    for i in range(update.work.stage_count):
        given, stage = stages[i], &update.work.stages[i]
        op = (<Function?>given[0]).overloads[0]
        if op.kernel is not None or op.specialised or len(given) != op.count + 2:
            raise TypeError(f"{op.name} with {len(given) - 2} operands cannot be a stage")
        stage.kernel = op.variants.forward
        stage.target = slot_of(update, given[1])
        if stage.target >= FIRST_NUMBER or loop_of(stage.kernel, lane_of(FLOAT32), 0) == NULL:
            raise TypeError(f"{op.name} into {given[1]!r} cannot be a stage")
        for k in range(stage.kernel.input_count):
            stage.inputs[k] = slot_of(update, given[2 + stage.kernel.operands[k]])
        update.written |= 1 << stage.target
        update.cost += stage.kernel.cost + stage.kernel.input_count
    return update


cdef void spread_numbers(Update update, int dtype, int length) noexcept:
    cdef double* row
    cdef double number
    cdef int i, k
    if dtype != update.row_dtype:
        update.row_dtype, update.row_length = dtype, 0
        for i in range(update.work.stage_count):
            update.work.stages[i].loop = loop_of(
                update.work.stages[i].kernel, lane_of(dtype), active_set
            )
    if length <= update.row_length:
        return
    for i in range(update.work.number_count):
        row, number = update.work.rows + i * ROW_DOUBLES, update.numbers[i]
        if dtype == FLOAT32:
            for k in range(update.row_length, length):
                (<float*>row)[k] = <float>number
        else:
            for k in range(update.row_length, length):
                row[k] = number
    update.row_length = length


cdef bint lies_like(Tensor tensor, Tensor param) noexcept:
    cdef int i
    if not tensor.array.on_host or tensor.array.dtype != param.array.dtype:
        return False
    if tensor.flags & ~(REQUIRES_GRAD | SUBCLASS):
        return False
    if tensor.storage.readonly or tensor.storage.inference:
        return False
    # Python code has run since the shapes were checked.
    if not has_shape(&tensor.array, param.array.ndim, param.array.shape):
        return False
    if tensor.array.contiguous and param.array.contiguous:
        return True
    for i in range(tensor.array.ndim):
        if tensor.array.strides[i] < 0:
            return False
    return same_strides(&tensor.array, &param.array) and is_dense(&tensor.array)


@cython.final
@cython.no_gc
@cython.freelist(1024)
cdef class Move:
    """One parameter's part of a step."""

    cdef Update update
    cdef int dtype
    cdef list tensors  # The parameter, its gradient and the buffers, if operators do the work.
    # For one pass. The step holds the storages, since other code may give a tensor other data.
    cdef int64_t nbytes
    cdef char* blocks[MAX_TENSORS]
    cdef PyObject* storages[MAX_TENSORS]
    # What `undo` needs.
    cdef object param, state
    cdef dict old_state  # None unless entries may have been added or replaced.
    cdef Tensor counter  # None unless it was raised in place.
    cdef double old_count


cdef bint plan_one_pass(Move move, list tensors, list held) except -1:
    """Give up unless all are separate blocks with one layout."""
    cdef Tensor param = <Tensor>tensors[0]
    cdef int i, k, count = len(tensors), dtype = param.array.dtype
    cdef int64_t nbytes = param.array.numel * itemsize(dtype)
    if (dtype != FLOAT32 and dtype != FLOAT64) or thread_state().modes & WATCHES_WRITES:
        return False
    for i in range(count):
        if not lies_like(<Tensor>tensors[i], param):
            return False
        move.blocks[i] = (<Tensor>tensors[i]).array.data
        for k in range(i):
            if -nbytes < move.blocks[i] - move.blocks[k] < nbytes:
                return False
    for i in range(count):
        held.append((<Tensor>tensors[i]).storage)
        move.storages[i] = <PyObject*>(<Tensor>tensors[i]).storage
    move.nbytes, move.dtype = nbytes, dtype
    return True


cdef int run_in_one_pass(Move move) except -1:
    cdef Update update = move.update
    cdef Pass* work = &update.work
    cdef int i
    work.itemsize, work.nbytes = itemsize(move.dtype), move.nbytes
    for i in range(work.tensor_count):
        work.tensors[i] = move.blocks[i]
        (<Storage>move.storages[i]).version += update.written >> i & 1
    spread_numbers(update, move.dtype, min(work.nbytes, <int64_t>TILE_BYTES) // work.itemsize)
    cdef int64_t tiles = (work.nbytes + TILE_BYTES - 1) // TILE_BYTES
    share_work(tiles, work.nbytes // 4 * update.cost, run_tiles, work)
    return 0


cdef list temporaries_of(Move move):
    """The names that live in scratch memory. A float16 tensor is updated as a float32 copy."""
    cdef list names = [
        name for i, name in enumerate(("update", "spare"), MAX_TENSORS)
        if move.update.written >> i & 1
    ]
    for name, tensor in zip(("param", "grad", *move.update.buffers), move.tensors):
        if (<Tensor>tensor).array.dtype == FLOAT16:
            names.append(name)
    return names


cdef int plan_operators(Move move, object scratch) except -1:
    state = dict(zip(move.update.buffers, move.tensors[2:]))
    move.tensors = real_operands(move.tensors[0], move.tensors[1], state)
    move.dtype = max((<Tensor>move.tensors[0]).array.dtype, <int>FLOAT32)
    for name in temporaries_of(move):
        scratch.reserve(name, move.tensors[0], dtype_of(move.dtype))
    return 0


cdef int run_by_operators(Move move, object scratch) except -1:
    cdef dict given = dict(zip(("param", "grad", *move.update.buffers), move.tensors))
    cdef dict named = dict(given)
    for name in temporaries_of(move):
        named[name] = scratch.like(name, move.tensors[0], dtype_of(move.dtype))
        if name in given:
            named[name].copy_(given[name])
    for function, target, *operands in move.update.stages:
        arguments = [named[each] if type(each) is str else float(each) for each in operands]
        write(named[target], function, *arguments)
    for name, tensor in given.items():
        if named[name] is not tensor and name != "grad":
            tensor.copy_(named[name])
    return 0


cdef inline double write_count(Tensor counter, double count) noexcept:
    counter.storage.version += 1
    if counter.array.dtype == FLOAT64:
        (<double*>counter.array.data)[0] = count
        return count
    (<float*>counter.array.data)[0] = <float>count
    return (<float*>counter.array.data)[0]


cdef inline bint is_plain_counter(Tensor counter) noexcept:
    return (
        counter.array.numel == 1 and FLOAT32 <= counter.array.dtype <= FLOAT64
        and lies_like(counter, counter)
    )


cdef double count_step(Move move) except? -1:
    cdef char* data
    step = move.state["step"]
    if isinstance(step, Tensor) and is_plain_counter(<Tensor>step):
        move.counter = <Tensor>step
        data = move.counter.array.data
        if move.counter.array.dtype == FLOAT32:
            move.old_count = (<float*>data)[0]
        else:
            move.old_count = (<double*>data)[0]
        return write_count(move.counter, move.old_count + 1)
    remember_state(move)
    move.state["step"] = step + 1
    return float(move.state["step"])


cdef inline object entry_of(object state, object key):
    return (<dict>state).get(key) if type(state) is dict else state.get(key)


cdef inline int remember_state(Move move) except -1:
    if move.old_state is None:
        move.old_state = dict(move.state)
    return 0


cdef int undo(Move move, object states) except -1:
    if move.counter is not None and is_plain_counter(move.counter):
        write_count(move.counter, move.old_count)
    if move.old_state is not None:
        move.state.clear()
        move.state.update(move.old_state)
        if not move.old_state:
            states.pop(move.param, None)
    return 0


cdef inline Tensor checked(object value):
    if not isinstance(value, Tensor):
        raise TypeError(f"an optimizer expected a tensor, but found {type(value).__name__}")
    return <Tensor>value


cdef int check_shapes(list tensors, tuple buffers) except -1:
    cdef Tensor param = <Tensor>tensors[0]
    cdef int i
    for i in range(1, len(tensors)):
        if not has_shape(&checked(tensors[i]).array, param.array.ndim, param.array.shape):
            raise RuntimeError(
                f"a parameter has shape {list(param.shape)}, but its {('grad', *buffers)[i - 1]} "
                f"has shape {list(tensors[i].shape)}"
            )
    return 0


cdef int plan_group(
    optimizer, group, list moves, list held, double* rows, bint counted, bint shared
) except -1:
    cdef tuple buffers = <tuple?>optimizer._buffers(group)
    cdef list tensors = [None] * (len(buffers) + 2)
    cdef Update update = None
    cdef Tensor param
    cdef Move move
    cdef double step = 1, planned_step = 0
    cdef int i
    states = optimizer.state
    for each in group["params"]:
        param = checked(each)
        if param.gradient is None:
            continue
        move = Move.__new__(Move)
        tensors[0], tensors[1] = param, param.gradient
        moves.append(move)
        if buffers:
            move.param, move.state, step = param, states[param], 1
            if not shared:
                remember_state(move)
            for i in range(len(buffers)):
                buffer = entry_of(move.state, buffers[i])
                if buffer is None:
                    remember_state(move)
                    optimizer._start_state(group, param, move.state)
                    buffer, step = move.state[buffers[i]], 0
                tensors[i + 2] = buffer
        check_shapes(tensors, buffers)
        if counted:
            step = count_step(move)
        if update is None or step != planned_step or not shared:
            update = prepare(optimizer._stages(group, step, move.state), buffers, rows)
            planned_step = step
        move.update = update
        if not plan_one_pass(move, tensors, held):
            move.tensors = list(tensors)
    return 0


cdef int run_moves(list moves, object scratch) except -1:
    cdef Move move
    for move in moves:
        # The rows are shared, but each update's moves follow one another.
        if move.tensors is None:
            run_in_one_pass(move)
        else:
            run_by_operators(move, scratch)
    return 0


def update_groups(optimizer, bint counted, bint shared):
    """Update each parameter that has a gradient, or none. See `StagedOptimizer`."""
    cdef double rows[MAX_NUMBERS * ROW_DOUBLES]
    cdef list moves = [], held = []
    cdef Move move
    scratch = None
    try:
        for group in optimizer.param_groups:
            plan_group(optimizer, group, moves, held, rows, counted, shared)
        for move in moves:
            if move.tensors is not None:
                scratch = scratch or Scratch()
                plan_operators(move, scratch)
    except BaseException:
        for move in reversed(moves):
            undo(move, optimizer.state)
        raise
    if scratch is None:
        run_moves(moves, None)
    else:
        with no_grad():
            run_moves(moves, scratch)


def zero_grads(groups, bint set_to_none):
    cdef Tensor param
    for group in groups:
        for each in group["params"]:
            param = checked(each)
            if param.gradient is None:
                continue
            if set_to_none:
                param.gradient = None
            elif flags_of(param.gradient) & REQUIRES_GRAD:
                param.gradient = zeros_like(param.gradient)
            else:
                ops.zero_(param.gradient)


def frozen_among(groups):
    """The parameters that `nn.utils.freeze` has given a mask."""
    cdef list found = []
    for group in groups:
        for each in group["params"]:
            if isinstance(each, Tensor) and (<Tensor>each).attributes != NULL:
                if (<dict>(<Tensor>each).attributes).get("_frozen") is not None:
                    found.append(each)
    return found
