"""What `autocast` is set to on each thread, and the casts that it makes of arguments."""

cimport cython

import threading
import weakref

from cygrad._backends.interface cimport BFLOAT16, FLOAT16, FLOAT32
from cygrad._core.dispatch cimport launch, modes
from cygrad._core.dispatch.modes cimport (
    AUTOCAST, CPU_TO_BFLOAT16, CPU_TO_FLOAT16, CUDA_TO_BFLOAT16, CUDA_TO_FLOAT16, INFERENCE,
    UNRECORDED, ThreadState, thread_state,
)
from cygrad._core.dispatch.operator cimport OPERAND, TENSOR_LIST, Operator
from cygrad._core.tensor.devices cimport host, meta
from cygrad._core.tensor.dtypes cimport dtype as DType, dtype_of
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor

from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import geometry_of

DEVICE_TYPES = ("cpu", "cuda")
# By device type, the bit that says "on" for each dtype.
cdef dict BITS = {
    "cpu": {dtype_of(FLOAT16): CPU_TO_FLOAT16, dtype_of(BFLOAT16): CPU_TO_BFLOAT16},
    "cuda": {dtype_of(FLOAT16): CUDA_TO_FLOAT16, dtype_of(BFLOAT16): CUDA_TO_BFLOAT16},
}


class Settings(threading.local):
    """The rest of the state. Operators' results depend only on the bits in `ThreadState`."""

    def __init__(self):
        # Saved states share this, so it is replaced and never changed.
        self.dtypes = {"cpu": dtype_of(BFLOAT16), "cuda": dtype_of(FLOAT16)}
        self.caches = True
        self.depth = 0
        self.weights = {}  # The latest cast of each living weight, by its id.


settings = Settings()


def is_enabled(str device_type):
    return any([thread_state().modes & bit for bit in BITS[device_type].values()])


def get_dtype(str device_type):
    return settings.dtypes[device_type]


def choose(str device_type, bint enabled, DType dtype not None):
    """Switch casting on or off for one type of device."""
    cdef ThreadState* state = thread_state()
    cdef dict bits = BITS[device_type]
    if enabled and dtype not in bits:
        raise RuntimeError(f"autocast casts to float16 or bfloat16, not to {dtype}")
    modes.autocast_was_used |= enabled
    state.modes &= ~<unsigned>sum(bits.values())
    state.modes |= <unsigned>(bits[dtype] if enabled else 0)
    settings.dtypes = {**settings.dtypes, device_type: dtype}


def current():
    """This thread's state, for `restore`."""
    return thread_state().modes & AUTOCAST, settings.dtypes, settings.caches


def restore(tuple saved not None):
    """Take on a state that `current` gave, on any thread, and return the one before."""
    cdef ThreadState* state = thread_state()
    before = current()
    bits, settings.dtypes, settings.caches = saved
    state.modes = state.modes & ~AUTOCAST | <unsigned>bits & AUTOCAST
    return before


cdef inline bint is_eligible(object value, bint on_host) except -1:
    """float64 is never cast, and neither is a tensor on another kind of device."""
    return (
        isinstance(value, Tensor) and FLOAT16 <= (<Tensor>value).array.dtype <= FLOAT32
        and (<Tensor>value).array.on_host == on_host and (<Tensor>value).storage.device is not meta
    )


def cast_arguments(Operator op not None, tuple arguments not None, unsigned casts):
    """The arguments as the entry's `autocast` wants them, or None if that is `inner`."""
    cdef list tensors = []
    cdef bint on_host = True
    cdef int i, code
    for i in range(op.count):
        if op.types[i] == TENSOR_LIST:
            tensors += arguments[i]
        elif op.types[i] <= OPERAND and isinstance(arguments[i], Tensor):
            tensors.append(arguments[i])
    for each in tensors:
        on_host = on_host and (<Tensor?>each).storage.device is host
    casts &= CPU_TO_FLOAT16 | CPU_TO_BFLOAT16 if on_host else CUDA_TO_FLOAT16 | CUDA_TO_BFLOAT16
    rule = op.declaration.autocast[not on_host]
    if rule is None or not casts:
        return arguments
    if rule == "inner":
        return None
    code = FLOAT16 if casts & (CPU_TO_FLOAT16 | CUDA_TO_FLOAT16) else BFLOAT16
    if rule == "widest":
        if len({(<Tensor>x).array.dtype for x in tensors if is_eligible(x, on_host)}) < 2:
            return arguments
        code = FLOAT32
    elif rule == "float32":
        code = FLOAT32
    return tuple([
        tuple([cast(each, code, on_host) for each in arguments[i]]) if op.types[i] == TENSOR_LIST
        else cast(arguments[i], code, on_host) if op.types[i] <= OPERAND else arguments[i]
        for i in range(op.count)
    ])


cdef object cast(object value, int code, bint on_host):
    if not is_eligible(value, on_host) or (<Tensor>value).array.dtype == code:
        return value
    cdef Tensor tensor = <Tensor>value
    # Lent memory may change under no version, and a recorder has to see every cast.
    if (
        tensor.flags != REQUIRES_GRAD or tensor.node is not None or tensor.base is not None
        or code == FLOAT32 or tensor.storage.lent or launch.observer is not None
        or not (settings.caches and settings.depth)
    ):
        return ops._to_copy(tensor, dtype_of(code))
    return cast_weight(tensor, code)


@cython.final
cdef class KeptCast:
    cdef object watcher  # Drops this when the weight dies.
    cdef tuple origin
    cdef Tensor values
    cdef object version


cdef object cast_weight(Tensor weight, int code):
    """Uses of a weight share one cast's memory. Each has its own node, so gradients sum in full."""
    cdef dict weights = settings.weights
    cdef object key = id(weight)
    cdef KeptCast kept = weights.get(key)
    origin = (
        code, weight.storage.serial, weight.storage.version, geometry_of(weight),
        thread_state().modes & INFERENCE,
    )
    if kept is None or kept.origin != origin or kept.values.storage.version != kept.version:
        kept = KeptCast.__new__(KeptCast)
        kept.watcher = weakref.ref(weight, lambda _: weights.pop(key, None))
        kept.origin, kept.values = origin, ops._to_copy(weight.detach(), dtype_of(code))
        kept.version = kept.values.storage.version
        weights[key] = kept
    if thread_state().modes & UNRECORDED:
        return kept.values.detach()
    return ops._known_cast(weight, kept.values)
