"""What happens around every operator: checks, the kernel, and recording its node."""

from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport uint64_t

import importlib
import warnings
from functools import partial

from cygrad._backends.interface cimport kind_of
from cygrad._core.autograd.history cimport (
    attach, flags_of, make_view, node_of, output_of, refresh, reveal, set_history,
)
from cygrad._core.autograd.node cimport Node, reserve
from cygrad._core.autograd.operator_node cimport OperatorNode, open_node, save_inputs, save_results
from cygrad._core.autograd.writes cimport (
    check_inference, check_rewritable, check_writable, rebase, spread_volatile,
)
from cygrad._core.dispatch cimport modes as switches, watch
from cygrad._core.dispatch.modes cimport (
    AUTOCAST, INFERENCE, NO_GRAD, UNRECORDED, UNTRACKED, WATCHES_WRITES, ThreadState, thread_state,
)
from cygrad._core.dispatch.operator cimport (
    INDEX_LIST, MASK, MAX_PARAMETERS, OPERAND, TENSOR_LIST, Variant, choose_variant,
)
from cygrad._core.dispatch.pointwise cimport computing_dtype, holds_tensor, run_pointwise
from cygrad._core.tensor cimport sparsity
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.lifetime cimport refcount
from cygrad._core.tensor.tensor cimport (
    BATCHED, DUAL, IN_INFERENCE, IN_NO_GRAD, ONE_OF_MANY, ORDINARY, RARE, REQUIRES_GRAD, SPARSE,
    SUBCLASS, TRANSFORMED, VOLATILE, Tensor, ViewOrigin, alias, alias_as, catch_up, has_shape,
    is_differentiable, is_tensor, rebind,
)
from cygrad._core.transforms.batching cimport run_batched
from cygrad._core.transforms.forward_mode cimport (
    give_tangents, tangents_before_write, write_tangents,
)
from cygrad._core.transforms.levels cimport snapshot
from cygrad._core.transforms.tangents cimport share_tangents

from cygrad._core.registry import ops

cdef object casting = None  # Only programs that use `autocast` load it.


cdef extern from "Python.h":
    object PyObject_Vectorcall(object function, PyObject** args, size_t count, PyObject* keywords)


cdef inline int flags_for(Operator op, Tensor tensor, bint recording) except -1:
    if not op.is_view:
        catch_up(tensor)
    if tensor.base is None:
        return tensor.flags
    if recording:
        refresh(tensor)
    return flags_of(tensor)


cdef int gather_flags(Operator op, PyObject** args, unsigned modes) except -1:
    """The arguments' flags together, with REQUIRES_GRAD only if the call is to be recorded."""
    cdef bint recording = not modes & UNRECORDED and op.make_node != NULL
    cdef int i, flags = 0, own
    for i in range(op.count):
        if op.types[i] <= MASK and holds_tensor(args[i]):
            own = flags_for(op, <Tensor>args[i], recording)
        elif op.types[i] == TENSOR_LIST:
            own = 0
            for each in <tuple>args[i]:
                own |= flags_for(op, <Tensor>each, recording)
        elif op.types[i] == INDEX_LIST:
            own = 0
            for each in <tuple>args[i]:
                own |= 0 if each is None else (<Tensor>each).flags & BATCHED
        else:
            continue
        flags |= own if op.differentiable >> i & 1 else own & ~(REQUIRES_GRAD | DUAL)
    if modes & (UNTRACKED | INFERENCE):
        return flags & BATCHED if modes & UNTRACKED else flags & ~(REQUIRES_GRAD | DUAL)
    if switches.inference_was_used and flags & REQUIRES_GRAD and are_all_inference(op, args):
        recording = False
    return flags if recording and not flags & VOLATILE else flags & ~REQUIRES_GRAD


cdef bint are_all_inference(Operator op, PyObject** args) noexcept:
    """A number in a tensor's place counts as an ordinary tensor, as it does in PyTorch."""
    cdef int i
    for i in range(op.count):
        if op.types[i] <= MASK and holds_tensor(args[i]):
            if not (<Tensor>args[i]).storage.inference:
                return False
        elif op.types[i] == OPERAND and <object>args[i] is not None:
            return False
        elif op.types[i] == TENSOR_LIST:
            for each in <tuple>args[i]:
                if not (<Tensor>each).storage.inference:
                    return False
    return True


cdef bint has_sparse_form(Operator op, PyObject** args) except -1:
    """Whether a sparse argument sends the call to `_ops/sparse/forms.py`, which may refuse it."""
    cdef unsigned flags = 0
    cdef int i
    for i in range(op.count):
        if op.types[i] <= MASK and holds_tensor(args[i]):
            flags |= (<Tensor>args[i]).flags
        elif op.types[i] == TENSOR_LIST or op.types[i] == INDEX_LIST:
            for each in <tuple>args[i]:
                flags |= 0 if each is None else (<Tensor>each).flags
    return flags & SPARSE and op.name != "_entries_at"


