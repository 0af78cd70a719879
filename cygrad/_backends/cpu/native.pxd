# The C++ half of the CPU back end. Each header explains its own functions.

from libc.stdint cimport intptr_t, uint32_t, uintptr_t

from cygrad._backends.interface cimport Kernel, Launch, Loop, Routine


cdef extern from "runtime/simd.h" namespace "cygrad" nogil:
    enum InstructionSet:
        BASELINE

    InstructionSet active_set "cygrad::cpu::active_set"
    InstructionSet best_instruction_set "cygrad::cpu::best_instruction_set"()


cdef extern from "runtime/thread_pool.h" namespace "cygrad::cpu" nogil:
    const int MAX_THREADS

    int thread_count()
    void set_thread_count(int count)


cdef extern from "runtime/allocator.h" namespace "cygrad::cpu":
    char* allocate_block(size_t nbytes)
    void release_block(char* data, size_t nbytes)
    void set_cache_limit(size_t nbytes)
    void release_cached_blocks()
    size_t bytes_in_use()
    size_t bytes_in_cache()


cdef extern from "runtime/blas_threads.h" namespace "cygrad::cpu":
    enum Blas:
        NUMPY_BLAS
        SCIPY_BLAS

    void adopt_thread_controls(Blas blas, uintptr_t get, uintptr_t set, bint per_thread)
    void hold_blas_threads()
    void resume_blas_threads()
    void drop_blas_holds()


cdef extern from "kernels/linalg/lapack.h" namespace "cygrad::cpu::lapack":
    const int ROUTINE_COUNT
    void** routines

    const char* routine_name(int index)
    bint measure_integers(void* ilaver)


cdef extern from "kernels/matmul/blocked_matmul.h" namespace "cygrad::cpu":
    bint multiplies_in_blocks

    bint can_multiply_in_blocks()


cdef extern from "kernels/basics.h" namespace "cygrad::cpu" nogil:
    Loop loop_of(const Kernel& kernel, int dtype)

    ctypedef void (*MatmulFunction)(char**, const intptr_t*, const intptr_t*, void*) noexcept

    ctypedef struct MatmulLoop:
        MatmulFunction function
        void* data

    MatmulLoop* matmul_loops


cdef extern from "kernels/random/twister.h" namespace "cygrad::cpu::random" nogil:
    cppclass Position:
        pass

    cppclass Twister:
        void seed(uint32_t value)
        Position save()
        void restore(const Position& position)
        void unlock_after_fork()


cdef extern from "runtime/registry.h" namespace "cygrad::cpu":
    cppclass Registration:
        pass

    const Registration* registration_named(const char* name)
    const char* signature_of(const Registration* found)
    bint plan_routine(const Registration* kernel, const Launch* work, Routine* routine)
