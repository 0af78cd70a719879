"""Writes down what `_core.watch` reports: a record for each span, and each change of memory.

Every moment and every byte of a thread is charged to its newest open span. That holds even when
spans do not nest, as those of coroutines do not, so self times never overlap or fall below zero.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

import os
import threading

import numpy as np

from cygrad._core.autograd.node cimport Node, borrowed, name_of
from cygrad._core.dispatch cimport watch
from cygrad._core.dispatch.operator cimport INDEX_LIST, Operator
from cygrad._core.dispatch.watch cimport Watcher
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport Tensor, is_tensor


cdef extern from "pythread.h":
    unsigned long native_thread_id "PyThread_get_thread_native_id"()


cdef extern from *:
    """
    #include <chrono>
    static int64_t cygrad_now() {
        auto elapsed = std::chrono::steady_clock::now().time_since_epoch();
        return std::chrono::duration_cast<std::chrono::nanoseconds>(elapsed).count();
    }
    static thread_local uint64_t cygrad_track_recording;
    static thread_local PyObject* cygrad_track;
    """
    int64_t now "cygrad_now"() noexcept
    # This thread's track, borrowed from the recording with this serial number.
    uint64_t track_recording "cygrad_track_recording"
    PyObject* this_track "cygrad_track"


cdef enum Kind:
    OPERATOR
    IN_PLACE
    BUILTIN
    FUNCTION
    BACKWARD
    ANNOTATION


KINDS = ("operator", "in place", "builtin", "function", "backward", "annotation")


ctypedef struct Block:
    int64_t nbytes
    PyObject* device  # Borrowed: devices live for ever.
    size_t array  # The identity of the array that owns the memory, or 0.


ctypedef struct Change:
    int64_t time, nbytes
    PyObject* device
    unsigned long thread
    bint charged  # To a span.


@cython.final
@cython.no_gc
@cython.internal
cdef class Record:
    cdef object name, shapes, note
    cdef Kind kind
    cdef Py_ssize_t index, parent
    cdef unsigned long thread
    cdef int64_t start, end, self_time
    cdef int64_t memory[2]  # On the host, and on GPUs.
    cdef int64_t self_memory[2]
    cdef bint is_open, on_gpu


@cython.final
@cython.no_gc
@cython.internal
cdef class Track:
    """One thread's open spans."""

    cdef list stack
    cdef unsigned long thread
    cdef int64_t charged_until
    cdef int64_t memory[2]


cdef inline Record newest(Track track):
    return <Record>track.stack[len(track.stack) - 1] if track.stack else None


cdef inline void charge(Track track, int64_t time) noexcept:
    cdef Record record = newest(track)
    if record is not None:
        record.self_time += time - track.charged_until
    track.charged_until = time


cdef void end(Track track, Record record, int64_t time) noexcept:
    cdef Py_ssize_t position = len(track.stack) - 1
    charge(track, time)
    record.is_open = False
    record.end = time
    record.memory[0] += track.memory[0]
    record.memory[1] += track.memory[1]
    while track.stack[position] is not record:
        position -= 1
    track.stack.pop(position)


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Span:
    """Ends its record when it is closed or dies. It keeps no tensor alive."""

    cdef Track track
    cdef Record record

    def close(self):
        if self.record is not None and self.record.is_open:
            end(self.track, self.record, now())

    def __dealloc__(self):
        if self.record is not None and self.record.is_open:
            end(self.track, self.record, now())


cdef Recording current = None
cdef uint64_t last_serial = 0


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Recording:
    """What all threads do from now until `finish`."""

    cdef uint64_t serial
    cdef bint shapes, memory
    cdef list records, tracks
    cdef dict thread_names
    cdef unordered_map[uint64_t, Block] blocks  # By the serial number of their storage.
    cdef unordered_map[size_t, Py_ssize_t] array_users
    cdef vector[Change] changes

    def __cinit__(self, bint shapes, bint memory):
        global current, last_serial
        self.shapes, self.memory = shapes, memory
        self.records, self.tracks, self.thread_names = [], [], {}
        if current is not None:
            raise RuntimeError("a profiler is already recording, and only one can at a time")
        last_serial += 1
        self.serial = last_serial
        current = self
        watch.on = True

    def finish(self):
        """Stop, and return the records, the changes of memory and the names of the threads."""
        cdef Track track
        cdef Record record
        cdef Change change
        cdef int64_t time = now()
        if current is self:
            switch_off()
        for track in self.tracks:
            while track.stack:
                end(track, newest(track), time)
        records = [
            (
                KINDS[<int>record.kind], record.name, record.thread, record.parent, record.start,
                record.end, record.self_time, record.memory[0], record.self_memory[0],
                record.memory[1], record.self_memory[1], record.shapes, record.note, record.on_gpu,
            )
            for record in self.records
        ]
        changes = [
            (change.time, change.nbytes, <object>change.device, change.thread, change.charged)
            for change in self.changes
        ]
        return records, changes, self.thread_names


def switch_off():
    global current
    watch.on = False
    current = None


# A forked worker would record for ever, and nobody would read it.
os.register_at_fork(after_in_child=switch_off)


cdef inline Track existing_track(Recording recording):
    return <Track>this_track if track_recording == recording.serial else None


cdef Track new_track(Recording recording):
    global this_track, track_recording
    cdef Track track = Track.__new__(Track)
    track.stack = []
    track.thread = native_thread_id()
    recording.tracks.append(track)
    this_track, track_recording = <PyObject*>track, recording.serial
    recording.thread_names[track.thread] = threading.current_thread().name
    return track


