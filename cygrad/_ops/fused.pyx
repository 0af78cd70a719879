# distutils: sources = cygrad/_backends/cpu/kernels/nn/attention.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/nn/classification.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/nn/convolution.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/nn/depthwise.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/nn/normalisation.cpp
# distutils: sources = cygrad/_backends/cpu/kernels/nn/pooling.cpp
"""The way into the layers' host kernels: which calls they take, and the checks that guard them.

The kernels trust every size, while a saved tensor can be replaced through `.data`. So each tensor
is measured here, whatever was checked before.
"""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from cygrad._backends.cpu.backend cimport borrow, lend
from cygrad._backends.cpu.kernels.nn cimport native
from cygrad._backends.interface cimport FLOAT32, FLOAT64, INT64, MAX_DIMS
from cygrad._core.dispatch.modes cimport UNRECORDED, UNTRACKED, thread_state
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.layout cimport converted
from cygrad._core.tensor.size cimport count_elements
from cygrad._core.tensor.tensor cimport BATCHED, Tensor, alias, allocate

from cygrad._core.registry import ops

borrow(lend())
cdef bint has_blas = lend().has_blas
cdef dict REDUCTIONS = {"none": native.EACH, "sum": native.TOTAL, "mean": native.MEAN}


def is_recording():
    return not thread_state().modes & UNRECORDED


def is_plain():
    """Whether this is a kernel, or a formula that will not be differentiated."""
    return bool(thread_state().modes & UNTRACKED)


cdef inline bint is_readable(Tensor tensor, int dtype) noexcept:
    return tensor is None or (
        tensor.array.dtype == dtype and tensor.array.on_host and tensor.array.numel > 0
        and not tensor.flags & BATCHED
    )


cdef bint leads(Tensor tensor) noexcept:
    return (
        has_blas and thread_state().modes & UNTRACKED
        and FLOAT32 <= tensor.array.dtype <= FLOAT64 and is_readable(tensor, tensor.array.dtype)
    )


def takes(Tensor first not None, *others):
    """Whether these tensors, and Nones, suit a host kernel, which records nothing."""
    cdef Tensor other
    for other in others:
        if not is_readable(other, first.array.dtype):
            return False
    return leads(first)


def takes_indexed(Tensor values not None, Tensor indices not None, Tensor other):
    return leads(values) and is_readable(indices, INT64) and is_readable(other, values.array.dtype)


cdef int demand(bint fits) except -1:
    if not fits:
        raise RuntimeError("the tensors of this layer do not fit each other in shape or dtype")
    return 0


cdef Tensor dense(Tensor tensor, int dtype, object count):
    """A contiguous tensor of `count` elements, with a header that no other thread can change."""
    if tensor is None:
        return None
    demand(FLOAT32 <= dtype <= FLOAT64 or dtype == INT64)
    demand(has_blas and is_readable(tensor, dtype) and tensor.array.numel == count)
    return alias(tensor) if tensor.array.contiguous else converted(tensor, host, dtype, False)


cdef Tensor floats(Tensor tensor):
    demand(tensor is not None and tensor.array.dtype != INT64)
    return dense(tensor, tensor.array.dtype, tensor.array.numel)


cdef inline void* data_of(Tensor tensor) noexcept:
    return NULL if tensor is None else tensor.array.data


cdef Tensor empty(int dtype, tuple shape):
    cdef int64_t dims[MAX_DIMS]
    cdef int i
    demand(len(shape) <= MAX_DIMS)
    for i in range(len(shape)):
        dims[i] = shape[i]
        demand(dims[i] > 0)
    return allocate(host, dtype, len(shape), dims)


cdef Tensor empty_like(Tensor model):
    if model is None:
        return None
    return allocate(host, model.array.dtype, model.array.ndim, model.array.shape)


