"""Runs an update, given as a list of stages, on each parameter of a group.

A stage is `(operator, target, *operands)`, for a pointwise operator. An operand is a number, a 0-d
float64 tensor or a name: "param", "grad", one of the state's buffers, or the temporaries "update"
and "spare". Where it can, one launch of `staged_update` runs them all, and on a GPU the launches
of many parameters share a kernel.

A step has two phases. The first checks and allocates all that the parameters need, and is undone if
it fails. The second writes, and needs no more memory.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    FLOAT32, FLOAT64, MAX_INPUTS, MAX_OPERANDS, Array, Kernel, Launch, Primitive, Word, declare,
    is_narrow,
)
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch.binding cimport Function
from cygrad._core.dispatch.bundles cimport Bundle
from cygrad._core.dispatch.launch cimport add_array, add_constant, begin, launch
from cygrad._core.dispatch.modes cimport WATCHES_WRITES, thread_state
from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.layout cimport is_dense, may_overlap, same_strides
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, SPARSE, SUBCLASS, Tensor, alias, has_shape
from cygrad.optim._counters cimport Counters

from cygrad._core.registry import ops
from cygrad._core.tensor.factories import zeros_like
from cygrad.autograd.grad_mode import no_grad
from cygrad.optim._operands import Scratch, real_operands, write


cdef extern from *:
    """
    #define cygrad_has_real_loops(kernel) ((kernel)->loops[cygrad::LANE_FLOAT][0] != nullptr)
    """
    bint has_real_loops "cygrad_has_real_loops"(Kernel* kernel)


# The kernel, in pointwise/optimizers.cpp, explains its slots and its words.
cdef enum:
    MAX_STAGES = 8
    MAX_TENSORS = 6
    FIRST_NUMBER = MAX_TENSORS + 2
    MAX_NUMBERS = 24
    MAX_WORDS = 3 + MAX_STAGES * (2 + MAX_INPUTS) + 2 * MAX_NUMBERS

cdef Primitive* staged_update = declare("staged_update", "uruuuur*:lll", 0)
cdef int64_t unit_stride = 1


@cython.final
cdef class Update:
    """A list of stages, ready to run on many parameters."""

    cdef list stages
    cdef tuple buffers
    cdef unsigned written  # A bit set of slots.
    cdef double numbers[MAX_NUMBERS]
    cdef int number_count, word_count
    cdef dict variables  # The operands that are tensors, by their place among the numbers.
    cdef object device  # That of the variables that are not on the host, or None.
    cdef bint fits_launch
    cdef Word words[MAX_WORDS]


cdef int slot_of(Update update, object operand) except -1:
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
    i = update.number_count
    if i == MAX_NUMBERS:
        raise ValueError(f"an update takes at most {MAX_NUMBERS} numbers")
    if is_variable(operand):
        update.variables = update.variables or {}
        update.variables[i] = alias(<Tensor>operand)
        if len(update.variables) + MAX_TENSORS > MAX_OPERANDS:
            update.fits_launch = False
        if not (<Tensor>operand).array.on_host:
            if update.device not in (None, (<Tensor>operand).storage.device):
                update.fits_launch = False
            update.device = (<Tensor>operand).storage.device
    else:
        update.numbers[i] = operand
    update.number_count += 1
    return FIRST_NUMBER + i


cdef inline bint is_variable(object operand) noexcept:
    return (
        isinstance(operand, Tensor) and not (<Tensor>operand).flags
        and (<Tensor>operand).array.dtype == FLOAT64 and (<Tensor>operand).array.ndim == 0
    )


cdef inline void append(Update update, int64_t word) noexcept:
    update.words[update.word_count].integer = word
    update.word_count += 1


cdef int append_stage(Update update, tuple stage) except -1:
    cdef Operator op = (<Function?>stage[0]).overloads[0]
    cdef int k
    if op.kernel is not None or op.specialised or len(stage) != op.count + 2:
        raise TypeError(f"{op.name} with {len(stage) - 2} operands cannot be a stage")
    cdef Kernel* kernel = op.variants.forward
    cdef int target = slot_of(update, stage[1])
    if target == 1 or target >= FIRST_NUMBER or not has_real_loops(kernel):
        raise TypeError(f"{op.name} into {stage[1]!r} cannot be a stage")
    append(update, <int64_t><size_t>kernel)
    append(update, target)
    for k in range(kernel.input_count):
        append(update, slot_of(update, stage[2 + kernel.operands[k]]))
    update.written |= 1 << target
    return 0


cdef Update prepare(list stages, tuple buffers):
    cdef Update update = Update.__new__(Update)
    cdef int i
    if len(stages) > MAX_STAGES or len(buffers) + 2 > MAX_TENSORS:
        raise ValueError("an update has too many stages or buffers")
    update.stages, update.buffers, update.fits_launch = stages, buffers, True
    update.word_count = 1
    for i in range(len(stages)):
        append_stage(update, <tuple?>stages[i])
    update.words[0].integer = update.word_count - 1
    append(update, update.number_count)
    for i in range(update.number_count):
        update.words[update.word_count + i].real = update.numbers[i]
    update.word_count += update.number_count
    append(update, len(update.variables or ()))
    for i in update.variables or ():
        append(update, i)
    return update


cdef inline int computed_in(Tensor tensor) noexcept:
    """Only a GPU's kernel converts floats of 16 bits."""
    cdef int dtype = tensor.array.dtype
    return FLOAT32 if is_narrow(dtype) and not tensor.array.on_host else dtype


