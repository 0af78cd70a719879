"""What every forward pass asks of a module: a call, and a member by its name or its position."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.object cimport Py_TYPE, PyObject, PyObject_Call, PyObject_GenericGetAttr, PyTypeObject
from cpython.type cimport PyType_Modified

from collections import OrderedDict
from itertools import islice


cdef extern from "Python.h":
    object PyObject_GenericGetDict(object obj, void* context)
    Py_ssize_t PyDict_GET_SIZE(object dictionary)
    PyObject* _PyType_Lookup(PyTypeObject* cls, object name)

    ctypedef struct AttributeSlot "PyTypeObject":
        object (*tp_getattro)(object obj, object name)
        object (*tp_new)(PyTypeObject* cls, PyObject* args, PyObject* kwargs)
        PyObject* tp_dict


cdef tuple REGISTRIES = ("_parameters", "_modules", "_buffers")
cdef tuple HOOKS = (
    "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"
)
cdef tuple shared_hooks = tuple(OrderedDict() for _ in HOOKS)

# The hooks that apply to every module, under the names that each module keeps its own.
global_hooks = dict(zip(HOOKS, shared_hooks))


cdef inline bint has_hooks(object module, object state) except -1:
    cdef PyObject* hooks
    for shared in shared_hooks:
        if PyDict_GET_SIZE(shared):
            return True
    for name in HOOKS:
        hooks = PyDict_GetItemWithError(state, name)
        if hooks == NULL:
            raise AttributeError(
                f"'{type(module).__name__}' object has no attribute '{name}': its __init__ must "
                "call super().__init__()"
            )
        if not isinstance(<object>hooks, dict) or PyDict_GET_SIZE(<object>hooks):
            return True
    return False


@cython.auto_pickle(False)
cdef class CallsForward:
    """Gives `Module` a C slot for calls. It has no fields, so it mixes with any other base."""

    def __call__(self, *args, **kwargs):
        state = PyObject_GenericGetDict(self, NULL)
        cdef PyObject* compiled = PyDict_GetItemWithError(state, "_compiled_call")
        if compiled != NULL:
            return (<object>compiled)(self, args, kwargs)
        return call_with_state(self, state, args, kwargs)


# With `object`'s own constructor, a module can be made and copied whatever its other bases are.
(<AttributeSlot*><PyObject*>CallsForward).tp_new = (<AttributeSlot*><PyObject*>object).tp_new
(<dict>(<AttributeSlot*><PyObject*>CallsForward).tp_dict).pop("__new__", None)
PyType_Modified(CallsForward)


cdef inline object call_with_state(object module, object state, tuple args, dict kwargs):
    if has_hooks(module, state):
        return module._call_with_hooks(args, kwargs)
    return PyObject_Call(module.forward, args, kwargs)


def call_module(CallsForward module not None, tuple args not None, dict kwargs not None):
    # Pickles of a module that was compiled in place name this function.
    return call_with_state(module, PyObject_GenericGetDict(module, NULL), args, kwargs)


cdef object find_registered(object module, object state, object name):
    cdef PyObject* found
    for kind in REGISTRIES:
        found = PyDict_GetItemWithError(state, kind)
        if found == NULL:
            continue
        registry = <object>found
        if type(registry) is dict:
            found = PyDict_GetItemWithError(registry, name)
            if found != NULL:
                return <object>found
        elif name in registry:
            return registry[name]
    raise AttributeError(f"'{type(module).__name__}' object has no attribute '{name}'")


def registered_attribute(module, name):
    """The parameter, submodule or buffer of this name. This is `Module.__getattr__`."""
    return find_registered(module, PyObject_GenericGetDict(module, NULL), name)


cdef object get_attribute(object module, object name):
    """Ordinary lookup and then `registered_attribute`, with no exception in between."""
    cdef PyObject* found
    if _PyType_Lookup(Py_TYPE(module), name) != NULL:
        try:
            return PyObject_GenericGetAttr(module, name)
        except AttributeError:
            return registered_attribute(module, name)
    state = PyObject_GenericGetDict(module, NULL)
    found = PyDict_GetItemWithError(state, name)
    return <object>found if found != NULL else find_registered(module, state, name)


def key_at(registry, Py_ssize_t position):
    """The key at a position, found at once in a dict from which nothing has been deleted."""
    cdef Py_ssize_t entry = len(registry)
    cdef PyObject* key
    if not 0 <= position < entry:
        raise IndexError(f"index {position} is out of range")
    # If no entry lies beyond the length then there are no gaps, and entries are positions.
    if type(registry) is dict and not PyDict_Next(registry, &entry, NULL, NULL):
        if PyDict_Next(registry, &position, &key, NULL):
            return <object>key
    return next(islice(registry, position, None))


def speed_up_attributes(cls):
    """Give a class that overrides no lookup `get_attribute`. A later override takes it back."""
    if not (isinstance(cls, type) and CallsForward in (<type>cls).__mro__):
        raise TypeError(f"expected a subclass of Module, but got {cls!r}")
    if cls.__getattr__ is registered_attribute and cls.__getattribute__ is object.__getattribute__:
        (<AttributeSlot*><PyObject*>cls).tp_getattro = get_attribute
        PyType_Modified(cls)