cdef object shape_of(object value):
    if is_tensor(<PyObject*>value):
        return make_tuple((<Tensor>value).array.shape, (<Tensor>value).array.ndim)
    return ()


cdef inline bint is_on_gpu(object value) noexcept:
    return is_tensor(<PyObject*>value) and (<Tensor>value).storage.device is not host


cdef int describe_inputs(Record record, object inputs, bint with_shapes) except -1:
    """A tuple among the inputs is an operator's list of tensors."""
    shapes = [] if with_shapes else None
    for value in inputs:
        if type(value) is tuple and record.kind <= IN_PLACE:
            for each in <tuple>value:
                record.on_gpu |= is_on_gpu(each)
            if with_shapes:
                shapes.append(tuple([shape_of(each) for each in <tuple>value]))
        else:
            record.on_gpu |= is_on_gpu(value)
            if with_shapes:
                shapes.append(shape_of(value))
    if with_shapes:
        record.shapes = tuple(shapes)
    return 0


cdef Span begin(Kind kind, object name, object inputs, object note=None):
    cdef Recording recording = current
    if recording is None:
        return None
    cdef Track track = existing_track(recording)
    if track is None:
        track = new_track(recording)
    cdef Span span = Span.__new__(Span)
    cdef Record record = Record.__new__(Record)
    record.kind, record.name, record.note, record.thread = kind, name, note, track.thread
    describe_inputs(record, inputs, recording.shapes)
    if recording is not current:  # Allocating can run a collection, and so let other threads in.
        return None
    record.index = len(recording.records)
    record.parent = newest(track).index if track.stack else -1
    record.memory[0], record.memory[1] = -track.memory[0], -track.memory[1]
    recording.records.append(record)
    record.start = record.end = now()
    charge(track, record.start)
    track.stack.append(record)
    record.is_open = True
    span.track, span.record = track, record
    return span


def annotate(str name not None, note=None):
    """Open a span of the user's, or return None if nothing is recording."""
    return begin(ANNOTATION, name, (), note)


cdef void count(Recording recording, int64_t nbytes, PyObject* device) noexcept:
    cdef Track track = existing_track(recording)
    cdef Record record = None if track is None else newest(track)
    cdef bint on_gpu = device != <PyObject*>host
    if record is not None:
        record.self_memory[on_gpu] += nbytes
        track.memory[on_gpu] += nbytes
    recording.changes.push_back(Change(
        now(), nbytes, device, native_thread_id() if track is None else track.thread,
        record is not None,
    ))


cdef object memory_behind(object owner):
    """The array or CuPy block that holds borrowed memory, or None if that is a tensor's own."""
    while isinstance(owner, np.ndarray):
        if owner.flags.owndata:
            return owner
        owner = owner.base
    memory = getattr(getattr(owner, "data", None), "mem", None)
    return None if type(memory).__name__ == "UnownedMemory" else memory


@cython.final
@cython.internal
cdef class Recorder(Watcher):
    cdef object operator(self, object operator, PyObject** args, bint in_place):
        cdef Operator op = <Operator>operator
        cdef int i
        if op.mutates and not op.composite and not in_place:
            return None  # The call is about to come again, as one in place.
        inputs = [<object>args[i] if op.types[i] <= INDEX_LIST else None for i in range(op.count)]
        return begin(IN_PLACE if in_place else OPERATOR, op.name, inputs)

    cdef object node(self, object node, PyObject** grads):
        cdef int i
        inputs = [borrowed(grads[i]) for i in range((<Node>node).output_count)]
        return begin(BACKWARD, name_of(<Node>node), inputs)

    cdef object function(self, object node, tuple args):
        return begin(FUNCTION, type(node).__name__.removesuffix("Backward"), args)

    cdef object builtin(self, str name, object source):
        return begin(BUILTIN, name, () if source is None else (source,))

    cdef int stored(self, object stored) except -1:
        cdef Storage storage = <Storage>stored
        cdef Recording recording = current
        cdef Track track = existing_track(recording)
        cdef Record record = None if track is None else newest(track)
        cdef Block block = Block(storage.nbytes, <PyObject*>storage.device, 0)
        if record is not None and storage.device is not host:
            record.on_gpu = True
        if not recording.memory or storage.nbytes == 0:
            return 0
        if storage.owner is not None:
            # An array that a kernel hands back is the kernel's work; any other was there before.
            if record is None or record.kind == BUILTIN or record.kind == ANNOTATION:
                return 0
            array = memory_behind(storage.owner)
            if array is None:
                return 0
            block.array = <size_t><PyObject*>array
            block.nbytes = array.nbytes if isinstance(array, np.ndarray) else array.size
            recording.array_users[block.array] += 1
        recording.blocks[storage.serial] = block
        if block.array == 0 or recording.array_users[block.array] == 1:
            count(recording, block.nbytes, block.device)
        return 0

    cdef void freed(self, uint64_t serial) noexcept:
        cdef Recording recording = current
        if not recording.blocks.count(serial):
            return
        cdef Block block = recording.blocks[serial]
        recording.blocks.erase(serial)
        if block.array:
            recording.array_users[block.array] -= 1
            if recording.array_users[block.array]:
                return
            recording.array_users.erase(block.array)
        count(recording, -block.nbytes, block.device)


watch.watcher = Recorder()