cdef inline void pin(Operator op, PyObject** args, int change) noexcept:
    cdef int i
    for i in range(op.count):
        if op.types[i] <= MASK and holds_tensor(args[i]):
            (<Tensor>args[i]).pins += change
        elif op.types[i] == TENSOR_LIST or op.types[i] == INDEX_LIST:
            for each in <tuple>args[i]:
                if each is not None:
                    (<Tensor>each).pins += change


cdef int check_kernel_inputs(Operator op, PyObject** args) except -1:
    cdef Device device = None
    cdef int i
    for i in range(op.count):
        if op.types[i] <= MASK and holds_tensor(args[i]):
            device = check_input(op, i, <Tensor>args[i], device)
        elif op.types[i] == TENSOR_LIST:
            for each in <tuple>args[i]:
                device = check_input(op, i, <Tensor>each, device)
    return 0


cdef inline Device check_input(Operator op, int position, Tensor tensor, Device device):
    if (device is None or op.differentiable >> position & 1) and (
        not kind_of(tensor.array.dtype) & op.kinds
    ):
        raise NotImplementedError(
            f"{op.name} is not implemented for {dtype_of(tensor.array.dtype)}"
        )
    if device is not None and device is not tensor.storage.device and not op.mixes_devices:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{device} and {tensor.storage.device}, in {op.name}"
        )
    return tensor.storage.device


cdef object run(
    Operator op, Variant* variant, PyObject** args, int dtype, Tensor target, int flags
):
    cdef ThreadState* state
    cdef unsigned modes
    if op.kernel is None and not flags & BATCHED:
        return run_pointwise(op, variant, args, dtype, target)
    if op.kernel is not None:
        check_kernel_inputs(op, args)
    state = thread_state()
    modes = state.modes
    state.modes = modes & ~WATCHES_WRITES | UNTRACKED
    try:
        if flags & BATCHED:
            return run_batched(op, variant, args, dtype, target)
        return PyObject_Vectorcall(op.kernel, args, op.count, NULL)
    finally:
        state.modes = modes


cdef inline bint is_autocasting() noexcept:
    return switches.autocast_was_used and thread_state().modes & AUTOCAST


cdef object call_autocast(Operator op, PyObject** args, bint in_place, object out):
    """Cast the arguments as the entry says. Nothing inside an operator is cast again."""
    global casting
    cdef ThreadState* state = thread_state()
    cdef unsigned casts = state.modes & AUTOCAST
    cdef PyObject* cast[MAX_PARAMETERS]
    cdef tuple arguments
    cdef int i
    state.modes &= ~AUTOCAST
    try:
        if in_place:
            return call_in_place(op, args)
        if out is not None:
            return call_with_out(op, args, out)
        if op.declaration.autocast is None or state.modes & UNTRACKED:
            return call(op, args)
        if casting is None:
            casting = importlib.import_module("cygrad._core.dispatch.casting")
        arguments = casting.cast_arguments(op, arguments_of(op, args), casts)
        if arguments is None:  # The operators that it is composed of decide.
            state.modes |= casts
            return call_composite(op, args)
        for i in range(op.count):
            cast[i] = <PyObject*>arguments[i]
        return call(op, cast)
    finally:
        state.modes |= casts


cdef inline object call_composite(Operator op, PyObject** args):
    results = PyObject_Vectorcall(op.kernel, args, op.count, NULL)
    return results if op.result_type is None else tuple.__new__(op.result_type, results)


cdef object call(Operator op, PyObject** args):
    if is_autocasting():
        return call_autocast(op, args, False, None)
    if watch.on:
        _span = watch.watcher.operator(op, args, False)
    if sparsity.was_used and has_sparse_form(op, args):
        return ops._run_sparse_form(op, arguments_of(op, args), False)
    if op.composite:
        return call_composite(op, args)
    if op.mutates:
        return call_in_place(op, args)
    cdef unsigned modes = thread_state().modes
    cdef int flags = gather_flags(op, args, modes), dtype = 0
    cdef Variant* variant = choose_variant(op, args)
    cdef OperatorNode node = None
    pin(op, args, 1)
    try:
        if op.kernel is None:
            dtype = computing_dtype(op, args)
        results = run(op, variant, args, dtype, None, flags)
        if flags & REQUIRES_GRAD:
            node = open_node(op, variant, args, dtype)
    finally:
        pin(op, args, -1)

    if op.kernel is None and not flags & RARE:
        if node is None:
            return results
        reserve(node, 0, 1)
        set_history(<Tensor>results, node, 0)
    else:
        if node is not None and flags & TRANSFORMED:
            node.batches = {}
        if is_tensor(<PyObject*>results):
            if node is not None:
                reserve(node, 0, 1)
            results = finish(op, args, <PyObject*>results, node, 0, flags, modes, ORDINARY)
        else:
            results = tuple(results)
            results = finish_many(op, args, <tuple>results, node, flags, modes)
        if flags & DUAL:
            give_tangents(op, arguments_of(op, args), results, dtype)
    if node is not None and op.field_count:
        save_inputs(node, args, None, modes)
        save_results(node, results, modes)
    return results