cdef int fill_dims(int64_t* dims, object values, int count, int least) except -1:
    """The last `count` values, after as many of the least as make three."""
    cdef int i
    demand(1 <= count <= 3 and count <= len(values))
    for i in range(3):
        dims[i] = least if i < 3 - count else values[len(values) - 3 + i]
        demand(least <= dims[i] < 1 << 31)
    return 0


cdef native.Windows windows_of(size, counts, kernel, stride, padding, dilation) except *:
    cdef native.Windows windows
    cdef int count = len(stride)
    fill_dims(windows.size, size, count, 1)
    fill_dims(windows.count, counts, count, 1)
    fill_dims(windows.kernel, kernel, count, 1)
    fill_dims(windows.stride, stride, count, 1)
    fill_dims(windows.padding, padding, count, 0)
    fill_dims(windows.dilation, dilation, count, 1)
    return windows


cdef native.Convolution convolution_of(
    tuple image, tuple weight, tuple output, tuple steps, int64_t groups
) except *:
    """From the three shapes, and the stride, padding and dilation."""
    cdef native.Convolution shape
    demand(len(image) == len(weight) == len(output) == len(steps[0]) + 2 and groups > 0)
    demand(image[:2] == (output[0], weight[1] * groups) and weight[0] == output[1])
    shape.windows = windows_of(image, output, weight, steps[0], steps[1], steps[2])
    shape.samples, shape.groups, shape.inputs = image[0], groups, weight[1]
    shape.outputs = weight[0] // groups
    demand(shape.outputs * groups == weight[0])
    return shape


def convolve(Tensor image not None, Tensor weight not None, Tensor bias, size, steps, groups):
    image = floats(image)
    cdef int dtype = image.array.dtype
    weight = dense(weight, dtype, weight.array.numel)
    image_shape, weight_shape = tuple(image.shape), tuple(weight.shape)
    output_shape = (image_shape[0], weight_shape[0], *size)
    cdef native.Convolution shape = convolution_of(
        image_shape, weight_shape, output_shape, steps, groups
    )
    bias = dense(bias, dtype, weight_shape[0])
    cdef Tensor out = empty(dtype, output_shape)
    cdef void* shifts = data_of(bias)
    lend().hold_blas_threads()
    try:
        with nogil:
            native.convolve(
                dtype, shape, out.array.data, image.array.data, weight.array.data, shifts
            )
    finally:
        lend().resume_blas_threads()
    return out


def convolve_to_input(Tensor output not None, Tensor weight not None, size, steps, groups):
    output = floats(output)
    cdef int dtype = output.array.dtype
    weight = dense(weight, dtype, weight.array.numel)
    output_shape, weight_shape = tuple(output.shape), tuple(weight.shape)
    image_shape = (output_shape[0], weight_shape[1] * groups, *size)
    cdef native.Convolution shape = convolution_of(
        image_shape, weight_shape, output_shape, steps, groups
    )
    cdef Tensor out = empty(dtype, image_shape)
    lend().hold_blas_threads()
    try:
        with nogil:
            native.convolve_to_input(
                dtype, shape, out.array.data, output.array.data, weight.array.data
            )
    finally:
        lend().resume_blas_threads()
    return out


