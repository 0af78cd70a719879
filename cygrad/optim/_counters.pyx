"""The numbers in an optimiser's state, such as "step": tensors that Python follows without reading.

Python remembers what it wrote, and the launch that writes the next value refuses if it finds
another. Only then is the tensor read. A version would not do for that check: writes through
`.data`, an array or another process leave it as it was.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN, isnan

from cygrad._backends.interface cimport (
    FLOAT32, FLOAT64, MAY_RAISE, Launch, Primitive, Word, declare,
)
from cygrad._core.dispatch.launch cimport add as add_operand, begin, launch
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, SUBCLASS


class _Outdated(RuntimeError):
    pass


cdef Primitive* replace_number = declare("replace_number", "u:Ff", MAY_RAISE)
cdef tuple outdated = (_Outdated, "an optimizer's count is not the one that this step was made for")


cdef bint is_plain(object value) noexcept:
    if not isinstance(value, Tensor):
        return False
    cdef Tensor counter = <Tensor>value
    return (
        counter.array.numel == 1 and counter.array.on_host
        and (counter.array.dtype == FLOAT32 or counter.array.dtype == FLOAT64)
        and not counter.flags & ~(REQUIRES_GRAD | SUBCLASS)
        and not counter.storage.readonly and not counter.storage.inference
    )


cdef inline double rounded(Tensor counter, double value) noexcept:
    return <float>value if counter.array.dtype == FLOAT32 else value


cdef inline double changed(Tensor counter, double old, double keep, double add) noexcept:
    return rounded(counter, old * rounded(counter, keep) + add if keep else add)


cdef int store(Tensor counter, double expected, double value) except -1:
    """With NaN, nothing is expected."""
    cdef Word words[3]
    cdef Launch work
    words[0].integer, words[1].real, words[2].real = not isnan(expected), expected, value
    begin(&work, replace_number, words, 3)
    work.object = <PyObject*>outdated
    add_operand(&work, counter)
    launch(&work, counter.storage.device)
    counter.storage.version += 1
    return 0


@cython.final
@cython.binding(False)
cdef class Counters:
    """One optimiser's. A step changes them as it plans, and then calls `finish` or `undo`."""

    def __cinit__(self, tuple keys not None):
        self.keys, self.written, self.replaced = keys, [], []

    cdef int select(self, Py_ssize_t position, object state) except -1:
        cdef size_t needed = (position + 1) * len(self.keys)
        if position < 0 or position >> 40:
            raise IndexError(f"no parameter has position {position}")
        if self.guesses.size() < needed:
            self.guesses.resize(needed, NAN)
        self.position, self.state = position, state
        return 0

    cdef double change(self, str key, double start, double keep, double add) except? -1:
        """Make the entry `keep * entry + add`, and return that. A new state has `start`."""
        counter = self.state[key]
        if not is_plain(counter):
            self.old = float(counter)
            self.replaced.append((self.state, key, counter))
            self.state[key] = counter + 1 if key == "step" else counter * keep + add
            return float(self.state[key])
        cdef size_t place = self.position * len(self.keys)
        place += 0 if key is self.keys[0] else self.keys.index(key)
        cdef double value = self.guesses[place]
        value = rounded(<Tensor>counter, start) if isnan(value) else value
        value = self.change_in_place(<Tensor>counter, value, keep, add)
        self.guesses[place] = value
        return value

    cdef double change_in_place(
        self, Tensor counter, double guess, double keep, double add
    ) except? -1:
        cdef size_t last = len(self.written)
        self.old_values.resize(last + 1)
        self.old_values[last] = NAN
        self.written.append(counter)
        try:
            if isnan(guess):
                raise _Outdated
            store(counter, guess, changed(counter, guess, keep, add))
        except _Outdated:
            guess = counter.item()
            store(counter, NAN, changed(counter, guess, keep, add))
        if last < self.old_values.size():
            self.old_values[last] = guess
        self.old = guess
        return changed(counter, guess, keep, add)

    def count_step(self, Py_ssize_t position, state):
        """Go on to the optimiser's parameter at `position`. Raise its "step", and return that."""
        self.select(position, state)
        return self.change("step", 0, 1, 1)

    def multiply(self, str key not None, double factor):
        """Return the new value of an entry that starts at 1."""
        return self.change(key, 1, factor, 0)

    def replace(self, str key not None, start, value):
        """Return the old value of an entry that starts at `start`: a tensor, if the new is one."""
        if not isinstance(value, Tensor):
            self.change(key, start, 0, value)
            return self.old
        old = self.state[key]
        self.replaced.append((self.state, key, old))
        if not isinstance(old, Tensor):
            self.state[key] = value
            return old
        self.state[key] = value.to(old.device, old.dtype)
        return old.detach().to(dtype_of(FLOAT64)).reshape(())

    def undo(self):
        cdef Py_ssize_t i
        for i in reversed(range(len(self.written))):
            if is_plain(self.written[i]) and not isnan(self.old_values[i]):
                store(<Tensor>self.written[i], NAN, self.old_values[i])
        for state, key, old in reversed(self.replaced):
            state[key] = old
        self.finish()

    def finish(self):
        del self.written[:], self.replaced[:]
        self.state = None
