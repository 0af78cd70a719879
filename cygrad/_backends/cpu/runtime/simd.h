// Compiles one loop for each instruction set, and chooses among them at run time.
#pragma once

#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "abi.h"
#include "math_base.h"
#include "targets.h"

// Vectors cross no real call: every function that takes one is inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

#define CYGRAD_INLINE_LAMBDA __attribute__((always_inline))

namespace cygrad::cpu {

inline InstructionSet best_instruction_set() {
#if defined(__x86_64__)
    __builtin_cpu_init();
    unsigned eax, ebx, ecx, edx;
    bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
        return wide ? AVX512 : AVX2;
    }
#endif
    return BASELINE;
}

// Set once, at import.
inline InstructionSet active_set = BASELINE;

// Whether loops over runs of this many bytes gain from AVX-512, which may leave a longer tail.
inline bool suits_wide_vectors(int64_t bytes) {
    return active_set == AVX512 && bytes >= 64 && (bytes >= 1024 || bytes % 64 < 32);
}

// `Body::run<BYTES>` is inlined into each version, and told the width of its vectors.
template <class Body, class Signature = decltype(Body::template run<16>)>
struct Versions;

template <class Body, class... Arguments>
struct Versions<Body, void(Arguments...)> {
    __attribute__((noinline)) static void baseline(Arguments... arguments) {
        Body::template run<16>(arguments...);
    }

#if defined(__x86_64__)
    CYGRAD_AVX2 static void avx2(Arguments... arguments) { Body::template run<32>(arguments...); }
    CYGRAD_AVX512 static void avx512(Arguments... arguments) {
        Body::template run<64>(arguments...);
    }
#else
    static void avx2(Arguments... arguments) { baseline(arguments...); }
    static void avx512(Arguments... arguments) { baseline(arguments...); }
#endif

    // With vectors of at most 32 bytes.
    static void call(Arguments... arguments) {
        active_set >= AVX2 ? avx2(arguments...) : baseline(arguments...);
    }

    // With the vectors that suit runs of so many bytes.
    static void call_for(int64_t bytes, Arguments... arguments) {
        suits_wide_vectors(bytes) ? avx512(arguments...) : call(arguments...);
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

// Combines the lanes of a vector by halves. `combine(a, b)` updates `a`, a vector or a T.
template <class T, class V, class Combine>
CYGRAD_INLINE T across_lanes(const V& vector, const Combine& combine) {
    if constexpr (sizeof(V) == 2 * sizeof(T)) {
        T first = vector[0];
        combine(first, T(vector[1]));
        return first;
    } else {
        Vector<T, sizeof(V) / 2> halves[2];
        memcpy(halves, &vector, sizeof vector);
        combine(halves[0], halves[1]);
        return across_lanes<T>(halves[0], combine);
    }
}

template <class T, class V>
CYGRAD_INLINE T sum_of_lanes(const V& vector) {
    return across_lanes<T>(vector, [](auto& a, const auto& b) CYGRAD_INLINE_LAMBDA { a += b; });
}

}  // namespace cygrad::cpu
