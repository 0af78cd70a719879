"""Putting off large pointwise launches until something needs their results.

Small launches that depend on them wait too. Memory that anything but its one storage can reach is
never read or written late: such an input is copied, and such an output is written at once.

The queue holds the launches of one device at a time. On a GPU, where a launch costs more than its
work, those of any size wait, and so do those of followed calls.
"""

from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp cimport bool
from libcpp.deque cimport deque
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

import os
import time
import weakref

import numpy as np

from cygrad._backends.interface cimport (
    BRIEF, COMPLEX64, COPY, KIND_FLOAT, MAP, MAP_SUM, MAX_OPERANDS, REDUCE, SUM, Array, Failure,
    Kernel, Launch, Primitive, Routine, basic, declare, itemsize, kind_of,
)
from cygrad._core.dispatch cimport deferral, launch as door, modes as switches, watch
from cygrad._core.dispatch.launch cimport begin, refuse
from cygrad._core.dispatch.modes cimport DETECT_ANOMALY, ThreadState, thread_state
from cygrad._core.tensor.devices cimport device as Device, host, meta
from cygrad._core.tensor.lifetime cimport refcount
from cygrad._core.tensor.storage cimport Storage

ctypedef char* (*Allocate)(size_t nbytes) except NULL
ctypedef bool (*Accepts)(const Launch*) noexcept


cdef extern from "../_compile/fusion.h" namespace "cygrad::compile" nogil:
    const int64_t LEAST_TERMS_OF_TOTAL "cygrad::LEAST_TERMS_OF_TOTAL"

    enum Form:
        WHOLE
        MAPS
        COPIES
        MAPS_AND_SUMS
        SUMS

    ctypedef struct Block:
        char* data
        int64_t nbytes
        void* storage
        bint is_fresh, is_owned, is_written

    cdef cppclass Waiting:
        pass

    cdef cppclass Queue:
        deque[Waiting] launches
        vector[Block] blocks
        unordered_map[void*, int] living
        int64_t owned_bytes
        int find(void* storage)
        int add_block(char* data, int64_t nbytes, void* storage, bint is_fresh) except +
        char* keep(const char* data, int64_t nbytes) except +
        void add(
            const Launch* work, const Routine* routine, Form form, const int* blocks,
            const int64_t* offsets,
        ) except +

    cdef cppclass Fusion:
        Routine chain_routine
        Primitive* chain_primitive
        Accepts accepts
        Failure failure
        const Primitive* culprit
        bint plan(Queue* queue, Allocate allocate) except +*
        void run()
        size_t pass_count()

    void find_range(const Array& array, int64_t offset, int64_t* start, int64_t* stop)


cdef enum:
    MAX_LAUNCHES = 1024
    # Of memory that only the queue keeps from being freed, beside four times the launch's result.
    MAX_OWNED_BYTES = 16 << 20
    TINY_BYTES = 64

cdef Queue* waiting = new Queue()
cdef list arrays = []  # That hold the memory of dead storages.
cdef Device place = host  # Of the launches that wait.
cdef ThreadState* runner = NULL  # The thread that runs the queue, and may have let go of the GIL.
cdef list errors = []  # That a GPU's launches have raised meanwhile.
cdef int64_t latest_size = 0  # The elements of the last launch that has joined a chain.
cdef bint is_everywhere = False
cdef int64_t pass_count = 0
cdef int fork_count = 0  # Of those under way.
cdef Primitive* chain = declare("chain", ":i", 0)


def queue_everywhere(bint wanted):
    global is_everywhere
    is_everywhere = wanted


def counts():
    """How many launches have waited so far, and how many passes over memory they have made."""
    return launch_count, pass_count


cdef bint is_queued(PyObject* storage) noexcept:
    """Whether a followed call has to keep away from it."""
    return place is host and waiting.find(storage) >= 0


cdef char* allocate(size_t nbytes) except NULL:
    return place._backend.allocate(nbytes)


cdef bool gpu_accepts(const Launch* work) noexcept:
    cdef Routine routine
    return place._backend.find(work, &routine)


cdef bool run_on_gpu(const Launch* work, Failure* failure) noexcept with gil:
    """Later launches read the results, so one whose compiling is interrupted starts again."""
    while True:
        try:
            place._backend.run(work)
        except BaseException as error:
            errors.append(error)
            if isinstance(error, KeyboardInterrupt):
                continue
        return True


cdef Routine on_gpu
(<void**>&on_gpu.run)[0] = <void*>run_on_gpu  # Cython declares that it returns an int.


