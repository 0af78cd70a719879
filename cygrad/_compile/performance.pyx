"""Doing what a recipe says, on the tensors of one call."""

from cpython.ref cimport Py_DECREF, Py_INCREF, Py_XDECREF, Py_XINCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Launch
from cygrad._compile.program cimport CONSTANTS, DEVICE_ARENA, FIRST_GIVEN_BASE, HOST_ARENA, Stop
from cygrad._compile.recipes cimport NOWHERE, Block, Change, Header
from cygrad._compile.tapes cimport add_call
from cygrad._compile.words cimport allocated
from cygrad._core.dispatch cimport following
from cygrad._core.dispatch.launch cimport launch, refuse
from cygrad._core.tensor.devices cimport device as Device, host
from cygrad._core.tensor.storage cimport Storage, new_storage
from cygrad._core.tensor.tensor cimport Tensor, laid_out


cdef char arena_memory[SHARED_ARENA_BYTES + 64]
shared_arena = arena_memory + (-<size_t>arena_memory & 63)


cdef int door(const Launch* work, void* device) except -1:
    return launch(work, <Device>device)


cdef bint run_in_own_arenas(
    Recipe recipe, PyObject** inputs, char** bases, Stop* stop, void** loose_storages
) except -1:
    """Other threads may run meanwhile, so this holds the inputs' headers and memory."""
    cdef int64_t* sizes = recipe.program.arena_bytes
    cdef Storage on_host = new_storage(host, sizes[0]), on_device = None
    cdef Few[PyObject*] storages
    cdef vector[void*] by_base
    cdef int i, first_base = FIRST_GIVEN_BASE + recipe.loose_count
    if sizes[1]:
        on_device = new_storage(<Device>recipe.device, sizes[1])
        bases[<int>DEVICE_ARENA] = on_device.data
    bases[<int>HOST_ARENA] = on_host.data
    if recipe.device is not None:
        by_base.resize(first_base + recipe.object_count)
        by_base[<int>DEVICE_ARENA] = NULL if on_device is None else <void*>on_device
        for i in range(recipe.loose_count if loose_storages != NULL else 0):
            by_base[FIRST_GIVEN_BASE + i] = loose_storages[i]
        for i in range(recipe.input_count):
            by_base[first_base + i] = <void*>(<Tensor>inputs[i]).storage
        for i in range(recipe.input_count, recipe.input_count + <int>recipe.blocks.size()):
            by_base[first_base + i] = inputs[i]
    allocated(storages.reserve(recipe.input_count))
    for i in range(recipe.input_count):
        (<Tensor>inputs[i]).pins += 1
        Py_XINCREF(inputs[i])
        storages.items[i] = <PyObject*>(<Tensor>inputs[i]).storage
        Py_XINCREF(storages.items[i])
    cdef bint succeeded = recipe.program.run(bases, door, stop, by_base.data())
    for i in range(recipe.input_count):
        (<Tensor>inputs[i]).pins -= 1
        Py_XDECREF(storages.items[i])
        Py_XDECREF(inputs[i])
    return succeeded if succeeded or stop.launch != NULL else -1


cdef inline bint run_launches(
    Recipe recipe, PyObject** inputs, char** bases, Stop* stop, void** loose_storages
) except -1:
    bases[<int>CONSTANTS] = <char*>recipe.program.constants.data()
    if recipe.program.reenters or recipe.program.arena_bytes[0] > SHARED_ARENA_BYTES:
        return run_in_own_arenas(recipe, inputs, bases, stop, loose_storages)
    bases[<int>HOST_ARENA] = shared_arena
    return recipe.program.run(bases, door, stop)


cdef inline void change_inputs(Recipe recipe, PyObject** inputs) noexcept:
    cdef Change* change
    cdef size_t i
    for i in range(recipe.changes.size()):
        change = &recipe.changes[i]
        (<Tensor>inputs[change.input]).storage.version += change.writes
    for i in range(recipe.changes.size()):
        change = &recipe.changes[i]
        if change.refreshed:
            (<Tensor>inputs[change.input]).base_version = (
                (<Tensor>inputs[change.input]).storage.version - change.lag
            )


cdef inline Tensor make_header(Recipe recipe, Header* header, PyObject** objects, char** addresses):
    cdef PyObject* storage = objects[header.holder]
    if header.holder < recipe.input_count:
        storage = <PyObject*>(<Tensor>storage).storage
    cdef Tensor tensor = laid_out(
        <Storage>storage, addresses[header.holder] + header.offset, &header.layout.array,
        header.layout.form,
    )
    if header.base != NOWHERE:
        if header.base >= 0:
            tensor.base = <Tensor>objects[header.base]
        else:
            tensor.base = (<Tensor>objects[~header.base]).base
        tensor.origin, tensor.base_version = header.origin, (<Storage>storage).version - header.lag
    return tensor


cdef object collect(Recipe recipe, PyObject** objects):
    cdef Py_ssize_t i
    if recipe.container is None:
        return None
    results = PyTuple_New(recipe.results.size())
    for i in range(<Py_ssize_t>recipe.results.size()):
        each = None if recipe.results[i] == NOWHERE else <object>objects[recipe.results[i]]
        Py_INCREF(each)
        PyTuple_SET_ITEM(results, i, each)
    if recipe.container is tuple:
        return results
    return list(results) if recipe.container is list else tuple.__new__(recipe.container, results)


cdef object perform(
    Book book, Recipe recipe, Few[PyObject*]* listed, Few[char*]* bases, const Number* numbers,
    ThreadState* thread, bint may_decline, void** loose_storages=NULL,
):
    cdef int i, made = recipe.input_count, first_base = FIRST_GIVEN_BASE + recipe.loose_count
    cdef Block* block
    cdef Stop stop
    cdef Storage storage
    allocated(listed.reserve(recipe.object_count))
    allocated(bases.reserve(first_base + recipe.object_count))
    cdef PyObject** objects = listed.items
    cdef char** addresses = bases.items + first_base
    try:
        for i in range(<int>recipe.blocks.size()):
            block = &recipe.blocks[i]
            storage = new_storage(<Device>block.device, block.nbytes)
            storage.version = block.version
            Py_INCREF(storage)
            objects[made], addresses[made] = <PyObject*>storage, storage.data
            made += 1
        for i in range(recipe.input_count):
            addresses[i] = (<Tensor>objects[i]).array.data
        if not run_launches(recipe, objects, bases.items, &stop, loose_storages):
            if may_decline and not recipe.writes:
                return following.UNFOLLOWED
            refuse(stop.launch, &stop.failure)
        if recipe.changes.size():
            change_inputs(recipe, objects)
        for i in range(<int>recipe.headers.size()):
            tensor = make_header(recipe, &recipe.headers[i], objects, addresses)
            Py_INCREF(tensor)
            objects[made] = <PyObject*>tensor
            made += 1
        if recipe.values.size():
            add_call(book, recipe, objects, addresses, numbers, thread)
        if recipe.result != NOWHERE:
            return <object>objects[recipe.result]
        return collect(recipe, objects)
    finally:
        for i in range(recipe.input_count, made):
            Py_DECREF(<object>objects[i])
