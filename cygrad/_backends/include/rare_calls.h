// Lets a loop vectorise although a few of its elements need the C library.
#pragma once

#include "math_base.h"

// CYGRAD_RARE_CALL(name, is_rare) defines `name(x, y)` for float and double. It gives
// `name_slowly(x, y)` where `is_rare`, written in x, y and their type R, holds, and else zero.
#if defined(__x86_64__) && defined(__ELF__) && !defined(__clang__) && !defined(__AVX512F__)
// A loop with a rare call does not vectorise. One that always calls a `simd` function does, through
// variants that the x86-64 vector ABI names. Those are defined here and test a whole vector at
// once. The scalar function is declared and defined under two C++ names with one symbol, or else
// the compiler would write lane-by-lane variants of its own.
#define CYGRAD_VARIANT(name, is_rare, T, letter, LANES, instructions, sign_bits)       \
    typedef T T##_##letter __attribute__((vector_size(LANES * sizeof(T))));            \
    extern "C" __attribute__((used, target(instructions))) inline T##_##letter         \
    _ZGV##letter##N##LANES##vv_cygrad_##name##_##T(T##_##letter x, T##_##letter y) {   \
        typedef T R;                                                                   \
        auto rare = is_rare;                                                           \
        if (__builtin_expect(!sign_bits(T##_##letter(rare)), 1)) return T##_##letter{}; \
        R lanes[LANES], others[LANES];                                                 \
        __builtin_memcpy(lanes, &x, sizeof x);                                         \
        __builtin_memcpy(others, &y, sizeof y);                                        \
        name##_in_lanes(lanes, others, LANES);                                         \
        __builtin_memcpy(&x, lanes, sizeof x);                                         \
        return x;                                                                      \
    }
#define CYGRAD_VARIANTS(name, is_rare, T, NARROW, WIDE, sign_bits)                     \
    __attribute__((simd("notinbranch"), const)) T name(T x, T y) noexcept              \
        __asm__("cygrad_" #name "_" #T);                                               \
    extern "C" __attribute__((used)) inline T cygrad_##name##_##T(T x, T y) {          \
        typedef T R;                                                                   \
        return is_rare ? name##_slowly(x, y) : 0;                                      \
    }                                                                                  \
    CYGRAD_VARIANT(name, is_rare, T, b, NARROW, "sse2", sign_bits)                     \
    CYGRAD_VARIANT(name, is_rare, T, c, WIDE, "avx", sign_bits##256)                   \
    CYGRAD_VARIANT(name, is_rare, T, d, WIDE, "avx2", sign_bits##256)
#define CYGRAD_RARE_CALL(name, is_rare)                                                \
    template <class R>                                                                 \
    CYGRAD_OUTLINE void name##_in_lanes(R* lanes, const R* others, int count) {        \
        for (int i = 0; i < count; i++) {                                              \
            R x = lanes[i], y = others[i];                                             \
            lanes[i] = is_rare ? name##_slowly(x, y) : 0;                              \
        }                                                                              \
    }                                                                                  \
    CYGRAD_VARIANTS(name, is_rare, float, 4, 8, __builtin_ia32_movmskps)               \
    CYGRAD_VARIANTS(name, is_rare, double, 2, 4, __builtin_ia32_movmskpd)
#else
#define CYGRAD_RARE_CALL(name, is_rare) \
    template <class R>                  \
    CYGRAD_INLINE R name(R x, R y) { return is_rare ? name##_slowly(x, y) : 0; }
#endif
