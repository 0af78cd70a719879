"""Running a call on stand-ins for its tensors, to learn what it does without doing it.

A launch that touches a stand-in is noted and skipped. So a rehearsal has no effect, and whatever
goes wrong in it only means that the call then runs eagerly.
"""

cimport cython
from cpython.object cimport PyObject
from libc.string cimport memcpy

import os
from traceback import walk_tb

from cygrad._backends.interface cimport (
    CALLS_PYTHON, COPY, DRAWS, FLOAT64, MAP, MAX_OPERANDS, Kernel, basic, itemsize,
)
from cygrad._compile.program cimport FIRST_GIVEN_BASE
from cygrad._compile.queueing cimport LEAST_QUEUED
from cygrad._compile.tapes cimport skip_sequence_nrs
from cygrad._core.autograd cimport node as nodes
from cygrad._core.autograd.history cimport attach
from cygrad._core.autograd.node cimport describe_output, reserve
from cygrad._core.dispatch cimport launch as door
from cygrad._core.dispatch.modes cimport PACKS_SAVED, WATCHES_WRITES, thread_state
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.layout cimport find_span
from cygrad._core.tensor.storage cimport borrow_storage, new_storage
from cygrad._core.tensor.tensor cimport laid_out

from cygrad._core.dispatch.modes import swap_saved_hooks, swap_write_watcher


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()
    PyObject* current_frame "(PyObject*)PyEval_GetFrame"()


# The upper half of each double that stands for a free number.
cdef uint64_t NUMBER_MARK = 0x3FF3C96E
cdef bint collects = False  # Whether the collector was on before the running rehearsal.
cdef PyObject* caller = NULL  # The frame that it began in.


class Refusal(BaseException):
    """Ends a rehearsal, past any `except Exception`. It says why the call is not followed."""


cdef object number_for(int index):
    cdef uint64_t bits = NUMBER_MARK << 32 | 0x5A000000 + index
    cdef double value = 0
    memcpy(&value, &bits, sizeof(value))
    return value


