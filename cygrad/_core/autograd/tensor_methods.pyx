"""The attributes and methods of `Tensor` that concern its history."""

import warnings
import weakref
from collections import OrderedDict

from cygrad._core.autograd.accumulate cimport AccumulateGrad
from cygrad._core.autograd.history cimport (
    attach, flags_of, forget_history, make_view, node_of, output_of, refresh, reveal,
)
from cygrad._core.autograd.writes cimport check_inference
from cygrad._core.dispatch.modes cimport INFERENCE, thread_state
from cygrad._core.tensor.geometry cimport geometry_of
from cygrad._core.tensor.sparsity cimport refuse_sparse
from cygrad._core.tensor.storage cimport Storage, alias_storage
from cygrad._core.tensor.tensor cimport (
    ORDINARY, REQUIRES_GRAD, SPARSE, SUBCLASS, VOLATILE, Tensor, alias, alias_as, has_shape,
    is_differentiable, rebind,
)
from cygrad._core.transforms.tangents cimport dual_levels_in, share_tangents

from cygrad._core.autograd.backward import backward as run_backward
from cygrad._core.autograd.hooks import add_hook, hooks_of, tensor_hooks_of
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import install


cdef inline bint has_history(Tensor tensor) except -1:
    if tensor.origin == ORDINARY:
        refresh(tensor)
    return tensor.node is not None and type(tensor.node) is not AccumulateGrad


def get_requires_grad(Tensor self not None):
    """Whether operators record this tensor, so that it can get a gradient."""
    if self.origin == ORDINARY:
        refresh(self)
    return flags_of(self) & REQUIRES_GRAD != 0


def set_requires_grad(Tensor self not None, value):
    if not isinstance(value, bool):
        raise RuntimeError("requires_grad must be a bool")
    if has_history(self):
        raise RuntimeError(
            "you can only change requires_grad flags of leaf variables. To use a computed tensor "
            "as a constant, or as a new leaf, call detach() on it."
        )
    if not value:
        forget_history(self)
    elif not is_differentiable(self):
        raise RuntimeError("only Tensors of floating point and complex dtype can require gradients")
    elif self.storage.inference and not thread_state().modes & INFERENCE:
        raise RuntimeError(
            "Setting requires_grad=True on inference tensor outside InferenceMode is not allowed."
        )
    elif flags_of(self) & VOLATILE:
        raise RuntimeError("a volatile tensor cannot require grad; detach() it first")
    else:
        self.flags |= REQUIRES_GRAD


def requires_grad_(Tensor self not None, requires_grad=True):
    """Set `requires_grad` on a leaf, and return the tensor."""
    if not isinstance(requires_grad, bool):
        raise TypeError(f"requires_grad must be bool, not {type(requires_grad).__name__}")
    if not (requires_grad and has_history(self)):
        set_requires_grad(self, requires_grad)
    return self


def grad_fn(Tensor self not None):
    """The node that computes the gradients of this tensor's inputs; None for a leaf."""
    refresh(self)
    reveal(self)
    return self.node if has_history(self) else None


def is_leaf(Tensor self not None):
    """Whether the tensor has no history."""
    return not has_history(self)


def output_nr(Tensor self not None):
    """Which output of its `grad_fn` the tensor is."""
    if not has_history(self):
        return 0
    reveal(self)
    return self.node_output


def volatile(Tensor self not None):
    """Whether nothing is recorded for this tensor, nor for any that is computed from it."""
    return flags_of(self) & VOLATILE != 0


def make_volatile(Tensor self not None):
    forget_history(self)
    self.flags |= VOLATILE


def get_grad(Tensor self not None):
    """The sum of the gradients that `backward` has found for this tensor, or None."""
    if self.gradient is None and self.node is not None and not retains_grad(self):
        warnings.warn(
            "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. "
            "backward() fills it only after retain_grad()."
        )
    return self.gradient


def set_grad(Tensor self not None, value):
    if value is not None:
        if not isinstance(value, Tensor):
            raise TypeError(
                f"assigned grad expected to be a Tensor or None but got grad of type "
                f"{type(value).__name__}"
            )
        if value is self:
            raise RuntimeError("can't assign Variable as its own grad")
        grad = <Tensor>value
        if not (
            grad.array.dtype == self.array.dtype
            and grad.storage.device is self.storage.device
            and has_shape(&grad.array, self.array.ndim, self.array.shape)
        ):
            for quality, word in (("dtype", "dtype"), ("device", "device"), ("shape", "size")):
                if getattr(grad, quality) != getattr(self, quality):
                    raise RuntimeError(
                        f"attempting to assign a gradient with {word} '{getattr(grad, quality)}' "
                        f"to a tensor with {word} '{getattr(self, quality)}'"
                    )
    self.gradient = value


def delete_grad(Tensor self not None):
    self.gradient = None


def get_grad_dtype(Tensor self not None):
    """The dtype of `.grad`, which is always the tensor's own."""
    return self.dtype


def set_grad_dtype(Tensor self not None, value):
    if value is not self.dtype:
        raise NotImplementedError(f"the gradient of a {self.dtype} tensor has that dtype too")


def detach(Tensor self not None):
    """The same memory and version counter, with no history."""
    return alias_as(type(self), self) if self.flags & SUBCLASS else alias(self)


def detach_(Tensor self not None):
    """Make this tensor a constant from here on. Graphs that are already recorded keep it."""
    if self.base is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    reveal(self)  # What has saved it is to see the change.
    forget_history(self)
    self.tangents = None
    return self


def get_data(Tensor self not None):
    """The same memory with no history, and a version counter of its own."""
    cdef Tensor data = detach(self)
    data.storage = alias_storage(self.storage)
    return data


