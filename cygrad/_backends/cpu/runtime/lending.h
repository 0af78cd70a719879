// What the back end lends to the kernels of other modules, which cannot link against it.
#pragma once

#include "kernels/basics.h"
#include "kernels/matmul/blocked_matmul.h"
#include "kernels/matmul/product.h"
#include "runtime/blas_threads.h"
#include "runtime/simd.h"
#include "runtime/thread_pool.h"

namespace cygrad::cpu {

template <class T>
struct Products {
    decltype(&multiply_serially<T>) multiply;
    decltype(&pack_for_blocks<T>) pack;
};

struct Loan {
    decltype(&cpu::run_on_pool) run_on_pool;
    decltype(&cpu::thread_count) thread_count;
    decltype(&cpu::can_share_products) can_share_products;
    decltype(&cpu::hold_blas_threads) hold_blas_threads;
    decltype(&cpu::resume_blas_threads) resume_blas_threads;
    decltype(&cpu::suits_blocks) suits_blocks;
    Products<float> floats;
    Products<double> doubles;
    InstructionSet instruction_set;
    bool has_blas;  // Without it, nothing can be multiplied.
};

// For the back end itself, once it is set up.
inline Loan make_loan() {
    return {run_on_pool,
            thread_count,
            can_share_products,
            hold_blas_threads,
            resume_blas_threads,
            suits_blocks,
            {multiply_serially<float>, pack_for_blocks<float>},
            {multiply_serially<double>, pack_for_blocks<double>},
            active_set,
            matmul_loops[FLOAT32].function && matmul_loops[FLOAT64].function};
}

// A borrowing module has its own copy of this and of `active_set`, and sets both at import.
inline const Loan* loan;

inline void borrow(const Loan* lent) {
    loan = lent;
    active_set = lent->instruction_set;
}

}  // namespace cygrad::cpu