cdef int index_of_number(double value) noexcept:
    """Negative for an ordinary number."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(value))
    return bits & 0xFFFFFF if bits >> 24 == NUMBER_MARK << 8 | 0x5A else -1


cdef Node sink_like(const Array* array, object device):
    """A node that only says what a gradient for it has to look like."""
    cdef Node node = Node.__new__(Node)
    node.sequence_nr = 1
    reserve(node, 0, 1)
    describe_output(node, 0, array, device)
    return node


@cython.final
@cython.no_gc
cdef class StandIn:
    """The state that a stand-in began with."""


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Rehearsal(Observer):
    def __cinit__(self):
        self.inputs, self.bases, self.packed, self.announced, self.kept = [], [], [], [], []
        self.tensors, self.storages, self.histories = {}, {}, {}

    cdef Tensor add_input(self, Tensor real, bint exclusive):
        """The next input's stand-in. If it `shares`, those of one tensor or storage are one too."""
        cdef StandIn stand_in = self.tensors.get(id(real))
        cdef Tensor tensor
        cdef int index = len(self.inputs)
        if stand_in is None:
            stand_in = stand_in_for(self, real, self.storages.get(id(real.storage)), exclusive)
        if stand_in.node is not None:
            self.histories.setdefault((id(stand_in.node), 0), index)
        self.inputs.append(stand_in)
        tensor = stand_in.tensor
        if not self.blocks.count(tensor.storage.serial):
            add_memory(self, tensor.storage, Memory(tensor.array.data, INPUT, index, True, 0, 0))
        if self.shares:
            self.tensors[id(real)], self.storages[id(real.storage)] = stand_in, tensor.storage
        if exclusive:
            stand_in.tensor = stand_in.storage = None
        elif real.base is not None and tensor.base is None:
            give_base(self, stand_in, real)
        return tensor

    cdef Tensor add_loose(self, const Array* layout, Device device, int index):
        cdef char* start = layout.data
        cdef char* stop = layout.data
        if layout.numel:
            find_span(layout, &start, &stop)
        cdef size_t before = <size_t>layout.data - <size_t>start
        cdef Storage storage = new_storage(device, <size_t>stop - <size_t>start)
        cdef Tensor tensor = laid_out(storage, storage.data + before, layout, 0)
        add_memory(self, storage, Memory(tensor.array.data, LOOSE, index, True, 0, 0))
        self.draft.give_base(self.memories.size() - 1, FIRST_GIVEN_BASE + index)
        return tensor

    cdef object run(self, object function, tuple args, dict keywords):
        """The result, unless `cause` is set."""
        global caller, collects
        self.thread = thread_state()
        cdef unsigned modes = self.thread.modes
        if door.observer is not None:
            self.cause = BUSY
            return None
        collects = PyGC_Disable()  # A finaliser's operators would seem to be the call's.
        caller = current_frame()
        door.observer = self
        self.first_serial = new_storage(host, 0).serial
        self.first_sequence_nr = nodes.last_sequence_nr
        hooks = swap_saved_hooks((self._pack, None)) if modes & PACKS_SAVED else None
        watcher = swap_write_watcher(self.announced.append) if modes & WATCHES_WRITES else None
        try:
            return function(*args, **keywords)
        except Refusal as refusal:
            self.cause = refusal.args[0]
        except MemoryError:
            self.cause = BUSY
        except Exception as error:
            if any([is_interruption(frame) for frame, _ in walk_tb(error.__traceback__)]):
                raise
            self.cause = "it raises an error"
        finally:
            end_rehearsal()
            if modes & PACKS_SAVED:
                swap_saved_hooks(hooks)
            if modes & WATCHES_WRITES:
                swap_write_watcher(watcher)
            skip_sequence_nrs(self.first_sequence_nr)

    def _pack(self, tensor):
        self.packed.append(tensor)
        return len(self.packed) - 1

    cdef int block_of(self, Storage storage) except? -1:
        """Negative for memory that is neither the call's own nor a stand-in's."""
        if self.blocks.count(storage.serial):
            return self.blocks[storage.serial]
        if storage.serial < self.first_serial:
            return -1
        if storage.owner is not None:
            raise Refusal("it makes a tensor over other memory")
        return add_memory(self, storage, Memory(storage.data, FRESH, 0, False, False, False))

    cdef int unrepeatable(self, str cause) except -1:
        if thread_state() == self.thread and not yields_to_interruption(self):
            raise Refusal(cause)
        return 0

    cdef int read(self, Tensor tensor) except -1:
        return self.unrepeatable("it reads a tensor's values")

    cdef bint launched(self, const Launch* work, Device device) except -1:
        cdef int blocks[MAX_OPERANDS]
        cdef int64_t offsets[MAX_OPERANDS]
        cdef bint depends = False, is_foreign = False
        cdef int i
        if thread_state() != self.thread or yields_to_interruption(self):
            return False
        if work.primitive.flags & DRAWS:
            raise Refusal("it draws random numbers")
        for i in range(work.count):
            blocks[i], offsets[i] = operand_block(self, work, i), 0
            if blocks[i] >= 0:
                depends |= self.memories[blocks[i]].depends
                if work.storages[i] != NULL and work.operands[i].numel:
                    offsets[i] = work.operands[i].data - self.memories[blocks[i]].address
            is_foreign |= blocks[i] < 0 and work.storages[i] != NULL
        if is_foreign:
            self.cause = "it uses a tensor that is not among its arguments"
            return depends
        for i in range(work.count):
            if blocks[i] >= 0:
                note_access(self, &self.memories[blocks[i]], work, i, depends)
        add_launch(self, work, device, blocks, offsets)
        return depends


BUSY = "it could not be recorded just then"


cdef bint is_interruption(object frame) except -1:
    """Whether it is a signal handler's or a debugger's, which are given the frame they stop."""
    stopped = frame.f_back
    # Looking at a formula's locals would hold them, and keep it from reusing their memory.
    if stopped is None or str(frame.f_globals.get("__name__")).startswith("cygrad."):
        return False
    for value in frame.f_locals.values():
        if value is stopped or type(value) is tuple and len(value) == 2 and value[1] is stopped:
            return True
    return False


cdef bint yields_to_interruption(Rehearsal rehearsal) except -1:
    """Such code is no part of the call, and runs for real. The call is recorded another time."""
    frame = None if current_frame() == NULL else <object>current_frame()
    while frame is not None and <PyObject*>frame != caller:
        if is_interruption(frame):
            rehearsal.cause = BUSY
            return True
        frame = frame.f_back
    return False


cdef void end_rehearsal() noexcept:
    if collects:
        PyGC_Enable()
    door.observer = None


def end_rehearsal_of_lost_thread():
    if isinstance(door.observer, Rehearsal) and (<Rehearsal>door.observer).thread != thread_state():
        end_rehearsal()


os.register_at_fork(after_in_child=end_rehearsal_of_lost_thread)


