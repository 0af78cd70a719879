"""The forward pass of a pointwise operator: promotion, broadcasting and one fused loop."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    BOOL, DTYPES, FLOAT16, FLOAT64, INT64, KIND_COMPLEX, KIND_FLOAT, MAP, MAX_DIMS, MAX_INPUTS,
    UINT64, Array, Kernel, Launch, Word, basic, itemsize, kind_of,
)
from cygrad._core.dispatch.launch cimport add, add_constant, begin, launch
from cygrad._core.dispatch.operator cimport (
    MASK, NUMBER, OPERAND, RETURNS_BOOL, RETURNS_REAL, SCALAR, addition,
)
from cygrad._core.tensor.devices cimport device as Device, host
from cygrad._core.tensor.dtypes cimport (
    NO_DTYPE, default_code, dtype_of, number_code, promote, promote_weaker, real_code,
)
from cygrad._core.tensor.layout cimport (
    Scalar, allocate_like, broadcast_into, check_fits, clobbers, converted, copy_into, duplicate,
    read_number,
)
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.tensor cimport allocate, has_shape

from cygrad._core.dispatch.host import require
from cygrad._core.registry import ops

cdef tuple SIGNLESS = (
    "eq", "ne", "logical_not", "logical_and", "logical_or", "logical_xor", "isnan", "isinf",
    "isfinite",
)


cdef inline int joined(int so_far, int code) except -1:
    return code if so_far == NO_DTYPE or so_far == code else promote(so_far, code)


cdef int computing_dtype(Operator op, PyObject** args) except -1:
    cdef int sized = NO_DTYPE, zero_dim = NO_DTYPE, numbers = NO_DTYPE, dtype, i
    cdef Array* array
    for i in range(op.count):
        if <object>args[i] is None or op.types[i] > NUMBER:
            continue
        if op.types[i] <= OPERAND and holds_tensor(args[i]):
            array = &(<Tensor>args[i]).array
            if array.ndim:
                sized = joined(sized, array.dtype)
            else:
                zero_dim = joined(zero_dim, array.dtype)
        elif op.types[i] != MASK:
            numbers = joined(numbers, number_code(<object>args[i]))
        elif (<Tensor>args[i]).array.dtype != BOOL:
            raise RuntimeError(
                f"{op.name} expected {op.names[i]} to be a boolean tensor, but got a tensor with "
                f"dtype {(<Tensor>args[i]).dtype}"
            )
    if zero_dim == NO_DTYPE and numbers == NO_DTYPE:
        dtype = BOOL if sized == NO_DTYPE else sized
    else:
        dtype = promote_weaker(sized, promote_weaker(zero_dim, numbers))
    if not kind_of(dtype) & op.kinds:
        # An operator that has no integer form, such as `sin`, takes integers as floats.
        if kind_of(dtype) >= KIND_FLOAT or op.kinds & (KIND_FLOAT - 1) or op.kinds == KIND_COMPLEX:
            raise NotImplementedError(f"{op.name} is not implemented for {dtype_of(dtype)}")
        dtype = default_code()
    if (dtype == UINT64 or zero_dim == UINT64) and dtype < FLOAT16:
        check_ignores_sign(op)
    for i in range(op.count):
        if op.types[i] == SCALAR and <object>args[i] is not None:
            check_scalar(op, i, <object>args[i], dtype)
    if op.integer_check is not None and kind_of(dtype) < KIND_FLOAT:
        op.integer_check(*[<object>args[i] for i in range(op.count)])
    return dtype


cdef int check_ignores_sign(Operator op) except -1:
    """uint64 is computed as int64, which is right only where the bits alone decide."""
    if op.declaration.wraps or MASK in op.types[:op.count] or op.name in SIGNLESS:
        return 0
    raise NotImplementedError(f"{op.name} is not implemented for {dtype_of(UINT64)}; use long()")


cdef inline int check_scalar(Operator op, int position, object number, int dtype) except -1:
    if type(number) is not int and kind_of(number_code(number)) > kind_of(dtype):
        raise RuntimeError(
            f"{op.name}(): for tensors of {dtype_of(dtype)}, argument {op.names[position]} must "
            f"not be a {type(number).__name__}"
        )
    return 0


cdef Device common_device(Operator op, PyObject** args):
    cdef Device device = host
    cdef Tensor tensor, stranded = None
    cdef int i
    for i in range(op.count):
        if op.types[i] > MASK or not holds_tensor(args[i]):
            continue
        tensor = <Tensor>args[i]
        if tensor.array.on_host:
            if tensor.array.ndim:
                stranded = tensor
        elif device is host:
            device = tensor.storage.device
        elif device is not tensor.storage.device:
            stranded = tensor
    if stranded is not None and stranded.storage.device is not device:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{device} and {stranded.storage.device}!"
        )
    return device


cdef int read_huge_integer(Operator op, object number, Scalar* into, int dtype) except -1:
    """Fit an int beyond int64 to integer operands, and return the dtype to compute in."""
    if not isinstance(number, int):
        return dtype
    if dtype == UINT64 and into.array.dtype == UINT64:
        return dtype
    if op.returns == RETURNS_BOOL:  # To a comparison it is as good as infinite.
        into.array.dtype = FLOAT64
        into.value[0] = INFINITY if number > 0 else -INFINITY
        return FLOAT64
    if number < 0 or number.bit_length() > 64 or not op.declaration.wraps:
        raise OverflowError(f"{op.name}(): {number} does not fit int64")
    read_number(number - (<object>1 << 64), into)  # The same bits.
    return dtype


cdef Tensor run_pointwise(Operator op, Variant* variant, PyObject** args, int dtype, Tensor out):
    """Compute into `out`, or into a new tensor if that is None. The caller pins the arguments."""
    cdef Kernel* kernel = variant.forward
    cdef Launch work
    cdef Word words[2]
    cdef Scalar numbers[MAX_INPUTS]
    cdef int64_t shape[MAX_DIMS]
    cdef const Array* model = NULL
    cdef const Array* array
    cdef PyObject* arg
    cdef int i, ndim = 0
    cdef bint on_host = True, uniform = True
    cdef int out_dtype = (
        BOOL if op.returns == RETURNS_BOOL
        else real_code(dtype) if op.returns == RETURNS_REAL else dtype
    )
    cdef list copies = None

    for i in range(op.count):
        if op.types[i] <= MASK and holds_tensor(args[i]):
            array = &(<Tensor>args[i]).array
            on_host = on_host and array.on_host
            if model == NULL or model.ndim == 0:
                model = array
            elif array.ndim and not has_shape(array, model.ndim, model.shape):
                uniform = False
    if not uniform:
        model = NULL
        for i in range(op.count):
            if op.types[i] <= MASK and holds_tensor(args[i]):
                ndim = broadcast_into(shape, ndim, &(<Tensor>args[i]).array)
        for i in reversed(range(op.count)):
            if op.types[i] <= MASK and holds_tensor(args[i]):
                if has_shape(&(<Tensor>args[i]).array, ndim, shape):
                    model = &(<Tensor>args[i]).array
    cdef Device device = host if on_host else common_device(op, args)
    cdef bint in_place = out is not None
    if in_place and model != NULL:
        check_target(out, device, out_dtype, model.ndim, model.shape)
    elif in_place:
        check_target(out, device, out_dtype, ndim, shape)
    elif model == NULL:
        out = allocate(device, out_dtype, ndim, shape)
    elif model.contiguous:
        out = allocate(device, out_dtype, model.ndim, model.shape)
    else:
        out = allocate_like(device, out_dtype, model)

    begin(&work, basic(MAP), words, 2)
    add(&work, out)
    for i in range(kernel.input_count):
        arg = args[kernel.operands[i]]
        if not holds_tensor(arg):
            read_number(<object>arg, &numbers[i])
            if dtype < FLOAT16 and BOOL != numbers[i].array.dtype != INT64:
                dtype = read_huge_integer(op, <object>arg, &numbers[i], dtype)
            add_constant(&work, &numbers[i].array)
            continue
        if in_place and arg != <PyObject*>out and clobbers(&out.array, &(<Tensor>arg).array):
            copies = [duplicate(<Tensor>arg), copies]
            arg = <PyObject*>copies[0]
        add(&work, <Tensor>arg)
    words[0].address, words[1].integer = kernel, dtype
    if BOOL < out_dtype < UINT64 and has_unfit_operand(op, args, dtype):
        words[1].integer = INT64
        return run_checked(op, &work, out)
    launch(&work, device)
    return out


cdef bint has_unfit_operand(Operator op, PyObject** args, int dtype) except -1:
    """Whether a number or a 0-d tensor lies outside `dtype`, which it was too weak to widen."""
    cdef int64_t count = <int64_t>1 << 8 * itemsize(dtype)
    cdef int64_t least = -count // 2 if DTYPES[dtype].is_signed else 0
    cdef int i
    for i in range(op.count):
        value = <object>args[i]
        if holds_tensor(args[i]):
            if op.types[i] == MASK or promote((<Tensor>value).array.dtype, dtype) == dtype:
                continue
            value = value.item() if value.numel() == 1 and not value.is_meta else count
        if isinstance(value, (int, float)) and not least <= value < least + count:
            if MASK in op.types[:op.count] and (<object>args[i] is value or value != count):
                check_fits(value, dtype)  # A value to select is stored as `fill_` would store it.
            elif not op.declaration.wraps:
                return True
    return False


cdef Tensor run_checked(Operator op, Launch* work, Tensor out):
    """Compute in int64, and refuse a result that only wrapping around would fit into `out`."""
    cdef Device device = out.storage.device
    cdef Tensor exact = allocate_like(device, INT64, &out.array)
    work.operands[0], work.storages[0] = &exact.array, <PyObject*>exact.storage
    launch(work, device)
    require(
        ops.eq(converted(exact, device, out.array.dtype, True), exact), RuntimeError,
        f"{op.name}(): an argument and the result cannot be converted to type {out.dtype} without "
        "overflow",
        waits=True,
    )
    copy_into(out, exact)
    return out


cdef int check_target(
    Tensor out, Device device, int dtype, int ndim, const int64_t* shape
) except -1:
    if not has_shape(&out.array, ndim, shape):
        raise RuntimeError(
            f"output with shape {list(out.shape)} doesn't match the broadcast shape "
            f"{list(make_tuple(shape, ndim))}"
        )
    if kind_of(dtype) > kind_of(out.array.dtype):
        raise RuntimeError(
            f"result type {dtype_of(dtype)} can't be cast to the desired output type {out.dtype}"
        )
    if out.storage.device is not device:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{device} and {out.storage.device}!"
        )
    return 0


cdef int add_into(Tensor target, Tensor addend) except -1:
    """For tensors of one shape and device, where `target` has no repeated elements."""
    cdef Launch work
    cdef Word words[2]
    if clobbers(&target.array, &addend.array):
        addend = duplicate(addend)
    words[0].address, words[1].integer = addition(), target.array.dtype
    begin(&work, basic(MAP), words, 2)
    add(&work, target)
    add(&work, target)
    add(&work, addend)
    return launch(&work, target.storage.device)