cdef tuple arguments_of(Operator op, PyObject** args):
    return tuple([<object>args[i] for i in range(op.count)])


cdef object finish_many(
    Operator op, PyObject** args, tuple results, OperatorNode node, int flags, unsigned modes
):
    cdef int i
    if node is not None:
        reserve(node, 0, len(results))
    finished = [
        finish(op, args, PyTuple_GET_ITEM(results, i), node, i, flags, modes, ONE_OF_MANY)
        for i in range(len(results))
    ]
    return tuple(finished) if op.result_type is None else tuple.__new__(op.result_type, finished)


cdef Tensor finish(
    Operator op, PyObject** args, PyObject* computed, OperatorNode node, int nr, int flags,
    unsigned modes, ViewOrigin origin,
):
    """Give a kernel's result its class, its base and its history."""
    if not is_tensor(computed):
        raise TypeError(f"the kernel of {op.name} gave {type(<object>computed).__name__}")
    cdef bint shared = refcount(computed) > 1
    cdef Tensor result = <Tensor>computed
    if shared:  # The kernel handed back an argument, whose history must stay its own.
        result = alias(result) if op.is_view else snapshot(result)
    if flags & SUBCLASS:
        result = alias_as(class_of_results(op, args), result)
    if op.is_view and not modes & UNTRACKED and not result.storage.inference:
        if modes & (NO_GRAD | INFERENCE):
            origin = IN_INFERENCE if modes & INFERENCE else IN_NO_GRAD
        make_view(result, <Tensor>args[0], origin)
    result.flags |= flags & VOLATILE
    if node is not None and is_differentiable(result):
        if nr >= 32 or not op.constant_results >> nr & 1:
            set_history(result, node, nr)
    return result


cdef object class_of_results(Operator op, PyObject** args):
    """The most derived class among the arguments."""
    cdef int i
    found = Tensor
    for i in range(op.count):
        for each in <tuple>args[i] if op.types[i] == TENSOR_LIST else (<object>args[i],):
            if isinstance(each, found) and (<Tensor>each).flags & SUBCLASS:
                found = type(each)
    return found


cdef object call_in_place(Operator op, PyObject** args):
    if is_autocasting():
        return call_autocast(op, args, True, None)
    if watch.on:
        _span = watch.watcher.operator(op, args, True)
    if not is_tensor(args[0]):
        raise TypeError(f"{op.name}_() writes into a tensor, not {type(<object>args[0]).__name__}")
    if sparsity.was_used and has_sparse_form(op, args):
        return ops._run_sparse_form(op, arguments_of(op, args), True)
    cdef Tensor target = <Tensor>args[0]
    if op.is_view:
        return reshape_in_place(op, args)
    cdef unsigned modes = thread_state().modes
    cdef int flags = gather_flags(op, args, modes), dtype = 0
    if target.storage.mirrors:
        write = partial(write_with, op, arguments_of(op, args))
        return target.storage.owner.write(target, write, flags & REQUIRES_GRAD)
    if not op.mutates and (
        op.kernel is not None or flags & DUAL
        or op.make_node == NULL and flags_of(target) & (REQUIRES_GRAD | DUAL)
    ):
        return write_through_copy(op, args)
    cdef bint recorded = flags & REQUIRES_GRAD and is_differentiable(target)
    cdef Variant* variant = choose_variant(op, args)
    cdef OperatorNode node = None
    cdef list tangents = None
    cdef uint64_t version = target.storage.version
    check_writable(target, recorded or flags & VOLATILE and not modes & UNRECORDED, modes)
    if flags & DUAL and is_differentiable(target):
        tangents = tangents_before_write(op, arguments_of(op, args))
    pin(op, args, 1)
    try:
        if op.kernel is None:
            dtype = computing_dtype(op, args)
        if recorded:
            node = open_node(op, variant, args, dtype)
            node.batches = {} if flags & TRANSFORMED else None
            reserve(node, 0, 1)
            save_inputs(node, args, target, modes)
        run(op, variant, args, dtype, target, flags)
    finally:
        pin(op, args, -1)
    if target.storage.version == version:  # A kernel that calls other operators has raised it.
        target.storage.version += 1
    if tangents:
        write_tangents(target, tangents)
    if recorded:
        save_results(node, rebase(target, node, 0, 0), modes)
    elif flags & VOLATILE and not modes & UNRECORDED:
        spread_volatile(target)
    return target


