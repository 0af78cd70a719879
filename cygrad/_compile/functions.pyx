"""The callables that `compile` and `compiler.disable` give."""

cimport cython
from cpython.object cimport PyObject, PyObject_Call
from libc.stdint cimport int64_t

import copy
import functools
import sys
from types import MethodType

from cygrad._compile cimport queueing
from cygrad._compile.books cimport Book
from cygrad._core.dispatch cimport deferral, following
from cygrad._core.dispatch.modes cimport ThreadState, thread_state

from cygrad._compile import brief_calls, passages, scope  # no-cython-lint


@cython.final
@cython.binding(False)
cdef class CompiledFunction:
    """Calls `function`, and follows its operators with the records in `book`, if there is one."""

    cdef readonly object _function
    cdef readonly Book _book
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function, Book book):
        self._function, self._book = function, book
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *args, **kwargs):
        cdef ThreadState* thread = thread_state()
        cdef PyObject* outer = thread.book
        cdef Book book = self._book
        if book is None or outer == NULL or outer == <PyObject*>None:
            thread.book = <PyObject*>book
        cdef int64_t queued = queueing.launch_count
        cdef bint is_reason = True
        if book is not None:
            book.begin_call()
            is_reason = book.has_queued or not book.is_resting
        following.reasons += is_reason
        try:
            return PyObject_Call(self._function, args, kwargs)
        finally:
            following.reasons -= is_reason
            thread.book = outer
            if outer == NULL:
                deferral.settle(NULL)
            if book is not None and queueing.launch_count != queued:
                book.has_queued = True

    def __get__(self, instance, owner):
        if instance is None or not hasattr(type(self._function), "__get__"):
            return self
        bound = self._function.__get__(instance, owner)
        if type(bound) is MethodType and bound.__func__ is self._function:
            return MethodType(self, bound.__self__)
        return self if bound is self._function else CompiledFunction(bound, self._book)

    def __getattr__(self, name):
        return getattr(self._function, name)

    def __setattr__(self, name, value):
        if is_shared(self._function, name):
            setattr(self._function, name, value)
        else:
            vars(self)[name] = value

    def __delattr__(self, name):
        if is_shared(self._function, name):
            delattr(self._function, name)
        elif vars(self).pop(name, self) is self:
            raise AttributeError(name)

    def __repr__(self):
        return repr(self._function)

    def __reduce__(self):
        found = sys.modules.get(getattr(self, "__module__", None))
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is self:  # As a decorator, it has taken the function's name.
            return self.__qualname__
        return compiled_again, (self._function, self._book is not None)

    def __deepcopy__(self, memo):
        function = copy.deepcopy(self._function, memo)
        if function is self._function:
            return self
        return compiled_again(function, self._book is not None)


cdef bint is_shared(object function, str name) except -1:
    """Whether an attribute is set on the original, whose code may read it. A method takes none."""
    return not (name.startswith("__") and name.endswith("__") or type(function) is MethodType)


def compiled_again(function, follows):
    # Pickles name this function, so it keeps its name and arguments.
    return CompiledFunction(function, scope.new_book() if follows else None)
