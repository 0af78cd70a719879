"""The tensor header. Methods that need operators or the graph are added by the layers above."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject, inquiry, traverseproc, visitproc
from cpython.ref cimport Py_CLEAR, Py_XINCREF

import operator
import time

from cygrad._backends.interface cimport KIND_COMPLEX, KIND_FLOAT, MAX_DIMS, itemsize, kind_of
from cygrad._core.autograd.node cimport TAPE, leave_output
from cygrad._core.autograd.tape cimport Tape, is_tape
from cygrad._core.dispatch cimport deferral
from cygrad._core.tensor.devices cimport host, meta
from cygrad._core.tensor.dtypes cimport default_code, dtype_of
from cygrad._core.tensor.lifetime cimport drop, hide, unlink
from cygrad._core.tensor.pools cimport Destructor, Py_TYPE, has_weak_references, replace_destructor
from cygrad._core.tensor.recycling cimport tensors
from cygrad._core.tensor.size cimport count_elements, make_size, make_tuple, wrap_dim
from cygrad._core.tensor.sparsity cimport refuse_sparse
from cygrad._core.tensor.storage cimport new_storage


cdef extern from "../tensor/type_slots.h":
    ctypedef object (*Constructor)(PyTypeObject* cls, PyObject* args, PyObject* kwargs)
    Constructor replace_constructor(object cls, Constructor constructor)
    void set_dict_offset(object cls, Py_ssize_t offset)
    int set_type_attribute(object cls, object name, object value) except -1
    object PyObject_GenericGetDict(object obj, void* context)


@cython.binding(False)
cdef class Tensor:
    """Tensor(*args, device=None)\n--\n
    An n-dimensional array that can record the operators applied to it.

    `cygrad.tensor` and the factories make one. The class itself takes lengths, a sequence or a
    tensor.
    """

    def __dealloc__(self):
        cdef PyObject* gradient = <PyObject*>self.gradient
        cdef PyObject* base = <PyObject*>self.base
        unlink(&self.link)
        Py_CLEAR(self.attributes)
        if self.array.shape != self.inline_dims:
            PyMem_Free(self.array.shape)
        if is_tape(self.node):
            (<Tape>self.node).leave(self.node_output)
        elif self.node is not None and self.node.output_count > 1:
            leave_output(self.node, self.node_output)
        if self.gradient is not None:
            Py_XINCREF(gradient)
            self.gradient = None
            drop(gradient)
        if self.base is not None and self.base.base is not None:
            Py_XINCREF(base)
            self.base = None
            drop(base)

    @property
    def shape(self):
        """The length of each dimension."""
        return make_size(self.array.shape, self.array.ndim)

    @property
    def ndim(self):
        """The number of dimensions."""
        return self.array.ndim

    @property
    def dtype(self):
        """The type of the elements."""
        return dtype_of(self.array.dtype)

    @property
    def device(self):
        """Where the elements are."""
        return self.storage.device

    @property
    def _base(self):
        return self.base

    @property
    def _version(self):
        if self.storage.inference:
            raise RuntimeError("Inference tensors do not track version counter.")
        return self.storage.version

    def size(self, dim=None):
        """The shape, or the length of one dimension."""
        if dim is None:
            return make_size(self.array.shape, self.array.ndim)
        return self.array.shape[existing_dim(self, dim)]

    def stride(self, dim=None):
        """How many elements lie between neighbours in each dimension, or in one."""
        if self.flags & SPARSE:
            refuse_sparse("stride()")
        if dim is None:
            return make_tuple(self.array.strides, self.array.ndim)
        return self.array.strides[existing_dim(self, dim)]

    def dim(self):
        """The number of dimensions."""
        return self.array.ndim

    def numel(self):
        """The number of elements."""
        return self.array.numel

    def element_size(self):
        """The bytes in one element."""
        return itemsize(self.array.dtype)

    def storage_offset(self):
        """How many elements into its memory block the tensor starts."""
        if self.flags & SPARSE:
            refuse_sparse("storage_offset()")
        self.storage.placed = True
        return (self.array.data - self.storage.data) // itemsize(self.array.dtype)

    def data_ptr(self):
        """The address of the first element, or 0 if there is none."""
        if self.flags & SPARSE:
            refuse_sparse("data_ptr()")
        if self.storage.device is meta:  # Its storage counts as starting at 0.
            return self.storage_offset() * itemsize(self.array.dtype)
        deferral.settle(<PyObject*>self.storage)
        self.storage.lent = True
        return <size_t>self.array.data if self.array.numel else 0

    def is_floating_point(self):
        """Whether the dtype is a real floating-point type."""
        return kind_of(self.array.dtype) == KIND_FLOAT

    def is_complex(self):
        """Whether the dtype is complex."""
        return kind_of(self.array.dtype) == KIND_COMPLEX

    def is_inference(self):
        """Whether the tensor's memory was allocated inside `inference_mode`."""
        return self.storage.inference != 0

    def _is_batched(self):
        return self.batch is not None

    def _is_sparse(self):
        return self.flags & SPARSE != 0

    def _is_view(self):
        return self.base is not None

    def __len__(self):
        if self.array.ndim == 0:
            raise TypeError("len() of a 0-d tensor")
        return self.array.shape[0]

    def __getitem__(self, key):
        return protocol.getitem(self, key)

    def __setitem__(self, key, value):
        protocol.setitem(self, key, value)

    def __delitem__(self, key):
        raise TypeError("Tensor does not support deleting items")

    def __neg__(self):
        return protocol.negate(self)

    def __add__(self, other):
        return protocol.arithmetic(ADD, self, other)

    def __radd__(self, other):
        if is_tensor(<PyObject*>other):  # Python asks a subclass first, even from the right.
            return protocol.arithmetic(ADD, other, self)
        return protocol.arithmetic(ADD, self, other)

    def __sub__(self, other):
        return protocol.arithmetic(SUB, self, other)

    def __rsub__(self, other):
        if is_tensor(<PyObject*>other):
            return protocol.arithmetic(SUB, other, self)
        return protocol.arithmetic(RSUB, self, other)

    def __mul__(self, other):
        return protocol.arithmetic(MUL, self, other)

    def __rmul__(self, other):
        if is_tensor(<PyObject*>other):
            return protocol.arithmetic(MUL, other, self)
        return protocol.arithmetic(MUL, self, other)

    def __truediv__(self, other):
        return protocol.arithmetic(DIV, self, other)

    def __rtruediv__(self, other):
        return protocol.arithmetic(DIV, other, self)

    def __floordiv__(self, other):
        return protocol.arithmetic(FLOOR_DIV, self, other)

    def __rfloordiv__(self, other):
        return protocol.arithmetic(FLOOR_DIV, other, self)

    def __mod__(self, other):
        return protocol.arithmetic(MOD, self, other)

    def __rmod__(self, other):
        return protocol.arithmetic(MOD, other, self)

    def __pow__(self, other):
        return protocol.arithmetic(POW, self, other)

    def __rpow__(self, other):
        return protocol.arithmetic(POW, other, self)

    def __matmul__(self, other):
        return protocol.arithmetic(MATMUL, self, other)

    def __rmatmul__(self, other):
        return protocol.arithmetic(MATMUL, other, self)