cdef object write_with(Operator op, tuple arguments):
    cdef PyObject* args[MAX_PARAMETERS]
    cdef int i
    for i in range(op.count):
        args[i] = <PyObject*>arguments[i]
    return call_in_place(op, args)


cdef Tensor stand_in(Tensor values, Tensor original):
    """`values`, with the place in the graph that `original` has now."""
    refresh(original)
    cdef Node node = node_of(original)
    if node is not None:
        attach(values, node, output_of(original))
    values.flags |= flags_of(original) & VOLATILE
    share_tangents(values, original)
    return values


cdef object write_through_copy(Operator op, PyObject** args):
    """The in-place form of an operator that only has a functional one."""
    cdef Tensor target = <Tensor>args[0], result
    cdef PyObject* substituted[MAX_PARAMETERS]
    cdef int i
    old = target
    if not thread_state().modes & UNRECORDED:
        old = stand_in(snapshot(target), target)
    for i in range(op.count):
        substituted[i] = <PyObject*>old if args[i] == args[0] else args[i]
    result = call(op, substituted)
    if not has_shape(&result.array, target.array.ndim, target.array.shape):
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape "
            f"{list(result.shape)}"
        )
    return write_result(target, result)


cdef object write_result(Tensor target, Tensor result):
    if kind_of(result.array.dtype) > kind_of(target.array.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    if result.storage.device is not target.storage.device:
        raise RuntimeError(
            f"Expected the output to be on {result.device}, but it is on {target.device}"
        )
    return ops.copy_(target, result)


cdef object reshape_in_place(Operator op, PyObject** args):
    """The in-place form of a view, which changes the header alone."""
    cdef Tensor target = <Tensor>args[0], result
    cdef ThreadState* state = thread_state()
    cdef unsigned modes = state.modes
    check_inference(target, modes)
    if flags_of(target) & REQUIRES_GRAD and not modes & UNRECORDED:
        check_rewritable(target)
    elif target.node is not None:
        # No value changes, and the gradient has to find its way back to the old shape.
        state.modes &= ~UNRECORDED
    try:
        result = call(op, args)
    finally:
        state.modes = modes
    reveal(target)
    rebind(target, result, target.storage)
    target.storage.version += 1
    target.accumulator = NULL
    if flags_of(result) & DUAL:
        result.base = None
        target.tangents = None
        if target.base is None:
            share_tangents(target, result)
    if result.node is not None:
        reveal(result)
        set_history(target, result.node, 0)
        target.base_version = target.storage.version
    return target


cdef int check_out(Operator op, PyObject** args, Tensor target, Tensor result) except -1:
    cdef bint resized = not has_shape(&target.array, result.array.ndim, result.array.shape)
    cdef int i
    for i in range(op.count):
        if op.types[i] == TENSOR_LIST and any([each is target for each in <tuple>args[i]]):
            raise RuntimeError(f"{op.name}(): out cannot be one of the listed tensors")
        if resized and args[i] == <PyObject*>target:
            raise RuntimeError(
                f"{op.name}(): out is also an input, so it cannot be resized from "
                f"{list(target.shape)} to {list(result.shape)}"
            )
    if target.array.dtype != result.array.dtype and op.declaration.keeps_dtype:
        raise RuntimeError(f"{op.name}(): out must have dtype {result.dtype}, not {target.dtype}")
    return 0


cdef object call_with_out(Operator op, PyObject** args, object out):
    if is_autocasting():
        return call_autocast(op, args, False, out)
    cdef bint recording = not thread_state().modes & UNRECORDED
    cdef Tensor target, result
    results = call(op, args)
    computed = (results,) if isinstance(results, Tensor) else results
    targets = (out,) if isinstance(results, Tensor) else out
    if not isinstance(targets, (tuple, list)) or len(targets) != len(computed) or (
        not all([isinstance(each, Tensor) for each in targets])
    ):
        raise TypeError(f"{op.name}(): out must hold a tensor for each result")
    if recording and any([
        flags_of(<Tensor>each) & REQUIRES_GRAD for each in (*targets, *computed)
    ]):
        raise RuntimeError(
            f"{op.name}(): functions with out=... arguments don't support automatic "
            "differentiation, but one of the arguments requires grad."
        )
    for target, result in zip(targets, computed):
        check_out(op, args, target, result)
        if not has_shape(&target.array, result.array.ndim, result.array.shape):
            if target.array.numel:
                warnings.warn(
                    f"An output of shape {list(target.shape)} was resized to "
                    f"{list(result.shape)}; resize it to zero elements first to reuse it."
                )
            target.resize_(result.shape)
        write_result(target, result)
    if isinstance(results, Tensor):
        return out
    return tuple(out) if op.result_type is None else tuple.__new__(op.result_type, out)