cdef bint lies_like(Tensor tensor, Tensor param) noexcept:
    cdef int i
    if tensor.storage.device is not param.storage.device:
        return False
    if computed_in(tensor) != computed_in(param):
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


cdef inline bint are_apart(Tensor first, Tensor second) noexcept:
    if first.storage.owner is None and second.storage.owner is None:
        if first.storage is not second.storage:
            return True
    return not may_overlap(&first.array, &second.array)


@cython.final
@cython.no_gc
@cython.freelist(1024)
cdef class Move:
    """One parameter's part of a step."""

    cdef Update update
    cdef int dtype
    # If operators do the work: the parameter, its gradient and the buffers, and the stages.
    cdef list tensors, stages
    # For one pass. The step holds the storages, since other code may give a tensor other data.
    cdef Array vectors[MAX_TENSORS]
    cdef PyObject* storages[MAX_TENSORS]
    cdef object rows  # For a sparse gradient: what the update works on; see `_rows.py`.
    # What `undo` needs.
    cdef object param, state
    cdef dict old_state  # None unless entries may have been added.


cdef bint plan_one_pass(Move move, list tensors, list held) except -1:
    """Give up unless all are separate blocks with one layout."""
    cdef Tensor param = <Tensor>tensors[0]
    cdef Array* vector
    cdef int i, k, count = len(tensors), dtype = computed_in(param)
    if (dtype != FLOAT32 and dtype != FLOAT64) or thread_state().modes & WATCHES_WRITES:
        return False
    if move.update.device is not None and move.update.device is not param.storage.device:
        return False
    if not (param.array.on_host or param.storage.device._backend.offers(staged_update)):
        return False
    for i in range(count):
        if not lies_like(<Tensor>tensors[i], param):
            return False
        for k in range(i):
            if not are_apart(<Tensor>tensors[i], <Tensor>tensors[k]):
                return False
    for i in range(count):
        held.append((<Tensor>tensors[i]).storage)
        move.storages[i] = <PyObject*>(<Tensor>tensors[i]).storage
        vector = &move.vectors[i]
        vector[0] = (<Tensor>tensors[i]).array
        vector.ndim, vector.shape, vector.strides = 1, &vector.numel, &unit_stride
        vector.contiguous = True
    return True


cdef int run_in_one_pass(Move move, Bundle bundle) except -1:
    """With no bundle it runs at once."""
    cdef Update update = move.update
    cdef Launch work
    cdef int i, count = len(update.buffers) + 2
    begin(&work, staged_update, update.words, update.word_count)
    for i in range(count):
        add_array(&work, &move.vectors[i], move.storages[i])
        (<Storage>move.storages[i]).version += update.written >> i & 1
    for _ in range(count, MAX_TENSORS):
        add_constant(&work, NULL)
    if update.variables is not None:
        for each in update.variables.values():
            add_array(&work, &(<Tensor>each).array, <PyObject*>(<Tensor>each).storage)
    device = (<Storage>move.storages[0]).device
    return launch(&work, device) if bundle is None else bundle.add(&work, device)


