"""The quick test for `__torch_function__`, and wrappers that put it before a function."""

cimport cython
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.object cimport Py_EQ, Py_NE, Py_TYPE, PyTypeObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from cpython.type cimport PyType_Check

from importlib import import_module
from types import MethodType

from cygrad._core.dispatch.modes cimport UNTRACKED, thread_state
from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.tensor.tensor import install


cdef extern from "../tensor/type_slots.h":
    void enable_vectorcall(object cls, Py_ssize_t offset, bint is_method)
    Py_ssize_t PyVectorcall_NARGS(size_t count)
    object PyVectorcall_Call(object function, tuple args, dict kwargs)
    object PyObject_Vectorcall(object function, PyObject** args, size_t count, PyObject* keywords)
    PyObject* _PyType_Lookup(PyTypeObject* cls, object name)


ctypedef object (*VectorCall)(object function, PyObject** args, size_t count, PyObject* keywords)

UNTAKEN = object()
cdef Py_ssize_t open_modes = 0  # On all threads.
cdef object protocol = None
# The homes of the public functions that compute on tensors, or make them.
cdef tuple HOMES = (
    "cygrad._ops.", "cygrad.nn._", "cygrad._core.tensor.factories", "cygrad._core.tensor.queries",
    "cygrad._core.tensor.constructors", "cygrad._core.tensor.generators",
)
cdef frozenset NEVER_OFFERED = frozenset({
    "is_tensor", "frombuffer", "manual_seed", "seed", "initial_seed", "get_rng_state",
    "set_rng_state",
})
# Their argument is data of any kind, so only a mode sees them.
cdef frozenset CONVERSIONS = frozenset({"tensor", "as_tensor", "asarray"})


cdef object loaded_protocol():
    global protocol
    if protocol is None:
        protocol = import_module("cygrad._core.dispatch.torch_function")
    return protocol


def _default(cls, func, types, args=(), kwargs=None):
    """Call `func` as if no subclass overrode it, and give its tensors this class."""
    return loaded_protocol().call_as(cls, func, types, args, kwargs)


def _disabled(func, types, args=(), kwargs=None):
    """As a class's `__torch_function__`, this makes its instances act as plain tensors."""
    return loaded_protocol().call_as(None, func, types, args, kwargs)


default = classmethod(_default)
disabled = staticmethod(_disabled)
cdef object default_method = default, disabled_method = disabled, disabled_function = _disabled


cdef inline bint class_overrides(PyTypeObject* kind) noexcept:
    cdef PyObject* found = _PyType_Lookup(kind, "__torch_function__")
    return not (
        found == NULL or found == <PyObject*>default_method
        or found == <PyObject*>disabled_method or found == <PyObject*>disabled_function
    )


def overrides(kind):
    """Whether a class has a `__torch_function__` of its own."""
    return PyType_Check(kind) and class_overrides(<PyTypeObject*>kind)


cdef inline bint value_overrides(PyObject* value) noexcept:
    if type(<object>value) is Tensor or type(<object>value) is int or type(<object>value) is float:
        return False
    return class_overrides(Py_TYPE(<object>value))


cdef bint may_be_taken(PyObject** args, Py_ssize_t count, PyObject* keywords) noexcept:
    cdef Py_ssize_t i, j
    if open_modes:
        return True
    if keywords != NULL:
        count += PyTuple_GET_SIZE(<object>keywords)
    for i in range(count):
        if value_overrides(args[i]):
            return True
        if isinstance(<object>args[i], tuple):
            for j in range(PyTuple_GET_SIZE(<object>args[i])):
                if value_overrides(PyTuple_GET_ITEM(<object>args[i], j)):
                    return True
        elif isinstance(<object>args[i], list):
            for j in range(PyList_GET_SIZE(<object>args[i])):
                if value_overrides(PyList_GET_ITEM(<object>args[i], j)):
                    return True
    return False


cdef object offer(object function, PyObject** args, Py_ssize_t count, PyObject* keywords):
    if thread_state().modes & UNTRACKED:
        return UNTAKEN
    names = () if keywords == NULL else <tuple>keywords
    return loaded_protocol().offer(
        function,
        tuple([<object>args[i] for i in range(count)]),
        {name: <object>args[count + i] for i, name in enumerate(names)},
        UNTAKEN,
    )