def set_data(Tensor self not None, value):
    if not isinstance(value, Tensor):
        raise TypeError(f"Variable data has to be a tensor, but got {type(value).__name__}")
    cdef Tensor data = <Tensor>value
    if flags_of(self) & REQUIRES_GRAD and not is_differentiable(data):
        raise RuntimeError(
            "data set to a tensor that requires gradients must be floating point or complex dtype"
        )
    if (self.flags ^ data.flags) & SPARSE:
        raise RuntimeError("of a tensor and its new data, either both are sparse or neither is")
    if self.flags & SPARSE and self.storage.owner is data.storage.owner:
        return
    # After `x.data -= step`, the views and aliases of x must go on sharing its version counter.
    cdef Storage storage = self.storage
    cdef bint stays = is_same_memory(storage, data.storage) and not self.flags & SPARSE
    if stays and data.batch is self.batch and geometry_of(data) == geometry_of(self):
        return
    if not stays or self.base is not None:
        storage = alias_storage(data.storage)
        storage.version = self.storage.version
    replace_header(self, data, storage)


cdef inline bint is_same_memory(Storage first, Storage second) noexcept:
    return (
        first.data == second.data
        and first.nbytes == second.nbytes
        and first.device is second.device
        and first.readonly == second.readonly
        and first.inference == second.inference
    )


cdef int replace_header(Tensor tensor, Tensor source, Storage storage) except -1:
    if not (
        source.array.dtype == tensor.array.dtype
        and source.storage.device is tensor.storage.device
        and has_shape(&source.array, tensor.array.ndim, tensor.array.shape)
    ):
        tensor.accumulator = NULL  # It describes the old data.
    reveal(tensor)  # What has saved it is to see the change.
    rebind(tensor, source, storage)
    if tensor.base is not None and tensor.base.storage is not storage:
        tensor.base = None
    return 0


def take_header(Tensor self not None, Tensor source not None):
    """Become an alias of `source`, as a write that saved copies of `self` will notice."""
    cdef Storage storage = source.storage
    if (self.flags | source.flags) & SPARSE:
        refuse_sparse("set_()")
    check_inference(self, thread_state().modes)
    if storage.inference != self.storage.inference:
        storage = alias_storage(storage)
        storage.inference, storage.version = self.storage.inference, self.storage.version + 1
    elif storage is self.storage or storage.version <= self.storage.version and self.array.numel:
        # Raising the counter of other memory would look like a write to those who saved that.
        if storage is not self.storage:
            storage = alias_storage(storage)
        storage.version = self.storage.version + 1
    replace_header(self, source, storage)
    return self


def backward(
    Tensor self not None, gradient=None, retain_graph=None, create_graph=False, inputs=None
):
    """Add this tensor's gradients to the `.grad` of the leaves behind it, or of `inputs`."""
    run_backward(self, gradient, retain_graph, create_graph, inputs=inputs)


def register_hook(Tensor self not None, hook):
    """Call `hook(grad)` with each gradient of this value. It may return another."""
    if not get_requires_grad(self):
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    if self.node is None:
        return add_hook(tensor_hooks_of(self).on_gradient, hook)
    reveal(self)
    by_output = hooks_of(self.node).on_gradient
    return add_hook(by_output.setdefault(self.node_output, OrderedDict()), hook)


def register_post_accumulate_grad_hook(Tensor self not None, hook):
    """Call `hook(leaf)` each time that `.grad` has been updated."""
    if not get_requires_grad(self):
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    if has_history(self):
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return add_hook(tensor_hooks_of(self).after_accumulation, hook)


def retain_grad(Tensor self not None):
    """Have `backward` fill `.grad` although this is not a leaf."""
    if not get_requires_grad(self):
        raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
    if has_history(self):
        reveal(self)
        tensor_hooks_of(self).retains_grad = True
        hooks_of(self.node).retainers[self.node_output] = weakref.ref(self)


def retains_grad(Tensor self not None):
    """Whether `retain_grad` was called on this non-leaf."""
    return self._hooks is not None and self._hooks.retains_grad


def _write_count(Tensor self not None):
    return self.storage.version


def _is_differentiated(Tensor self not None):
    """Whether the tensor has history, or a tangent."""
    return get_requires_grad(self) or bool(dual_levels_in(self))


def _storage_id(Tensor self not None):
    return self.storage.serial


def as_subclass(Tensor self not None, cls):
    """A view of this tensor that is an instance of `cls`."""
    if self.flags & SPARSE:
        refuse_sparse("as_subclass()")
    cdef Tensor view = ops.alias(self), made = alias_as(cls, view)
    made.flags |= view.flags & VOLATILE
    share_tangents(made, view)
    if view.base is not None:
        make_view(made, self, view.origin)
    if view.node is not None:
        node = node_of(view)
        attach(made, node, output_of(view))
    return made


def _make_subclass(cls, Tensor data not None, requires_grad=False):
    made = alias_as(cls, data)
    set_requires_grad(made, requires_grad)
    return made


for each in (
    requires_grad_, detach, detach_, backward, register_hook, register_post_accumulate_grad_hook,
    retain_grad, as_subclass, _is_differentiated, _storage_id, _write_count,
):
    install(each.__name__, each)
for each in (grad_fn, is_leaf, output_nr, volatile, retains_grad):
    install(each.__name__, property(each))
install("requires_grad", property(get_requires_grad, set_requires_grad))
install("grad", property(get_grad, set_grad, delete_grad))
install("_grad", property(get_grad, set_grad, delete_grad))
install("grad_dtype", property(get_grad_dtype, set_grad_dtype))
install("data", property(get_data, set_data))
install("_make_subclass", staticmethod(_make_subclass))