cdef list temporaries_of(Move move):
    """The names that live in scratch memory. A float of 16 bits is updated as a float32 copy."""
    cdef list names = []
    for slot, name in enumerate(("update", "spare"), MAX_TENSORS):
        if move.update.written >> slot & 1:
            names.append(name)
    for name, tensor in zip(("param", "grad", *move.update.buffers), move.tensors):
        if is_narrow((<Tensor>tensor).array.dtype):
            names.append(name)
    return names


cdef object placed(object operand, object device):
    if type(operand) is str:
        return operand
    if not is_variable(operand):
        return float(operand)
    return operand if (<Tensor>operand).array.on_host else operand.to(device)


cdef int plan_operators(Move move, object scratch) except -1:
    state = dict(zip(move.update.buffers, move.tensors[2:]))
    move.tensors = real_operands(move.tensors[0], move.tensors[1], state)
    device = (<Tensor>move.tensors[0]).storage.device
    move.stages = [
        (function, target, *[placed(each, device) for each in operands])
        for function, target, *operands in move.update.stages
    ]
    scratch.expect_writes(move.tensors)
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
    for function, target, *operands in move.stages:
        arguments = [named[each] if type(each) is str else each for each in operands]
        write(named[target], function, *arguments)
    for name, tensor in given.items():
        if named[name] is not tensor and name != "grad":
            tensor.copy_(named[name])
    return 0


cdef inline object entry_of(object state, object key):
    return (<dict>state).get(key) if type(state) is dict else state.get(key)


cdef inline int remember_state(Move move) except -1:
    if move.old_state is None:
        move.old_state = dict(move.state)
    return 0


cdef int undo(Move move, object states) except -1:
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
    optimizer, group, Py_ssize_t position, list moves, list held, Counters counters, bint shared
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
        position += 1
        if param.gradient is None:
            continue
        move = Move.__new__(Move)
        tensors[0], tensors[1] = param, param.gradient
        moves.append(move)
        if buffers:
            move.param, move.state, step = param, states[param], 1
            for i in range(len(buffers)):
                buffer = entry_of(move.state, buffers[i])
                if buffer is None:
                    remember_state(move)
                    optimizer._start_state(group, param, move.state)
                    buffer, step = move.state[buffers[i]], 0
                tensors[i + 2] = buffer
        check_shapes(tensors, buffers)
        if counters is not None:
            counters.select(position - 1, move.state)
            step = counters.change("step", 0, 1, 1)
        if update is None or step != planned_step or not shared:
            update = prepare(optimizer._stages(group, step, counters), buffers)
            planned_step = step
        move.update = update
        operands = tensors
        if (param.flags | (<Tensor>tensors[1]).flags) & SPARSE:
            move.rows = optimizer._rows(group, tensors)
            operands = [checked(each) for each in move.rows.tensors]
        if not (update.fits_launch and plan_one_pass(move, operands, held)):
            move.tensors = list(operands)
    return 0


cdef int run_moves(list moves, object scratch) except -1:
    cdef Move move
    cdef Bundle bundle = None
    for move in moves:
        if move.tensors is None and move.rows is None and not move.vectors[0].on_host:
            bundle = Bundle() if bundle is None else bundle
            run_in_one_pass(move, bundle)
            continue
        if bundle is not None:
            bundle.run()
        if move.tensors is None:
            run_in_one_pass(move, None)
        else:
            run_by_operators(move, scratch)
        if move.rows is not None:
            move.rows.put_back()
    return 0 if bundle is None else bundle.run()


def update_groups(optimizer, Counters counters, bint shared):
    """Update each parameter that has a gradient, or none. See `StagedOptimizer`."""
    cdef Py_ssize_t position = 0
    cdef list moves = [], held = []
    cdef Move move
    scratch = None
    try:
        for group in optimizer.param_groups:
            plan_group(optimizer, group, position, moves, held, counters, shared)
            position += len(group["params"])
        for move in moves:
            if move.tensors is not None:
                scratch = scratch or Scratch()
                plan_operators(move, scratch)
        if scratch is not None:
            scratch.secure()
    except BaseException:
        if counters is not None:
            counters.undo()
        for move in reversed(moves):
            undo(move, optimizer.state)
        raise
    if counters is not None:
        counters.finish()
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
