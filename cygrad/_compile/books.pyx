"""The records of one compiled function, what they may cost, and why calls were not followed."""

cimport cython
from libc.string cimport memset

import os

import cygrad._core


cdef extern from "Python.h":
    PyObject* current_frame "(PyObject*)PyEval_GetFrame"()


cdef enum:
    MAX_BYTES = 48 << 20
    # Recording is paid for in followed calls. So where nothing repeats, it all but stops.
    FIRST_CREDIT = 400000
    MISSES_PER_CREDIT = 8
    # Looking for the user's line costs as much as a call, so it is done for a sample of misses.
    ALL_NOTED = 256
    NOTED_ONE_IN = 251
    MAX_DEPARTURES = 1000
    # A miss costs time too. So after a trial that was mostly misses, following rests a while.
    FIRST_TRIAL = 64  # These three count calls of the function.
    TRIAL = 8
    LONGEST_REST = 88

cdef str PACKAGE = os.path.dirname(os.path.dirname(cygrad._core.__file__)) + os.sep


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Book:
    def __cinit__(self):
        self.clear()

    def clear(self):
        """Forget all records, and all counts."""
        forget_records(self)
        self.departures = {}
        self.followed = self.missed = self.followed_nodes = self.missed_nodes = 0
        self.calls = self.spent = self.noted = self.followed_before = self.missed_before = 0
        self.is_resting, self.has_queued, self.calls_left = False, False, FIRST_TRIAL

    cdef void begin_call(self) noexcept:
        self.calls += 1
        self.calls_left -= 1
        if self.calls_left >= 0:
            return
        self.is_resting = not self.is_resting and (
            2 * (self.missed - self.missed_before) > 3 * (self.followed - self.followed_before)
        )
        self.calls_left = (min(self.calls // 4, LONGEST_REST) if self.is_resting else TRIAL) - 1
        self.followed_before, self.missed_before = self.followed, self.missed

    cdef int add(self, Signature* signature, Recipe recipe) except -1:
        self.charge(recipe.nbytes() + 16 * signature.words.count)
        if not self.recipes.find(signature.words.items, signature.words.count, signature.hash):
            self.owned.append(recipe)
            self.recipes.insert(
                signature.words.items, signature.words.count, signature.hash,
                <size_t><PyObject*>recipe,
            )
        return 0

    cdef int charge(self, size_t nbytes) except -1:
        if self.nbytes + nbytes > MAX_BYTES:
            forget_records(self)
        self.nbytes += nbytes
        return 0

    cdef bint affords(self, int64_t price) noexcept:
        if self.spent + price > FIRST_CREDIT + self.followed + self.missed // MISSES_PER_CREDIT:
            return False
        self.spent += price
        return True

    cdef int depart(self, str cause) except -1:
        self.noted += 1
        if self.noted > ALL_NOTED and self.noted % NOTED_ONE_IN or current_frame() == NULL:
            return 0
        frame = <object>current_frame()
        while frame.f_back is not None and (<str>frame.f_code.co_filename).startswith(PACKAGE):
            frame = frame.f_back
        key = frame.f_code.co_filename, frame.f_lineno, cause
        if key in self.departures or len(self.departures) < MAX_DEPARTURES:
            weight = NOTED_ONE_IN if self.noted > ALL_NOTED else 1
            self.departures[key] = self.departures.get(key, 0) + weight
        return 0


cdef int forget_records(Book book) except -1:
    book.recipes.clear()
    memset(book.brief_calls, 0, sizeof(book.brief_calls))
    book.owned, book.structures, book.nbytes = [], {}, 0
    return 0
