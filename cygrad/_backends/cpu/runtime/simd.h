// Compiles one loop for each instruction set, and chooses among them at run time.
#pragma once

#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "abi.h"
#include "math_base.h"

// Vectors cross no real call: every function that takes one is inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

#define CYGRAD_INLINE_LAMBDA __attribute__((always_inline))

// Promises that no round of the next loop reads what another writes.
#if defined(__clang__)
#define CYGRAD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define CYGRAD_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace cygrad::cpu {

inline InstructionSet best_instruction_set() {
#if defined(__x86_64__)
    __builtin_cpu_init();
    unsigned eax, ebx, ecx, edx;
    bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return AVX2;
#endif
    return BASELINE;
}

// Set once, at import.
inline InstructionSet active_set = BASELINE;

// `Body::run<BYTES>` is inlined into each version, and told the width of its vectors.
template <class Body, class Signature = decltype(Body::template run<16>)>
struct Versions;

template <class Body, class... Arguments>
struct Versions<Body, void(Arguments...)> {
    __attribute__((noinline)) static void baseline(Arguments... arguments) {
        Body::template run<16>(arguments...);
    }

#if defined(__x86_64__)
    __attribute__((target("avx2,fma"))) static void avx2(Arguments... arguments) {
        Body::template run<32>(arguments...);
    }
#else
    static void avx2(Arguments... arguments) { baseline(arguments...); }
#endif

    static void call(Arguments... arguments) {
        active_set == AVX2 ? avx2(arguments...) : baseline(arguments...);
    }
};

template <class T, int BYTES>
struct VectorOf {
    typedef T Type __attribute__((vector_size(BYTES)));
};

template <class T, int BYTES>
using Vector = typename VectorOf<T, BYTES>::Type;

// These two ask for no alignment, and may alias anything.
template <class V>
CYGRAD_INLINE V load(const void* from) {
    V value;
    memcpy(&value, from, sizeof value);
    return value;
}

template <class V>
CYGRAD_INLINE void store(void* to, const V& value) {
    memcpy(to, &value, sizeof value);
}

}  // namespace cygrad::cpu
