// How a function asks for an instruction set, and a loop for vectors.
#pragma once

#if defined(__x86_64__)
#define CYGRAD_AVX2 __attribute__((target("avx2,fma")))
#define CYGRAD_AVX512 __attribute__((target("avx2,fma,avx512f,avx512vl,avx512bw,avx512dq")))
#endif

// Promises that no round of the next loop reads what another writes.
#if defined(__clang__)
#define CYGRAD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define CYGRAD_INDEPENDENT _Pragma("GCC ivdep")
#endif
