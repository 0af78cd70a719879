// Turns a generated scalar formula into one vectorised loop for each instruction set.
#pragma once

#include "abi.h"
#include "scalar_math.h"

namespace cygrad {

template <class Formula, class T, int... I>
__attribute__((always_inline)) inline void run_loop(void* out, const void* const* in, int64_t n) {
    T* results = static_cast<T*>(out);
    const T* const inputs[] = {static_cast<const T*>(in[I])..., nullptr};
    (void)inputs;
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < n; i++) results[i] = Formula::template at<T>(inputs[I][i]...);
}

template <class Formula, int... I>
struct Loops {
    template <class T>
    static void baseline(void* out, const void* const* in, int64_t n) {
        run_loop<Formula, T, I...>(out, in, n);
    }

    template <class T>
#if defined(__x86_64__)
    __attribute__((target("avx2,fma")))
#endif
    static void avx2(void* out, const void* const* in, int64_t n) {
#if defined(__x86_64__)
        run_loop<Formula, T, I...>(out, in, n);
#else
        baseline<T>(out, in, n);
#endif
    }
};

}  // namespace cygrad

// One row of `Kernel::loops`.
#define CYGRAD_VECTOR_LANE(formula, T) {formula::baseline<T>, formula::avx2<T>}
#define CYGRAD_PLAIN_LANE(formula, T) {formula::baseline<T>, formula::baseline<T>}
#define CYGRAD_NO_LANE {nullptr, nullptr}