cdef int settle(PyObject* storage) except -1:
    global runner, errors, launch_count, pass_count
    cdef Fusion fusion
    cdef Launch work
    cdef size_t i
    if storage != NULL and waiting.find(storage) < 0:
        return 0
    while runner != NULL:
        if runner == thread_state():
            raise RuntimeError("a finaliser or a signal handler needs a result that is being made")
        time.sleep(1e-5)
    if not deferral.is_waiting:
        return True
    begin(&work, chain, NULL, 0)
    if place is host:
        host._backend.find(&work, &fusion.chain_routine)
    else:
        fusion.chain_routine, fusion.accepts = on_gpu, gpu_accepts
    fusion.chain_primitive = chain
    for i in range(waiting.blocks.size()):
        Py_XINCREF(<PyObject*>waiting.blocks[i].storage)
    runner = thread_state()
    try:
        fusion.plan(waiting, allocate)
    except BaseException:  # If there is no memory, all goes on waiting.
        for i in range(waiting.blocks.size()):
            Py_XDECREF(<PyObject*>waiting.blocks[i].storage)
        runner = NULL
        raise
    launch_count += waiting.launches.size()
    pass_count += fusion.pass_count()
    with nogil:
        fusion.run()
    runner = NULL
    raised, errors = errors, []
    start_afresh()
    if raised:
        raise raised.pop(0)
    if fusion.culprit != NULL:
        work.primitive = <Primitive*>fusion.culprit
        refuse(&work, &fusion.failure)
    return True


cdef int start_afresh() except -1:
    global arrays, waiting
    cdef Queue* done = waiting
    cdef Device device = place
    cdef size_t i
    waiting, deferral.is_waiting = new Queue(), False
    done_with, arrays = arrays, []
    for i in range(done.blocks.size()):
        if done.blocks[i].is_owned:
            device._backend.release(done.blocks[i].data, done.blocks[i].nbytes)
        Py_XDECREF(<PyObject*>done.blocks[i].storage)
    del done
    return len(done_with)


cdef void forget(PyObject* dying) noexcept:
    cdef int index = waiting.find(dying)
    if index < 0:
        return
    cdef Block* block = &waiting.blocks[index]
    waiting.living.erase(dying)
    block.storage = NULL
    if block.is_fresh:
        block.data = NULL
    elif (<Storage>dying).owner is not None:
        arrays.append((<Storage>dying).owner)
        waiting.owned_bytes += block.nbytes
    elif (<Storage>dying).allocated:
        (<Storage>dying).allocated, block.is_owned = False, True
        waiting.owned_bytes += block.nbytes
    else:
        block.data = waiting.keep(block.data, block.nbytes)


cdef bint is_private(PyObject* storage) except -1:
    """Whether the storage is the only way to its memory."""
    cdef PyObject* owner = <PyObject*>(<Storage>storage).owner
    if (<Storage>storage).lent:
        return False
    return owner == <PyObject*>None or (
        refcount(owner) == 1 and type(<object>owner) is np.ndarray
        and (<object>owner).flags.owndata and not weakref.getweakrefcount(<object>owner)
    )


cdef inline int64_t bytes_in(const Array* array) noexcept:
    return array.numel * itemsize(array.dtype)


cdef Form form_of(const Launch* work) noexcept:
    """How a large launch joins a chain."""
    cdef const Array* out = work.operands[0]
    cdef const Array* source
    cdef int i
    if work.primitive == basic(MAP) or work.primitive == basic(COPY):
        for i in range(work.count):
            if out.numel * itemsize(work.operands[i].dtype) > LEAST_QUEUED:
                return MAPS if work.primitive == basic(MAP) else COPIES
    elif work.primitive == basic(MAP_SUM):
        return MAPS_AND_SUMS if bytes_in(work.operands[1]) > LEAST_QUEUED else WHOLE
    elif work.primitive == basic(REDUCE) and work.words[0].integer == SUM:
        source = work.operands[1]
        if (
            bytes_in(source) > LEAST_QUEUED and kind_of(out.dtype) >= KIND_FLOAT
            and out.numel * LEAST_TERMS_OF_TOTAL <= source.numel
            and (work.words[1].real == 1 or out.numel == 1 and out.dtype < COMPLEX64)
        ):
            return SUMS
    return WHOLE


cdef Form form_on_gpu(const Launch* work, bint depends) noexcept:
    """A scalar that is made at once, such as the first gradient, does not end a longer chain."""
    cdef const Array* out = work.operands[0]
    if not is_basic(work.primitive) or out.numel == 0:
        return WHOLE
    if work.primitive == basic(MAP) or work.primitive == basic(COPY):
        if out.numel == 1 and not depends and deferral.is_waiting and latest_size > 1:
            return WHOLE
        return MAPS if work.primitive == basic(MAP) else COPIES
    if work.operands[1].numel == 0:
        return WHOLE
    if work.primitive == basic(MAP_SUM):
        return MAPS_AND_SUMS
    return SUMS if work.words[0].integer == SUM and kind_of(out.dtype) >= KIND_FLOAT else WHOLE


cdef bint is_open() noexcept:
    if fork_count:
        return False
    cdef PyObject* book = thread_state().book
    return (book != <PyObject*>None if book != NULL else is_everywhere) and not (
        runner != NULL or watch.on or door.observer is not None
        or switches.anomaly_modes & DETECT_ANOMALY
    )