cdef int existing_dim(Tensor tensor, object dim) except -1:
    cdef int64_t position = dim if type(dim) is int else operator.index(dim)
    if tensor.array.ndim == 0:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    return wrap_dim(position, tensor.array.ndim)


cdef inline size_t differ(const void* first, const void* second) noexcept:
    return <size_t>first ^ <size_t>second


cdef void recycle(PyObject* obj) noexcept:
    """Stands in for the destructor, which it leaves all but the plainest tensors to."""
    cdef PyObject* none = <PyObject*>None
    cdef PyObject* node = <PyObject*>(<Tensor>obj).node
    cdef PyObject* base = <PyObject*>(<Tensor>obj).base
    if (
        differ(Py_TYPE(obj), <PyTypeObject*>Tensor) | (<Tensor>obj).flags & RARE
        | differ((<Tensor>obj).array.shape, (<Tensor>obj).inline_dims)
        | <size_t>(<Tensor>obj).attributes | differ(<PyObject*>(<Tensor>obj).gradient, none)
        | differ(<PyObject*>(<Tensor>obj)._hooks, none) | has_weak_references(obj)
        or (<Tensor>obj).link.previous == NULL
        or node != none and (<Node>node).output_count > 1
        or base != none and (<Tensor>base).base is not None
    ):
        destroy(obj)
        return
    unlink(&(<Tensor>obj).link)
    if node != none:
        if (<Node>node).role == TAPE:
            (<Tape>node).leave((<Tensor>obj).node_output)
        (<Tensor>obj).node = None
    if base != none:
        (<Tensor>obj).base = None
    (<Tensor>obj).storage = None
    if not tensors.has_room():
        destroy(obj)
        return
    (<Tensor>obj).flags = (<Tensor>obj).node_output = 0
    (<Tensor>obj).origin = ORDINARY
    (<Tensor>obj).accumulator = NULL
    tensors.put(obj)