def begin_use():
    """From now on, operators and the methods of `Tensor` look for overrides."""
    global in_use
    if not in_use:
        in_use = True
        loaded_protocol().wrap_members()


def count_modes(Py_ssize_t change):
    global open_modes
    begin_use()
    open_modes += change


@cython.final
@cython.binding(False)
cdef class Overridable:
    """A function whose calls `__torch_function__` may take. It equals the function itself."""

    cdef VectorCall entry
    cdef object function
    cdef readonly bint converts, differentiates
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function, str module not None, str name not None):
        self.entry = call_overridable
        self.function = self.__wrapped__ = function
        self.converts = name in CONVERSIONS
        self.differentiates = name.rpartition(".")[2] in ("backward", "grad")
        self.__module__, self.__qualname__ = module, name
        self.__name__ = name.rpartition(".")[2]
        self.__doc__ = function.__doc__

    def __call__(self, *args, **kwargs):  # Calls bypass this, but `Callable` looks for it.
        return PyVectorcall_Call(self, args, kwargs)

    def __get__(self, instance, owner):
        # As a class's attribute, `zeros` stays a function, as PyTorch's compiled ones do.
        is_method = self.__qualname__.startswith("Tensor.") or self.__module__ != "cygrad"
        return MethodType(self, instance) if is_method and instance is not None else self

    def __richcmp__(self, other, int op):
        if op != Py_EQ and op != Py_NE:
            return NotImplemented
        return (other is self or other is self.function) == (op == Py_EQ)

    def __hash__(self):
        return hash(self.function)

    def __repr__(self):
        return f"<function {self.__qualname__}>"

    def __reduce__(self):
        return self.__qualname__


cdef object call_overridable(object callee, PyObject** args, size_t count, PyObject* keywords):
    cdef Overridable wrapper = <Overridable>callee
    cdef Py_ssize_t given = PyVectorcall_NARGS(count)
    if open_modes or in_use and wrapper.differentiates or (
        not wrapper.converts and may_be_taken(args, given, keywords)
    ):
        result = offer(callee, args, given, keywords)
        if result is not UNTAKEN:
            return result
    return PyObject_Vectorcall(wrapper.function, args, count, keywords)


@cython.final
@cython.binding(False)
@cython.no_gc_clear
cdef class OverridableAttribute:
    """An attribute of `Tensor`. On the class it is the descriptor that it wraps."""

    cdef object descriptor, getter

    def __cinit__(self, descriptor):
        if Py_TYPE(descriptor).tp_descr_get == NULL:
            raise TypeError(f"expected a descriptor, but got {type(descriptor).__name__}")
        self.descriptor, self.getter = descriptor, descriptor.__get__

    def __get__(self, instance, owner):
        cdef PyObject* arg = <PyObject*>instance
        if instance is None:
            return self.descriptor
        if open_modes or value_overrides(arg):
            result = offer(self.getter, &arg, 1, NULL)
            if result is not UNTAKEN:
                return result
        return Py_TYPE(self.descriptor).tp_descr_get(self.descriptor, instance, owner)

    def __set__(self, instance, value):
        cdef PyObject* args[2]
        args[0], args[1] = <PyObject*>instance, <PyObject*>value
        setter = self.descriptor.__set__
        if not (open_modes or value_overrides(args[0])) or offer(setter, args, 2, NULL) is UNTAKEN:
            setter(instance, value)

    def __delete__(self, instance):
        self.descriptor.__delete__(instance)


def overridable(value, str module not None, str name not None):
    """`value` for a public module: wrapped if it is a function that computes on tensors."""
    if (
        str(getattr(value, "__module__", "")).startswith(HOMES) or name in CONVERSIONS
    ) and callable(value) and not isinstance(value, type) and name not in NEVER_OFFERED:
        return Overridable(value, module, name)
    return value


def make_overridable(dict namespace not None):
    """Do that for every public name of a module."""
    for name, value in namespace.items():
        if not name.startswith("_"):
            namespace[name] = overridable(value, namespace["__name__"], name)


cdef Overridable sample = Overridable(len, "", "")
enable_vectorcall(Overridable, <char*>&sample.entry - <char*><PyObject*>sample, False)
install("__torch_function__", default)
install("__torch_dispatch__", disabled)