cdef bint may_wait(const Launch* work, Form form, bint depends, bint on_host) except -1:
    """A large input is worth a copy only if waiting saves others from being written."""
    cdef const Array* array
    cdef int64_t start, stop
    cdef int i
    if form == MAPS or form == MAPS_AND_SUMS:
        if not host._backend.loop_of(<const Kernel*>work.words[0].address, work.words[1].integer):
            return False
    for i in range(work.count):
        array = work.operands[i]
        if array == NULL or i == 1 and form == MAPS_AND_SUMS:
            continue
        if array.on_host and not on_host and (array.numel != 1 or work.primitive.writes >> i & 1):
            return False
        if work.storages[i] != NULL and (
            waiting.find(work.storages[i]) >= 0 or is_private(<PyObject*>work.storages[i])
        ):
            continue
        if not array.on_host:
            return False
        find_range(array[0], 0, &start, &stop)
        if work.primitive.writes >> i & 1 or stop - start > (
            2 * bytes_in(array) + TINY_BYTES if depends else LEAST_QUEUED
        ):
            return False
    return True


cdef bint take(const Launch* work, PyObject* device, const Routine* routine) except -1:
    global place, latest_size
    cdef bint depends = False, on_host = device == <PyObject*>host
    cdef Form form = WHOLE
    cdef int i, index
    for i in range(work.count if deferral.is_waiting else 0):
        index = waiting.find(work.storages[i])
        if index >= 0:
            depends |= waiting.blocks[index].is_written or work.primitive.writes >> i & 1
        elif work.storages[i] == NULL and work.operands[i] != NULL and place is not host:
            depends |= not work.operands[i].on_host  # It could be any memory.
    if depends and device != <PyObject*>place:
        settle(NULL)
        depends = False
    if (
        (routine.run != NULL and not routine.multiplies if on_host else device != <PyObject*>meta)
        and not work.primitive.flags and work.count and is_open()
    ):
        form = form_of(work) if on_host else form_on_gpu(work, depends)
        if (
            form != WHOLE and (depends or form != SUMS)
            or on_host and depends and routine.work <= BRIEF and is_basic(work.primitive)
        ) and may_wait(work, form, depends, on_host):
            if deferral.is_waiting and device != <PyObject*>place:
                settle(NULL)
                return take(work, device, routine)
            place = <Device>device
            latest_size = work.operands[<int>(form == SUMS or form == MAPS_AND_SUMS)].numel
            enqueue(work, routine if on_host else &on_gpu, form)
            if waiting.launches.size() >= MAX_LAUNCHES or (
                waiting.owned_bytes > MAX_OWNED_BYTES + 4 * bytes_in(work.operands[0])
            ):
                settle(NULL)
            return True
    if depends:
        settle(NULL)
    return False


cdef inline bint is_basic(const Primitive* primitive) noexcept:
    """The others may fail for their operands' shapes, which has to happen at the user's line."""
    return (
        primitive == basic(MAP) or primitive == basic(COPY) or primitive == basic(MAP_SUM)
        or primitive == basic(REDUCE)
    )


cdef int enqueue(const Launch* work, const Routine* routine, Form form) except -1:
    cdef int blocks[MAX_OPERANDS]
    cdef int64_t offsets[MAX_OPERANDS]
    cdef int i
    deferral.is_waiting = True
    for i in reversed(range(work.count)):  # The output last, since it may be an input too.
        blocks[i], offsets[i] = -1, 0
        if work.operands[i] != NULL and not (i == 1 and work.primitive == basic(MAP_SUM)):
            blocks[i] = block_for(work, i, &offsets[i])
    waiting.add(work, routine, form, blocks, offsets)
    return 0


cdef int block_for(const Launch* work, int position, int64_t* offset) except -1:
    cdef const Array* array = work.operands[position]
    cdef PyObject* storage = <PyObject*>work.storages[position]
    cdef bint writes = work.primitive.writes >> position & 1
    cdef int index = waiting.find(storage)
    cdef int64_t start, stop
    find_range(array[0], 0, &start, &stop)
    if index < 0 and (
        writes or not array.on_host
        or stop - start > TINY_BYTES and storage != NULL and is_private(storage)
    ):
        index = waiting.add_block(
            (<Storage>storage).data, (<Storage>storage).nbytes, storage,
            writes and (<Storage>storage).allocated
            and bytes_in(array) == (<Storage>storage).nbytes,
        )
    if index >= 0:
        waiting.blocks[index].is_written |= writes
        offset[0] = array.data - (<Storage>storage).data
        return index
    offset[0] = -start
    if stop - start <= TINY_BYTES:
        return waiting.add_block(waiting.keep(array.data + start, stop - start), 0, NULL, False)
    index = waiting.add_block(NULL, stop - start, NULL, False)
    waiting.blocks[index].data = allocate(stop - start)
    waiting.blocks[index].is_owned = True
    waiting.owned_bytes += stop - start
    memcpy(waiting.blocks[index].data, array.data + start, stop - start)
    return index


def close_for_fork():
    """Later hooks let other threads run, and a child could not finish what those begin."""
    global fork_count
    fork_count += 1
    deferral.settle(NULL)


def open_in_parent():
    global fork_count
    fork_count = max(fork_count - 1, 0)


def open_in_child():
    global fork_count
    fork_count = 0


os.register_at_fork(
    before=close_for_fork, after_in_parent=open_in_parent, after_in_child=open_in_child
)
deferral.queue = deferral.Queue(take, settle, forget)