cdef inline Tensor blank_tensor():
    cdef Tensor tensor = <Tensor>tensors.take() if tensors.count else Tensor.__new__(Tensor)
    hide(&tensor.link, <PyObject*>tensor)
    return tensor


cdef inline int set_ndim(Tensor tensor, int ndim) except -1:
    cdef int64_t* dims = tensor.inline_dims
    if ndim > INLINE_DIMS:
        if ndim > MAX_DIMS:
            raise RuntimeError(f"a tensor has at most {MAX_DIMS} dimensions, got {ndim}")
        dims = <int64_t*>PyMem_Malloc(2 * ndim * sizeof(int64_t))
        if dims == NULL:
            raise MemoryError()
    if tensor.array.shape != NULL and tensor.array.shape != tensor.inline_dims:
        PyMem_Free(tensor.array.shape)
    tensor.array.shape = dims
    tensor.array.strides = dims + ndim
    tensor.array.ndim = ndim
    tensor.form = 0
    return 0


cdef Tensor new_header(Storage storage, char* data, int dtype, int ndim):
    """A tensor whose shape and strides the caller fills in, and then seals."""
    cdef Tensor tensor = blank_tensor()
    set_ndim(tensor, ndim)
    tensor.storage = storage
    tensor.array.data = data
    tensor.array.dtype = dtype
    tensor.array.on_host = storage.device is host
    return tensor


cdef Tensor laid_out(Storage storage, char* data, const Array* layout, uint64_t form):
    """A whole header. The strides of `layout` lie straight after its shape."""
    cdef Tensor tensor = blank_tensor()
    cdef int64_t* dims
    cdef int i
    set_ndim(tensor, layout.ndim)
    dims = tensor.array.shape
    for i in range(layout.ndim):
        dims[2 * i], dims[2 * i + 1] = layout.shape[2 * i], layout.shape[2 * i + 1]
    tensor.storage = storage
    tensor.form = form
    tensor.array.data = data
    tensor.array.numel = layout.numel
    tensor.array.dtype = layout.dtype
    tensor.array.contiguous = layout.contiguous
    tensor.array.on_host = layout.on_host
    return tensor


cdef int seal(Tensor tensor) except -1:
    cdef Array* array = &tensor.array
    cdef int64_t step = 1
    cdef int i
    array.numel = count_elements(array.shape, array.ndim)
    array.contiguous = True
    tensor.form = 0
    if array.numel > 1:
        for i in reversed(range(array.ndim)):
            if array.shape[i] != 1 and array.strides[i] != step:
                array.contiguous = False
            step *= array.shape[i]
    return 0


cdef Tensor allocate(Device device, int dtype, int ndim, const int64_t* shape):
    """A contiguous tensor of unset values."""
    cdef int64_t numel = count_elements(shape, ndim), step = 1
    cdef Storage storage = new_storage(device, numel * itemsize(dtype))
    cdef Tensor tensor = new_header(storage, storage.data, dtype, ndim)
    cdef int i
    for i in reversed(range(ndim)):
        tensor.array.shape[i] = shape[i]
        tensor.array.strides[i] = step
        step *= shape[i] or 1
    tensor.array.numel = numel
    tensor.array.contiguous = True
    return tensor


cdef inline int copy_header(Tensor tensor, Tensor source, Storage storage) except -1:
    cdef int i
    set_ndim(tensor, source.array.ndim)
    for i in range(2 * source.array.ndim):
        tensor.array.shape[i] = source.array.shape[i]
    tensor.array.data = source.array.data
    tensor.array.numel = source.array.numel
    tensor.array.dtype = source.array.dtype
    tensor.array.contiguous = source.array.contiguous
    tensor.array.on_host = source.array.on_host
    tensor.storage = storage
    tensor.flags = tensor.flags & ~SPARSE | source.flags & SPARSE
    if source.batch is not tensor.batch:
        tensor.batch = source.batch
        tensor.flags = tensor.flags & ~BATCHED | source.flags & BATCHED
    return 0


