"""Running one kernel on batched arguments. The caller has switched recording off."""

from cygrad._core.dispatch.operator cimport MASK, MAX_PARAMETERS
from cygrad._core.dispatch.pointwise cimport run_pointwise
from cygrad._core.tensor.tensor cimport BATCHED, is_tensor
from cygrad._core.transforms.levels cimport levels_in, lift, lower

from cygrad._core.transforms.batch_rules import run_rule


cdef object run_batched(Operator op, Variant* variant, PyObject** args, int dtype, Tensor target):
    cdef tuple arguments = tuple([<object>args[i] for i in range(op.count)])
    cdef tuple levels = levels_in(arguments)
    if target is not None:
        check_target(op, target, levels)
    if op.kernel is None:
        return batched_pointwise(op, variant, arguments, levels, dtype, target)
    if op.is_view:
        return batched_views(op.kernel(*arguments), <Tensor>args[0])
    return run_rule(op.declaration, levels, arguments)


cdef int check_target(Operator op, Tensor target, tuple levels) except -1:
    if target.batch is None or len(target.batch) < len(levels):
        raise RuntimeError(
            f"vmap: {op.name.rstrip('_')}_() cannot write a batched value in-place into a tensor "
            "that is not batched, since that has room for one element alone. Write out of place, "
            "or make the tensor from a batched one with new_zeros() or zeros_like()."
        )
    for level, stride in target.batch:
        if stride == 0 and level.size > 1 and target.array.numel:
            raise RuntimeError("vmap: cannot write in-place into a batch that is expanded")
    return 0


cdef Tensor batched_pointwise(
    Operator op, Variant* variant, tuple arguments, tuple levels, int dtype, Tensor target
):
    cdef PyObject* args[MAX_PARAMETERS]
    cdef list lowered = list(arguments)
    cdef int i, ndim = 0
    for i in range(op.count):
        if op.types[i] <= MASK and is_tensor(<PyObject*>lowered[i]):
            ndim = max(ndim, (<Tensor>lowered[i]).array.ndim)
    if target is not None and target.array.ndim < ndim:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape"
        )
    for i in range(op.count):
        if is_tensor(<PyObject*>lowered[i]) and (<Tensor>lowered[i]).batch is not None:
            lowered[i] = lower(<Tensor>lowered[i], levels, False, ndim)
        args[i] = <PyObject*>lowered[i]
    if target is None:
        return lift(run_pointwise(op, variant, args, dtype, None), levels)
    run_pointwise(op, variant, args, dtype, <Tensor>lowered[0])
    return target


cdef object batched_views(object views, Tensor source):
    """A view moves every element of a batch alike, so the batch's strides stay."""
    cdef Tensor view
    for view in (views,) if is_tensor(<PyObject*>views) else views:
        view.batch = source.batch
        view.flags |= BATCHED
    return views
