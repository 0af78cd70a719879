// What the back end lends to the kernels of other modules, which cannot link against it.
#pragma once

#include "blas_threads.h"
#include "kernels.h"
#include "simd.h"
#include "thread_pool.h"

namespace cygrad::cpu {

struct Loan {
    decltype(&cpu::run_on_pool) run_on_pool;
    decltype(&cpu::thread_count) thread_count;
    decltype(&cpu::can_hold_blas_threads) can_hold_blas_threads;
    decltype(&cpu::hold_blas_threads) hold_blas_threads;
    decltype(&cpu::resume_blas_threads) resume_blas_threads;
    const MatmulLoop* matmul_loops;
    InstructionSet instruction_set;
};

// For the back end itself, once it is set up.
inline void* lend() {
    static Loan loan{run_on_pool, thread_count, can_hold_blas_threads, hold_blas_threads,
                     resume_blas_threads, matmul_loops, active_set};
    return &loan;
}

}  // namespace cygrad::cpu
