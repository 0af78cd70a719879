# distutils: sources = cygrad/_backends/cpu/**/*.cpp
"""The CPU back end: it finds the kernel for each launch, and is the bridge to NumPy."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, strcmp

from cygrad._backends.cpu cimport native
from cygrad._backends.interface cimport (
    COMPLEX64, COMPLEX128, CPU_KIND, FLOAT32, FLOAT64, MATMUL, MAX_DIMS, Array, Backend, Kernel,
    Launch, Loop, Primitive, Routine, basic, itemsize,
)

import importlib
import operator
import os

import numpy as np

from cygrad._backends.cpu import settings
from cygrad._backends.interface import NUMPY_DTYPES, AllocationError, numpy_dtype

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    # This takes over a reference to `descr`.
    object PyArray_NewFromDescr(
        PyTypeObject* subtype, cnp.dtype descr, int ndim, cnp.npy_intp* shape,
        cnp.npy_intp* strides, void* data, int flags, PyObject* parent
    )


cdef extern from "numpy/ufuncobject.h":
    ctypedef struct UfuncLoops "PyUFuncObject":
        native.MatmulFunction* functions
        void** data
        const char* types
        int ntypes


# Both take a while, and so wait for the first launch that needs them.
cdef bint knows_numpys_blas = False, has_lapack = False
cdef tuple INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
cdef tuple DTYPES = NUMPY_DTYPES
# Given a null pointer, NumPy would allocate. Empty arrays point here instead.
cdef double[2] nowhere


@cython.final
@cython.binding(False)
cdef class CpuBackend(Backend):
    def array_module(self):
        return np

    def random_state(self, seed):
        return Stream(seed)

    cdef char* allocate(self, size_t nbytes) except NULL:
        cdef char* data = native.allocate_block(nbytes)
        if data == NULL:
            raise AllocationError(f"Out of memory on the CPU: cannot allocate {nbytes} bytes")
        return data

    cdef void release(self, char* data, size_t nbytes) noexcept:
        native.release_block(data, nbytes)

    cdef object expose(self, const Array* array, object owner, bint writable):
        cdef cnp.npy_intp[MAX_DIMS] shape, strides
        cdef int dim
        for dim in range(array.ndim):
            shape[dim] = array.shape[dim]
            strides[dim] = array.strides[dim] * itemsize(array.dtype)
        dtype = DTYPES[array.dtype]
        if dtype is None:
            dtype = numpy_dtype(array.dtype)
        Py_INCREF(dtype)
        result = PyArray_NewFromDescr(
            &PyArray_Type, <cnp.dtype>dtype, array.ndim, shape, strides,
            array.data if array.data != NULL else <char*>nowhere,
            cnp.NPY_ARRAY_WRITEABLE if writable else 0, NULL
        )
        if owner is not None:
            cnp.set_array_base(<cnp.ndarray>result, owner)
        return result

    cdef char* address(self, object array) except? NULL:
        if not cnp.PyArray_Check(array):
            raise TypeError(f"Expected a numpy.ndarray, but got {type(array).__name__}")
        return <char*>cnp.PyArray_DATA(<cnp.ndarray>array)

    cdef bint offers(self, Primitive* primitive) except -1:
        cdef const native.Registration* found
        if primitive.found[CPU_KIND] == NULL:
            found = native.registration_named(primitive.name)
            if found != NULL and strcmp(native.signature_of(found), primitive.signature):
                raise TypeError(
                    f"the kernel {primitive.name.decode()} takes "
                    f"{native.signature_of(found).decode()}, but its entry says "
                    f"{primitive.signature.decode()}"
                )
            if found != NULL and primitive.name.startswith(b"lapack_"):
                load_lapack()
            primitive.found[CPU_KIND] = found
        return primitive.found[CPU_KIND] != NULL

    cdef bint find(self, const Launch* work, Routine* routine) except -1:
        cdef Primitive* primitive = work.primitive
        if primitive.found[CPU_KIND] == NULL and not self.offers(primitive):
            return False
        if native.plan_routine(<native.Registration*>primitive.found[CPU_KIND], work, routine):
            return True
        routine.run = NULL  # Without its loops, NumPy can still multiply.
        return primitive == basic(MATMUL) and work.operands[3] == NULL

    cdef int run(self, const Launch* work) except -1:
        with np.errstate(all="ignore"):
            np.matmul(
                self.expose(work.operands[1], None, False),
                self.expose(work.operands[2], None, False),
                out=self.expose(work.operands[0], None, True),
            )
        return 0

    cdef Loop loop_of(self, const Kernel* kernel, int dtype) noexcept:
        return native.loop_of(kernel[0], dtype)

    cdef int hold_blas(self) except -1:
        meet_numpys_blas()
        native.hold_blas_threads()
        return 0

    cdef int resume_blas(self) except -1:
        native.resume_blas_threads()
        return 0


@cython.final
@cython.binding(False)
cdef class Stream:
    """A generator's state. The kernels that draw get its address, which never changes."""

    cdef native.Twister twister

    def __cinit__(self, seed):
        self.restart(seed)

    @property
    def address(self):
        return <uintptr_t>&self.twister

    def restart(self, uint64_t seed):
        self.twister.seed(<uint32_t>seed)  # PyTorch drops the upper half too.

    def save(self):
        cdef native.Position position = self.twister.save()
        return (<char*>&position)[:sizeof(position)]

    def restore(self, bytes saved not None):
        cdef native.Position position
        if len(saved) != sizeof(position):
            raise ValueError("these bytes are not a stream's position")
        memcpy(&position, <char*>saved, sizeof(position))
        self.twister.restore(position)

    def unlock_after_fork(self):
        self.twister.unlock_after_fork()