cdef Tensor alias(Tensor source):
    """The same elements and version counter, with no history."""
    cdef Tensor tensor = blank_tensor()
    copy_header(tensor, source, source.storage)
    return tensor


cdef Tensor alias_as(object cls, Tensor source):
    """`alias` as an instance of `cls`."""
    cdef Tensor tensor
    cdef tuple no_arguments = ()
    if not (isinstance(cls, type) and Tensor in (<type>cls).__mro__):
        raise TypeError(f"expected a subclass of Tensor, but got {cls!r}")
    cdef bint spreads = cls is not Tensor and cls._results_take_class
    tensor = <Tensor>blank_instance(<PyTypeObject*>cls, <PyObject*>no_arguments, NULL)
    copy_header(tensor, source, source.storage)
    if spreads:
        tensor.flags |= SUBCLASS
    return tensor


cdef int rebind(Tensor tensor, Tensor source, Storage storage) except -1:
    """Give a live tensor the layout of `source`, over `storage`."""
    if tensor.pins:
        deadline = time.monotonic() + 10
        while tensor.pins:
            if time.monotonic() > deadline:
                raise RuntimeError("cannot replace the data of a tensor that an operator is using")
            time.sleep(1e-5)
    if tensor is source:
        tensor.storage = storage
        return 0
    return copy_header(tensor, source, storage)


def install(str name not None, value):
    """Add an attribute to `Tensor`, which Python otherwise holds immutable."""
    set_type_attribute(Tensor, name, value)


cdef list type_names = []  # The type keeps only a pointer to its name.


def rename(str name not None):
    """Change the dotted name of `Tensor`, and with it `__module__`."""
    type_names.append(name.encode())
    (<PyTypeObject*>Tensor).tp_name = <bytes>type_names[len(type_names) - 1]


cdef object construct(PyTypeObject* cls, PyObject* args, PyObject* kwargs):
    cdef int64_t length = 0
    cdef dict keywords = {} if kwargs == NULL else <dict>kwargs
    if <tuple>args or keywords:
        source = <Tensor?>Tensor._from_arguments(*<tuple>args, **keywords)
        return source.as_subclass(<object>cls) if source.flags else alias_as(<object>cls, source)
    return alias_as(<object>cls, allocate(host, default_code(), 1, &length))


cdef int traverse(PyObject* obj, visitproc visit, void* context) noexcept:
    cdef PyObject* attributes = (<Tensor>obj).attributes
    cdef int stop = visit(attributes, context) if attributes != NULL else 0
    return stop or traverse_fields(obj, visit, context)


cdef int clear(object obj) noexcept:
    # The storage stays, so that the header never dangles.
    cdef Tensor tensor = <Tensor>obj
    cdef Node node = tensor.node
    tensor.node = None
    if is_tape(node):
        (<Tape>node).leave(tensor.node_output)
    Py_CLEAR(tensor.attributes)
    tensor.tangents = tensor._hooks = tensor.gradient = tensor.base = None
    return 0


cdef Py_ssize_t attributes_offset() except -1:
    cdef Tensor sample = allocate(host, 0, 0, NULL)
    return <char*>&sample.attributes - <char*><PyObject*>sample


def instance_dict(Tensor tensor not None):
    return PyObject_GenericGetDict(tensor, NULL)


# Every tensor that Python code can make has a header, while the hot path skips the constructor.
cdef Destructor destroy = replace_destructor(<PyTypeObject*>Tensor, recycle)
cdef Constructor blank_instance = replace_constructor(Tensor, construct)
cdef traverseproc traverse_fields = (<PyTypeObject*>Tensor).tp_traverse
(<PyTypeObject*>Tensor).tp_traverse = <traverseproc>traverse
(<PyTypeObject*>Tensor).tp_clear = <inquiry>clear
set_dict_offset(Tensor, attributes_offset())
install("__dict__", property(instance_dict))
install("_results_take_class", True)
