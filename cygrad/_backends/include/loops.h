// Turns a generated scalar formula into one vectorised loop for each instruction set.
//
// A formula is a struct with `COST`, the work for one element, and `at<T>(x0, ...)`. One whose
// functions branch also has `quickly<T>(quick, x0, ...)`, which calls those of `math::Quick`.
#pragma once

#include "abi.h"
#include "quick_math.h"
#include "targets.h"

namespace cygrad {

template <class T> struct PartOf { typedef T Type; };
template <class R> struct PartOf<math::Complex<R>> { typedef R Type; };
template <class T> using Part = typename PartOf<T>::Type;

// The inputs of a loop, from some byte on.
template <int COUNT>
struct InputsFrom {
    const void* runs[COUNT + 1];

    CYGRAD_INLINE InputsFrom(const void* const* in, int64_t offset) {
        for (int i = 0; i < COUNT; i++) runs[i] = static_cast<const char*>(in[i]) + offset;
    }
};

#if defined(__x86_64__)
// Runs a loop on one vector of 32 bytes, of which only the first `n` elements exist. The other
// lanes repeat the first, so they take no slow path that it does not take.
template <class T, int COUNT>
CYGRAD_AVX512 CYGRAD_OUTLINE void run_padded(Loop loop, void* out, const void* const* in,
                                             int64_t n) {
    typedef T Lanes __attribute__((vector_size(32)));
    const uint32_t mask = (uint32_t(1) << n * sizeof(T)) - 1;
    Lanes values[COUNT + 1], results;
    const void* runs[COUNT + 1];
    for (int i = 0; i < COUNT; i++) {
        Lanes lanes = *static_cast<const T*>(in[i]) - Lanes{};
        // The header that has these as functions takes longer to compile than most shards.
        asm("vmovdqu8 (%1), %0%{%2%}" : "+v"(lanes) : "r"(in[i]), "Yk"(mask) : "memory");
        values[i] = lanes;
        runs[i] = &values[i];
    }
    loop(&results, runs, 32 / sizeof(T));
    asm volatile("vmovdqu8 %0, (%1)%{%2%}" : : "v"(results), "r"(out), "Yk"(mask) : "memory");
}
#endif

// Runs `wide` on whole vectors of 64 bytes, and `narrow` on the rest. So a short loop touches no
// wide register, which some processors slow down for.
template <class T, int COUNT, int COST>
CYGRAD_INLINE void run_wide(Loop wide, Loop narrow, void* out, const void* const* in, int64_t n) {
    constexpr int64_t WIDTH = 64 / sizeof(Part<T>), HALF = WIDTH / 2;
    int64_t done = n & -WIDTH, rest = n & (HALF - 1);
    // A costly formula is quicker on a padded vector than on a few scalars.
    constexpr bool COSTLY = COST > 12, MAY_PAD = COSTLY && sizeof(T) == 4;
    bool pads = MAY_PAD && rest > 2;
    // A cheap one on a few vectors does not repay a second call.
    if ((!done && !pads) || (!COSTLY && n < 8 * WIDTH && done < n)) return narrow(out, in, n);
    if (done) wide(out, in, done);
    auto finish = [&](int64_t end, auto run) __attribute__((always_inline)) {
        if (done == end) return;
        run(static_cast<T*>(out) + done, InputsFrom<COUNT>(in, done * sizeof(T)).runs, end - done);
        done = end;
    };
    finish(pads ? n - rest : n, narrow);
#if defined(__x86_64__)
    if constexpr (MAY_PAD) {
        finish(n, [=](void* to, const void* const* from, int64_t count) {
            run_padded<T, COUNT>(narrow, to, from, count);
        });
    }
#endif
}

// Like a `Loop`, but it also says which of its results are in doubt, and whether any is.
typedef bool (*Attempt)(void* out, const void* const* in, int64_t n, void* doubts);

// Runs `careful` on the elements that `attempt` is in doubt about.
template <class T, int COUNT>
CYGRAD_OUTLINE void run_guarded(Attempt attempt, Loop careful, void* out, const void* const* in,
                                int64_t n) {
    constexpr int64_t BLOCK = 2048 / sizeof(T);
    alignas(64) Part<T> doubts[BLOCK];
    alignas(64) T held[BLOCK];
    bool in_place = false;
    for (int i = 0; i < COUNT; i++) in_place |= in[i] == out;
    for (int64_t first = 0; first < n; first += BLOCK) {
        int64_t count = n - first < BLOCK ? n - first : BLOCK;
        T *target = static_cast<T*>(out) + first, *results = in_place ? held : target;
        const InputsFrom<COUNT> block(in, first * sizeof(T));
        bool in_doubt = attempt(results, block.runs, count, doubts);
        for (int64_t i = 0; in_doubt && i < count; i++) {
            if (doubts[i] == 0) continue;
            careful(results + i, InputsFrom<COUNT>(block.runs, i * sizeof(T)).runs, 1);
        }
        if (in_place) __builtin_memcpy(target, held, count * sizeof(T));
    }
}

// Runs a loop of complex128 on complex64.
template <int COUNT>
CYGRAD_OUTLINE void run_widened(Loop loop, void* out, const void* const* in, int64_t n) {
    constexpr int64_t BLOCK = 64;  // Counts parts.
    double values[COUNT + 1][BLOCK];
    const void* runs[COUNT + 1];
    for (int64_t first = 0; first < 2 * n; first += BLOCK) {
        int64_t count = 2 * n - first < BLOCK ? 2 * n - first : BLOCK;
        for (int i = 0; i < COUNT; i++) {
            const float* from = static_cast<const float*>(in[i]) + first;
            for (int64_t j = 0; j < count; j++) values[i][j] = from[j];
            runs[i] = values[i];
        }
        loop(values[COUNT], runs, count / 2);
        float* to = static_cast<float*>(out) + first;
        for (int64_t j = 0; j < count; j++) to[j] = float(values[COUNT][j]);
    }
}

template <class Formula, int... I>
struct Loops {
    static constexpr int COUNT = sizeof...(I);