cdef int find_matmul_loops() except -1:
    """Borrow NumPy's loops over BLAS. A dtype that has none goes through `np.matmul` itself."""
    matmul = np.matmul
    if type(matmul) is not np.ufunc or matmul.signature != "(n?,k),(k,m?)->(n?,m?)":
        return 0
    cdef UfuncLoops* loops = <UfuncLoops*><PyObject*>matmul
    cdef int dtype, i
    if loops.functions == NULL:
        return 0
    for dtype in (FLOAT32, FLOAT64, COMPLEX64, COMPLEX128):
        for i in range(loops.ntypes):
            if loops.types[3 * i:3 * i + 3] == bytes([DTYPES[dtype].num] * 3):
                native.matmul_loops[dtype].function = loops.functions[i]
                native.matmul_loops[dtype].data = loops.data[i] if loops.data != NULL else NULL
    return 0


cdef object libraries():
    return importlib.import_module("cygrad._backends.cpu.libraries")


cdef int find_thread_controls(native.Blas blas, str module_name) except -1:
    if controls := libraries().thread_controls(module_name):
        native.adopt_thread_controls(blas, controls.get, controls.set, controls.per_thread)
    return 0


cdef int meet_numpys_blas() except -1:
    global knows_numpys_blas
    if not knows_numpys_blas:
        find_thread_controls(native.NUMPY_BLAS, "numpy._core._multiarray_umath")
        knows_numpys_blas = True
    return 0


cdef void* pointer_in(object capsule) except NULL:
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef int load_lapack() except -1:
    global has_lapack
    cdef int i
    if has_lapack:
        return 0
    capsules = libraries().lapack_capsules()
    if not native.measure_integers(pointer_in(capsules["ilaver"])):
        raise RuntimeError("the integers of SciPy's LAPACK have neither 32 nor 64 bits")
    for i in range(native.ROUTINE_COUNT):
        native.routines[i] = pointer_in(capsules[native.routine_name(i).decode()])
    find_thread_controls(native.SCIPY_BLAS, "scipy.linalg.cython_lapack")
    has_lapack = True
    return 0


def set_num_threads(count, /):
    """Set how many threads, the caller's included, share the work on a large CPU tensor."""
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise RuntimeError(f"set_num_threads expects an int, but got {type(count).__name__}")
    count = operator.index(count)
    if not 1 <= count <= native.MAX_THREADS:
        raise RuntimeError(
            f"set_num_threads expects a positive integer up to {native.MAX_THREADS}, "
            f"but got {count}"
        )
    meet_numpys_blas()  # Some would thread even products that are too small to ask for a hold.
    native.set_thread_count(count)


def get_num_threads():
    """Return how many threads share the work on a large CPU tensor."""
    return native.thread_count()


def instruction_sets():
    """Return the instruction sets that this CPU has, from the narrowest to the widest."""
    return INSTRUCTION_SETS[:<int>native.best_instruction_set() + 1]


def instruction_set():
    """Return the instruction set that the loops use: "baseline", "avx2" or "avx512"."""
    return INSTRUCTION_SETS[<int>native.active_set]


def multiply_in_blocks(bint wanted):
    """Send real products to our own kernel if it can run, or to BLAS. Return the old choice."""
    cdef bint before = native.multiplies_in_blocks
    native.multiplies_in_blocks = wanted and native.can_multiply_in_blocks()
    return before


def allocated_bytes():
    """Return the bytes that the allocator has handed out and not got back."""
    return native.bytes_in_use()


def cached_bytes():
    """Return the bytes that the allocator keeps for reuse."""
    return native.bytes_in_cache()


def empty_cache():
    """Give the memory that is kept for reuse back to the system."""
    native.release_cached_blocks()


native.active_set = <native.InstructionSet><int>INSTRUCTION_SETS.index(
    settings.instruction_set(instruction_sets())
)
native.set_cache_limit(settings.cache_bytes())
native.set_thread_count(min(settings.thread_count(), native.MAX_THREADS))
find_matmul_loops()
os.register_at_fork(after_in_child=lambda: native.drop_blas_holds())
multiply_in_blocks(True)
backend = CpuBackend()
