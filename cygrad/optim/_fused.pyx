"""Runs an update, given as a list of stages, on each parameter of a group.

A stage is `(operator, target, *operands)`, for a pointwise operator. An operand is a number or a
name: "param", "grad", one of the state's buffers, or the temporaries "update" and "spare". On the
host all stages run on one small tile before the next, so memory is passed over once.
"""

cimport cython
from libc.stdint cimport int64_t

from cygrad._backends.cpu.backend cimport lend, share_work
from cygrad._backends.interface cimport FLOAT32, FLOAT64, MAX_INPUTS, Kernel, itemsize, lane_of
from cygrad._core.binding cimport Function
from cygrad._core.history cimport flags_of
from cygrad._core.layout cimport is_dense, same_strides
from cygrad._core.modes cimport WATCHES_WRITES, thread_state
from cygrad._core.operator cimport Operator
from cygrad._core.tensor cimport REQUIRES_GRAD, SUBCLASS, Tensor, has_shape

from cygrad._core.factories import zeros_like
from cygrad._core.registry import ops
from cygrad.autograd.grad_mode import no_grad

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


cdef bint run_in_one_pass(Update update, list tensors) except -1:
    """Give up, with nothing written, unless all are separate blocks with one layout."""
    cdef Tensor param = <Tensor>tensors[0], tensor
    cdef Pass* work = &update.work
    cdef int i, k, dtype = param.array.dtype
    if (dtype != FLOAT32 and dtype != FLOAT64) or thread_state().modes & WATCHES_WRITES:
        return False
    work.itemsize = itemsize(dtype)
    work.nbytes = param.array.numel * work.itemsize
    for i in range(work.tensor_count):
        tensor = <Tensor>tensors[i]
        if not lies_like(tensor, param):
            return False
        work.tensors[i] = tensor.array.data
        for k in range(i):
            if -work.nbytes < work.tensors[i] - work.tensors[k] < work.nbytes:
                return False
    for i in range(work.tensor_count):
        tensor = <Tensor>tensors[i]
        tensor.storage.version += update.written >> i & 1
        tensors[i] = tensor.storage  # Another thread may give the tensor other data meanwhile.
    spread_numbers(update, dtype, min(work.nbytes, <int64_t>TILE_BYTES) // work.itemsize)
    cdef int64_t tiles = (work.nbytes + TILE_BYTES - 1) // TILE_BYTES
    share_work(tiles, work.nbytes // 4 * update.cost, run_tiles, work)
    return True


cdef int run_by_operators(Update update, list tensors) except -1:
    with no_grad():
        if tensors[0].is_complex():
            tensors = [ops.view_as_real(tensor) for tensor in tensors]
        named = dict(zip(("param", "grad", *update.buffers), tensors))
        for function, target, *operands in update.stages:
            arguments = [named[each] if type(each) is str else each for each in operands]
            if target in named:
                function(*arguments, out=named[target])
            else:
                named[target] = function(*arguments)
    return 0


cdef double count_step(object state) except -1:
    cdef Tensor counter
    step = state["step"]
    if isinstance(step, Tensor):
        counter = <Tensor>step
        if counter.array.numel == 1 and lies_like(counter, counter):
            if counter.array.dtype == FLOAT32:
                counter.storage.version += 1
                (<float*>counter.array.data)[0] += 1
                return (<float*>counter.array.data)[0]
            if counter.array.dtype == FLOAT64:
                counter.storage.version += 1
                (<double*>counter.array.data)[0] += 1
                return (<double*>counter.array.data)[0]
    state["step"] = step + 1
    return float(state["step"])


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


def update_group(optimizer, group, tuple buffers not None, bint counted, bint shared):
    """Update each parameter that has a gradient; `StagedOptimizer` explains the arguments."""
    cdef double rows[MAX_NUMBERS * ROW_DOUBLES]
    cdef Update update = None
    cdef Tensor param
    cdef double step = 1, planned_step = 0
    cdef list tensors
    states, state = optimizer.state, None
    for each in group["params"]:
        param = checked(each)
        if param.gradient is None:
            continue
        tensors = [param, param.gradient]
        if buffers:
            state = states[param]
            step = 1
            for key in buffers:
                if state.get(key) is None:
                    optimizer._start_state(group, param, state)
                    step = 0
                tensors.append(state[key])
        check_shapes(tensors, buffers)
        if counted:
            step = count_step(state)
        if update is None or step != planned_step or not shared:
            update = prepare(optimizer._stages(group, step, state), buffers, rows)
            planned_step = step
        if not run_in_one_pass(update, tensors):
            run_by_operators(update, tensors)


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
