"""Records the launches of one thread, so that they can run again with nothing else around them."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from cygrad._backends.interface cimport (
    MAX_OPERANDS, UINT8, Array, Launch, Primitive, Word, itemsize,
)
from cygrad._core.dispatch cimport launch as door
from cygrad._core.dispatch.launch cimport Observer, add_array, begin, launch
from cygrad._core.dispatch.modes cimport ThreadState, thread_state
from cygrad._core.tensor.devices cimport device as Device, host
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.geometry cimport geometry_of, window
from cygrad._core.tensor.layout cimport copy_into, duplicate, fill
from cygrad._core.tensor.storage cimport Storage, new_storage
from cygrad._core.tensor.tensor cimport Tensor


@cython.final
cdef class Block:
    """Memory that launches have used."""

    cdef char* address
    cdef int64_t nbytes
    cdef Device device
    # None for what was allocated during the recording. Holding that would stop its reuse as a
    # gradient's buffer, and so change the launches.
    cdef Storage storage
    cdef Tensor first_values  # Of an array that was adopted during the recording.
    cdef Storage replayed


@cython.final
cdef class Operand:
    cdef Array array  # Without its addresses.
    cdef bytes dims, constant
    cdef Block block
    cdef int64_t offset


@cython.final
cdef class Step:
    cdef Primitive* primitive
    cdef Device device
    cdef bytes words
    cdef object object
    cdef list operands


cdef Storage root_of(Storage storage):
    if storage.mirrors:
        return storage.owner.memory
    return <Storage>storage.owner if type(storage.owner) is Storage else storage


cdef Tensor bytes_of(Storage storage):
    return window(storage, ((storage.nbytes,), (1,), 0, dtype_of(UINT8)))


@cython.final
@cython.binding(False)
cdef class Recording(Observer):
    """A `with` block notes every launch, and in `reads` the shape of each tensor that is read."""

    cdef list steps
    cdef dict blocks
    cdef readonly list reads
    cdef uint64_t first_serial
    cdef ThreadState* thread

    def __cinit__(self):
        self.steps, self.blocks, self.reads = [], {}, []

    def __enter__(self):
        if door.observer is not None or self.first_serial:
            raise RuntimeError("a recording is made once, and only one at a time")
        self.first_serial = new_storage(host, 0).serial
        self.thread = thread_state()
        door.observer = self
        return self

    def __exit__(self, *error):
        if door.observer is self:
            door.observer = None

    @property
    def names(self):
        """The name of each launch's primitive."""
        return [(<Step>step).primitive.name.decode() for step in self.steps]

    cdef int read(self, Tensor tensor) except -1:
        if thread_state() == self.thread:
            self.reads.append(tensor.shape)
        return 0

    cdef bint launched(self, const Launch* work, Device device) except -1:
        cdef Step step
        cdef int i
        if thread_state() != self.thread:
            return 0
        step = Step.__new__(Step)
        step.primitive, step.device = work.primitive, device
        step.words = (<char*>work.words)[:work.word_count * sizeof(Word)] if work.words else b""
        step.object = None if work.object == NULL else <object>work.object
        step.operands = [
            None if work.operands[i] == NULL else self.note(work.operands[i], work.storages[i])
            for i in range(work.count)
        ]
        self.steps.append(step)
        return 0

    cdef Operand note(self, const Array* array, void* storage):
        cdef Operand operand = Operand.__new__(Operand)
        cdef size_t size = array.ndim * sizeof(int64_t)
        operand.array = array[0]
        operand.dims = (<char*>array.shape)[:size] + (<char*>array.strides)[:size] if size else b""
        if storage == NULL:
            operand.constant = array.data[:array.numel * itemsize(array.dtype)]
        else:
            operand.block = self.block_of(<Storage>storage)
            operand.offset = array.data - operand.block.address
        return operand

    cdef Block block_of(self, Storage storage):
        cdef Block block
        storage = root_of(storage)
        if storage.serial not in self.blocks:
            self.blocks[storage.serial] = block = Block.__new__(Block)
            block.address, block.nbytes, block.device = storage.data, storage.nbytes, storage.device
            if storage.serial < self.first_serial or storage.owner is not None:
                block.storage = storage
            if storage.serial > self.first_serial and storage.owner is not None:
                observer, door.observer = door.observer, None
                try:
                    block.first_values = None if storage.readonly else duplicate(bytes_of(storage))
                finally:
                    door.observer = observer
        return self.blocks[storage.serial]

    def replay(self, tensors, int poison=0xFF):
        """Run the launches again, and return what stands for `tensors` in that run.

        Memory from before the recording is used as it is now. The rest is new, and starts as the
        byte `poison`, which by default makes every float a NaN.
        """
        cdef Block block
        cdef Tensor tensor
        if door.observer is self:
            raise RuntimeError("the recording has not ended")
        for block in self.blocks.values():
            block.replayed = block.storage
            if block.storage is None:
                block.replayed = new_storage(block.device, block.nbytes)
                fill(bytes_of(block.replayed), poison)
            elif block.first_values is not None:
                copy_into(bytes_of(block.storage), block.first_values)
        for step in self.steps:
            run(<Step>step)
        results = []
        for tensor in tensors:
            block = self.blocks.get(root_of((<Tensor?>tensor).storage).serial)
            results.append(tensor if block is None else window(block.replayed, geometry_of(tensor)))
        return results


cdef int run(Step step) except -1:
    cdef Array arrays[MAX_OPERANDS]
    cdef Array* array
    cdef Launch work
    cdef Operand operand
    begin(&work, step.primitive, <Word*><char*>step.words, len(step.words) // sizeof(Word))
    work.object = NULL if step.object is None else <PyObject*>step.object
    for operand in step.operands:
        if operand is None:
            add_array(&work, NULL, NULL)
            continue
        array = &arrays[work.count]
        array[0] = operand.array
        array.shape = <int64_t*><char*>operand.dims
        array.strides = array.shape + array.ndim
        if operand.block is None:
            array.data = operand.constant
            add_array(&work, array, NULL)
        else:
            array.data = operand.block.replayed.data + operand.offset
            add_array(&work, array, <PyObject*>operand.block.replayed)
    return launch(&work, step.device)