    // `n` is a multiple of UNIT, which spares the compiler a scalar copy of the formula.
    template <class T, int UNIT>
    CYGRAD_INLINE static void run(void* out, const void* const* in, int64_t n) {
        T* results = static_cast<T*>(out);
        [[maybe_unused]] const T* const inputs[] = {static_cast<const T*>(in[I])..., nullptr};
        n &= -UNIT;
        CYGRAD_INDEPENDENT
        for (int64_t i = 0; i < n; i++) results[i] = Formula::template at<T>(inputs[I][i]...);
    }

    template <class T, int UNIT, bool DOUBTS>
    CYGRAD_INLINE static bool run_quickly(void* out, const void* const* in, int64_t n, void* flags) {
        typedef Part<T> R;
        T* results = static_cast<T*>(out);
        [[maybe_unused]] const T* const inputs[] = {static_cast<const T*>(in[I])..., nullptr};
        auto minus_zero = math::vectorised::bits(R(-0.0));
        asm("" : "+r"(minus_zero));
        decltype(minus_zero) any = 0;
        n &= -UNIT;
        CYGRAD_INDEPENDENT
        for (int64_t i = 0; i < n; i++) {
            math::Quick<R> quick{math::bit_cast<R>(minus_zero)};
            put(results + i, Formula::template quickly<T>(quick, get(inputs[I] + i)...));
            if constexpr (DOUBTS) {
                static_cast<R*>(flags)[i] = quick.doubt;
                any |= math::vectorised::bits(quick.doubt);
            }
        }
        return any;
    }

    // Compilers vectorise no copy of a whole struct.
    template <class T>
    CYGRAD_INLINE static T get(const T* from) {
        if constexpr (sizeof(T) == sizeof(Part<T>)) return *from;
        else return T(from->re, from->im);
    }

    template <class T>
    CYGRAD_INLINE static void put(T* to, T value) {
        if constexpr (sizeof(T) == sizeof(Part<T>)) *to = value;
        else to->re = value.re, to->im = value.im;
    }

    template <class T>
    __attribute__((noinline)) static void plain(void* out, const void* const* in, int64_t n) {
        if constexpr (sizeof(T) == 8 && sizeof(Part<T>) == 4) {
            run_widened<COUNT>(plain<math::Complex<double>>, out, in, n);
        } else {
            run<T, 1>(out, in, n);
        }
    }

    enum Manner { DIRECT, QUICK, GUARDED };

#define CYGRAD_VERSION(name, target, UNIT)                                                        \
    template <class T>                                                                            \
    target static bool attempt_##name(void* out, const void* const* in, int64_t n, void* doubts) { \
        return run_quickly<T, UNIT, true>(out, in, n, doubts);                                    \
    }                                                                                             \
    template <class T, Manner MANNER>                                                             \
    target __attribute__((noinline)) static void name(void* out, const void* const* in,           \
                                                      int64_t n) {                                \
        if constexpr (MANNER == DIRECT) run<T, UNIT>(out, in, n);                                 \
        else if constexpr (MANNER == QUICK) run_quickly<T, UNIT, false>(out, in, n, nullptr);     \
        else run_guarded<T, COUNT>(attempt_##name<T>, plain<T>, out, in, n);                      \
    }
    CYGRAD_VERSION(baseline, , 1)
#if defined(__x86_64__)
    CYGRAD_VERSION(avx2, CYGRAD_AVX2, 1)
    CYGRAD_VERSION(whole_avx512, CYGRAD_AVX512, 64 / int(sizeof(Part<T>)))

    template <class T, Manner MANNER>
    static void avx512(void* out, const void* const* in, int64_t n) {
        run_wide<T, COUNT, Formula::COST>(whole_avx512<T, MANNER>, avx2<T, MANNER>, out, in, n);
    }
#endif
#undef CYGRAD_VERSION
};

}  // namespace cygrad

// One row of `Kernel::loops`. A formula that calls scalar functions gains nothing from AVX-512.
#define CYGRAD_LOOP(loops, set, T, manner) loops::set<T, loops::manner>
#if defined(__x86_64__)
#define CYGRAD_VECTOR_LANE(loops, T, manner)                                       \
    {CYGRAD_LOOP(loops, baseline, T, manner), CYGRAD_LOOP(loops, avx2, T, manner), \
     CYGRAD_LOOP(loops, avx512, T, manner)}
#define CYGRAD_NARROW_LANE(loops, T, manner)                                       \
    {CYGRAD_LOOP(loops, baseline, T, manner), CYGRAD_LOOP(loops, avx2, T, manner), \
     CYGRAD_LOOP(loops, avx2, T, manner)}
// Nearly every x86-64 processor has AVX2, so the others are not worth the time to compile for.
#define CYGRAD_COMPLEX_LANE(loops, T, manner) \
    {loops::plain<T>, CYGRAD_LOOP(loops, avx2, T, manner), CYGRAD_LOOP(loops, avx512, T, manner)}
#else
#define CYGRAD_VECTOR_LANE(loops, T, manner) {CYGRAD_LOOP(loops, baseline, T, manner)}
#define CYGRAD_NARROW_LANE CYGRAD_VECTOR_LANE
#define CYGRAD_COMPLEX_LANE CYGRAD_VECTOR_LANE
#endif
#define CYGRAD_PLAIN_LANE(loops, T) {loops::plain<T>, loops::plain<T>, loops::plain<T>}
#define CYGRAD_NO_LANE {}