def convolve_to_weight(Tensor output not None, Tensor image not None, kernel, steps, groups):
    output = floats(output)
    cdef int dtype = output.array.dtype
    image = dense(image, dtype, image.array.numel)
    output_shape, image_shape = tuple(output.shape), tuple(image.shape)
    weight_shape = (output_shape[1], image_shape[1] // groups, *kernel)
    cdef native.Convolution shape = convolution_of(
        image_shape, weight_shape, output_shape, steps, groups
    )
    cdef Tensor out = empty(dtype, weight_shape)
    lend().hold_blas_threads()
    try:
        with nogil:
            native.convolve_to_weight(
                dtype, shape, out.array.data, output.array.data, image.array.data
            )
    finally:
        lend().resume_blas_threads()
    return out


def window_maxima(Tensor image not None, tuple size, kernel, tuple stride, padding, dilation):
    image = floats(image)
    demand(len(size) == len(stride))
    cdef native.Windows windows = windows_of(image.shape, size, kernel, stride, padding, dilation)
    cdef int leading = image.array.ndim - len(size)
    cdef int64_t planes = count_elements(image.array.shape, leading)
    shape = (*image.shape[:leading], *size)
    cdef Tensor values = empty(image.array.dtype, shape), indices = empty(INT64, shape)
    cdef bint valid
    with nogil:
        valid = native.window_maxima(
            image.array.dtype, windows, planes, values.array.data, <int64_t*>indices.array.data,
            image.array.data,
        )
    if not valid:
        raise RuntimeError("a pooling window lies wholly in the padding")
    return values, indices


def maxima_backward(Tensor grad not None, Tensor indices not None, shape, int count):
    grad = floats(grad)
    indices = dense(indices, INT64, grad.array.numel)
    cdef Tensor out = empty(grad.array.dtype, tuple(shape))
    demand(0 < count <= out.array.ndim)
    cdef int64_t planes = count_elements(out.array.shape, out.array.ndim - count)
    cdef int64_t size = out.array.numel // planes, windows = grad.array.numel // planes
    cdef bint valid
    with nogil:
        valid = native.spread_maxima(
            grad.array.dtype, planes, size, windows, out.array.data, grad.array.data,
            <int64_t*>indices.array.data,
        )
    demand(valid and windows * planes == grad.array.numel)
    return out


@cython.final
@cython.binding(False)
cdef class Resampler:
    """A sparse map for each of the last dims, from (inputs, outputs, sources, targets, weights)."""

    cdef vector[native.Taps] maps
    cdef tuple before, after

    def __cinit__(self, list maps not None):
        cdef native.Taps* taps
        cdef int64_t i
        demand(len(maps) > 0)
        for inputs, outputs, sources, targets, weights in maps:
            self.maps.resize(self.maps.size() + 1)
            taps = &self.maps.back()
            taps.inputs, taps.outputs = inputs, outputs
            taps.sources, taps.weights = sources.tolist(), weights.tolist()
            taps.starts = targets.searchsorted(range(outputs + 1)).tolist()
            demand(taps.sources.size() == taps.weights.size() and taps.outputs >= 0)
            demand(taps.starts.size() == <size_t>taps.outputs + 1)
            for i in taps.sources:
                demand(0 <= i < taps.inputs)
            for i in taps.starts:
                demand(<size_t>i <= taps.sources.size())
        self.before = tuple([each.inputs for each in self.maps])
        self.after = tuple([each.outputs for each in self.maps])

    def apply(self, Tensor input not None):
        input = floats(input)
        cdef int leading = input.array.ndim - self.maps.size()
        shape = tuple(input.shape)
        demand(leading >= 0 and shape[leading:] == self.before)
        if 0 in self.after:
            return input.new_empty(shape[:leading] + self.after)
        cdef Tensor out = empty(input.array.dtype, shape[:leading] + self.after)
        cdef int64_t planes = count_elements(input.array.shape, leading)
        with nogil:
            native.resample(input.array.dtype, self.maps, planes, out.array.data, input.array.data)
        return out


cdef tuple describe_normalisation(
    native.Normalisation* task, inputs, layout, double eps, bint pooled, bint centred
):
    """Fills in all but the moments. Returns the input, the weight and the bias."""
    samples, groups, channels, positions = layout
    cdef Tensor input = floats(inputs[0])
    cdef int dtype = input.array.dtype
    demand(min(layout) > 0 and input.array.numel == samples * groups * channels * positions)
    demand(channels == 1 or not pooled)
    cdef Tensor weight = dense(inputs[1], dtype, groups * channels) if len(inputs) > 1 else None
    cdef Tensor bias = dense(inputs[2], dtype, groups * channels) if len(inputs) > 2 else None
    task.samples, task.groups, task.channels, task.positions = samples, groups, channels, positions
    task.eps, task.pooled, task.centred = eps, pooled, centred
    task.input, task.weight = input.array.data, data_of(weight)
    return input, weight, bias


def normalise(inputs, tuple layout not None, eps, pooled, centred):
    cdef native.Normalisation task
    cdef Tensor input, _weight, bias
    input, _weight, bias = describe_normalisation(&task, inputs, layout, eps, pooled, centred)
    shape = (1 if task.pooled else task.samples, task.groups, 1, 1)
    cdef Tensor mean = empty(input.array.dtype, shape)
    cdef Tensor var = empty_like(mean), out = empty_like(input)
    cdef void* shifts = data_of(bias)
    task.mean, task.var = mean.array.data, var.array.data
    with nogil:
        native.normalise(input.array.dtype, task, out.array.data, shifts)
    return out, mean, var


def normalise_backward(
    Tensor grad not None, inputs, Tensor mean not None, Tensor var not None,
    tuple layout not None, eps, pooled, centred,
):
    cdef native.Normalisation task
    cdef Tensor input, weight, bias
    input, weight, bias = describe_normalisation(&task, inputs, layout, eps, pooled, centred)
    cdef int dtype = input.array.dtype
    count = task.groups * (1 if task.pooled else task.samples)
    mean, var = dense(mean, dtype, count), dense(var, dtype, count)
    grad = dense(grad, dtype, input.array.numel)
    task.mean, task.var = mean.array.data, var.array.data
    grads = [empty_like(input), empty_like(weight), empty_like(bias)]
    cdef void* outs[3]
    outs[:] = [data_of(grads[0]), data_of(grads[1]), data_of(grads[2])]
    with nogil:
        native.normalise_backward(dtype, task, grad.array.data, outs[0], outs[1], outs[2])
    return grads[:len(inputs)]


cdef tuple describe_classification(
    native.Classification* task, int dtype, int64_t classes, Tensor targets, Tensor weight,
    str reduction, int64_t ignored,
):
    """Fills in all but the scores. Returns the tensors that the task points into."""
    cdef int64_t i
    # A copy, since the targets are checked once and then serve as offsets.
    targets = converted(dense(targets, INT64, targets.array.numel), host, INT64, False)
    weight = dense(weight, dtype, classes)
    task.samples, task.classes, task.ignored = targets.array.numel, classes, ignored
    task.reduction = <native.LossReduction><int>REDUCTIONS[reduction]
    task.targets, task.weight = <int64_t*>targets.array.data, data_of(weight)
    for i in range(task.samples):
        if task.targets[i] != ignored and not 0 <= task.targets[i] < classes:
            raise IndexError(f"Target {task.targets[i]} is out of bounds.")
    return targets, weight


def picked_loss(
    Tensor scores not None, Tensor targets not None, Tensor weight, reduction, ignored, bint logits
):
    cdef native.Classification task
    scores = floats(scores)
    demand(scores.array.ndim == 2 and scores.array.shape[0] == targets.array.numel)
    cdef int dtype = scores.array.dtype
    _held = describe_classification(
        &task, dtype, scores.array.shape[1], targets, weight, reduction, ignored
    )
    task.scores, task.logits = scores.array.data, logits
    cdef Tensor out = allocate(host, dtype, task.reduction == native.EACH, &task.samples)
    with nogil:
        native.picked_loss(dtype, task, out.array.data)
    return out


def picked_loss_backward(
    Tensor grad not None, Tensor logits, classes, Tensor targets not None, Tensor weight,
    reduction, ignored,
):
    cdef native.Classification task
    grad = floats(grad)
    cdef int dtype = grad.array.dtype
    _held = describe_classification(&task, dtype, classes, targets, weight, reduction, ignored)
    demand(grad.array.numel == (task.samples if task.reduction == native.EACH else 1))
    cdef Tensor out = empty(dtype, (task.samples, task.classes))
    logits = dense(logits, dtype, out.array.numel)
    task.scores, task.logits = data_of(logits), logits is not None
    with nogil:
        native.picked_loss_backward(dtype, task, grad.array.data, out.array.data)
    return out


cdef Tensor heads_of(native.Heads* heads, Tensor tensor, int dtype, tuple shape, bint any_layout):
    """Describes a tensor of that shape, or a copy that BLAS can read. Returns which it was."""
    cdef int last = tensor.array.ndim - 1
    demand(is_readable(tensor, dtype) and last > 0 and tuple(tensor.shape) == shape)
    cdef int64_t pitch = tensor.array.strides[last - 1], step = tensor.array.strides[last]
    if any_layout or step == 1 and tensor.array.shape[last] <= pitch < 1 << 31:
        tensor = alias(tensor)
    else:
        tensor = converted(tensor, host, dtype, False)
        pitch, step = tensor.array.shape[last], 1
    heads.data, heads.ndim, heads.pitch, heads.step = tensor.array.data, last - 1, pitch, step
    heads.shape, heads.strides = tensor.array.shape, tensor.array.strides
    return tensor


cdef Tensor new_heads(native.Heads* heads, Tensor model, int64_t width):
    """Heads that were split off the last dim are laid out so that joining them copies nothing."""
    *leading, rows, _ = model.shape
    cdef int dtype = model.array.dtype
    if model.array.ndim == 4 and 0 < model.array.strides[1] < model.array.strides[2]:
        out = ops.transpose(empty(dtype, (leading[0], rows, leading[1], width)), 1, 2)
    else:
        out = empty(dtype, (*leading, rows, width))
    return heads_of(heads, out, dtype, (*leading, rows, width), False)


cdef list describe_attention(
    native.Attention* task, Tensor query, Tensor key, Tensor value, Tensor mask, causal, scale
):
    """Returns the tensors that the task points into."""
    cdef int dtype = query.array.dtype
    demand(leads(query) and value.array.ndim > 1)
    *leading, task.queries, task.width = query.shape
    task.keys, task.value_width = value.shape[-2:]
    task.heads = count_elements(query.array.shape, len(leading))
    task.causal, task.scale = causal, scale
    task.mask.data = NULL
    held = [
        heads_of(&task.query, query, dtype, (*leading, task.queries, task.width), False),
        heads_of(&task.key, key, dtype, (*leading, task.keys, task.width), False),
        heads_of(&task.value, value, dtype, (*leading, task.keys, task.value_width), False),
    ]
    if mask is not None:
        shape = (*leading, task.queries, task.keys)
        held.append(heads_of(&task.mask, ops.expand(mask, shape), dtype, shape, True))
    return held


def attend(
    Tensor query not None, Tensor key not None, Tensor value not None, Tensor mask, causal, scale
):
    cdef native.Attention task
    cdef native.Heads output
    held = describe_attention(&task, query, key, value, mask, causal, scale)
    cdef Tensor out = new_heads(&output, held[0], task.value_width)
    lend().hold_blas_threads()
    try:
        with nogil:
            native.attend(out.array.dtype, task, output)
    finally:
        lend().resume_blas_threads()
    return out


def attend_backward(
    Tensor grad not None, Tensor query not None, Tensor key not None, Tensor value not None,
    Tensor mask, causal, scale,
):
    cdef native.Attention task
    cdef native.Heads incoming, for_query, for_key, for_value
    held = describe_attention(&task, query, key, value, mask, causal, scale)
    cdef int dtype = (<Tensor>held[0]).array.dtype
    grad = heads_of(&incoming, grad, dtype, (*held[0].shape[:-1], task.value_width), False)
    grads = (
        new_heads(&for_query, held[0], task.width),
        new_heads(&for_key, held[1], task.width),
        new_heads(&for_value, held[2], task.value_width),
    )
    lend().hold_blas_threads()
    try:
        with nogil:
            native.attend_backward(dtype, task, incoming, for_query, for_key, for_value)
    finally:
        lend().resume_blas_threads()
    return grads