cdef int add_memory(Rehearsal rehearsal, Storage storage, Memory memory) except -1:
    if storage.device is not host:
        if rehearsal.device is not None and rehearsal.device is not storage.device:
            rehearsal.cause = "it uses two GPUs"
        rehearsal.device = storage.device
    rehearsal.memories.push_back(memory)
    cdef int block = rehearsal.draft.add_block(storage.nbytes, storage.device is host)
    rehearsal.blocks[storage.serial] = block
    return block


cdef StandIn stand_in_for(Rehearsal rehearsal, Tensor real, Storage storage, bint exclusive):
    cdef StandIn stand_in = StandIn.__new__(StandIn)
    cdef Storage model = real.storage
    if storage is None:
        if exclusive or model.nbytes <= LEAST_QUEUED:
            storage = new_storage(model.device, model.nbytes)
        else:
            storage = borrow_storage(model.device, model.data, model.nbytes, [model], True)
        storage.version = model.version
        storage.readonly, storage.inference = model.readonly, model.inference
    stand_in.storage, stand_in.version = storage, storage.version
    stand_in.tensor = laid_out(
        storage, storage.data + (real.array.data - model.data), &real.array, UNCHANGED
    )
    stand_in.tensor.flags = stand_in.flags = real.flags
    stand_in.tensor.base_version = stand_in.base_version = real.base_version
    stand_in.tensor.origin = real.origin
    if real.node is not None:
        stand_in.node = sink_like(&real.array, model.device)
        attach(stand_in.tensor, stand_in.node, 0)
    return stand_in


cdef int give_base(Rehearsal rehearsal, StandIn view, Tensor real) except -1:
    cdef StandIn base = rehearsal.tensors.get(id(real.base))
    if base is None:
        shared = view.storage if real.base.storage is real.storage else None
        base = stand_in_for(rehearsal, real.base, shared, False)
        if rehearsal.shares:  # It is about to be an input too.
            rehearsal.tensors[id(real.base)] = base
        else:
            rehearsal.bases.append(base)
    view.base = view.tensor.base = base.tensor
    return 0


cdef int operand_block(Rehearsal rehearsal, const Launch* work, int position) except? -1:
    cdef const Array* array = work.operands[position]
    cdef int index
    if array == NULL:
        return ABSENT
    if work.storages[position] != NULL:
        return rehearsal.block_of(<Storage>work.storages[position])
    if array.dtype != FLOAT64 or array.numel != 1:
        return CONSTANT
    index = index_of_number((<double*>array.data)[0])
    if not 0 <= index < rehearsal.loose_count:
        return CONSTANT
    if not rehearsal.number_blocks.count(index):
        rehearsal.memories.push_back(Memory(NULL, LOOSE, index, True, False, False))
        rehearsal.number_blocks[index] = rehearsal.draft.add_block(sizeof(double), True)
        rehearsal.draft.give_base(rehearsal.number_blocks[index], FIRST_GIVEN_BASE + index)
    return rehearsal.number_blocks[index]


cdef int note_access(
    Rehearsal rehearsal, Memory* memory, const Launch* work, int position, bint depends
) except -1:
    cdef const Array* array = work.operands[position]
    if not work.primitive.writes >> position & 1:
        if memory.origin == FRESH and not memory.is_written and array.numel:
            raise Refusal("it reads memory that no launch has written")
        memory.is_read = True
        return 0
    if rehearsal.is_forward and array.numel * itemsize(array.dtype) > LEAST_QUEUED:
        if memory.origin == FRESH or work.primitive == basic(MAP) or work.primitive == basic(COPY):
            raise Refusal("a result is large, so its launches go to the queue")
    memory.is_written = True
    memory.depends |= depends
    return 0


cdef int add_launch(
    Rehearsal rehearsal, const Launch* work, Device device, const int* blocks,
    const int64_t* offsets,
) except -1:
    cdef Routine routine = Routine(NULL, 0, False)
    cdef Shortcut shortcut = NO_SHORTCUT
    cdef Loop loop = NULL
    if not work.primitive.flags & CALLS_PYTHON:
        device._backend.find(work, &routine)
    if work.primitive == basic(MAP):
        loop = device._backend.loop_of(<const Kernel*>work.words[0].address, work.words[1].integer)
        shortcut = NO_SHORTCUT if loop == NULL else BY_LOOP
    elif work.primitive == basic(COPY) and device is host:
        shortcut = BY_MOVES
    if work.object != NULL:
        rehearsal.kept.append(<object>work.object)
    rehearsal.draft.add(work, blocks, offsets, &routine, <PyObject*>device, shortcut, loop)
    return 0
