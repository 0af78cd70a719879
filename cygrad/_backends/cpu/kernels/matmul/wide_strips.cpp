#include "kernels/matmul/wide_strips.h"

#if defined(__x86_64__)
#include <immintrin.h>

#include "runtime/simd.h"

namespace cygrad::cpu {
namespace {

#define CYGRAD_WIDE CYGRAD_AVX512 CYGRAD_INLINE

CYGRAD_WIDE __m512 read(const float* from, unsigned mask) {
    return _mm512_maskz_loadu_ps(mask, from);
}
CYGRAD_WIDE __m512d read(const double* from, unsigned mask) {
    return _mm512_maskz_loadu_pd(mask, from);
}
CYGRAD_WIDE void write(float* to, unsigned mask, __m512 v) { _mm512_mask_storeu_ps(to, mask, v); }
CYGRAD_WIDE void write(double* to, unsigned mask, __m512d v) { _mm512_mask_storeu_pd(to, mask, v); }

template <class T>
struct Wide {
    typedef Vector<T, 64> V;
    static constexpr int64_t LANES = 64 / sizeof(T);
    static constexpr unsigned ALL = (1 << LANES) - 1;

    // ROWS by COUNT vectors of the result, from `column` on. The last vector has the lanes of
    // `mask` if RAGGED.
    template <int ROWS, int COUNT, bool RAGGED>
    CYGRAD_AVX512 __attribute__((noinline)) static void patch(const Product<T>& p,
                                                              const Panels<T>& panels,
                                                              int64_t column, unsigned mask) {
        V sums[ROWS][COUNT];
        T* out = p.out + column;
#pragma GCC unroll 6
        for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 4
            for (int j = 0; j < COUNT; j++) {
                __builtin_prefetch(out + row * p.pitch + j * LANES, 1);
                sums[row][j] = V{};
            }
        }
        const int64_t down = p.left.pitch, step = p.left.step;
        const int64_t pitch = panels.pitch, stride = panels.stride;
        const T *upper = p.left.data, *lower = upper + 3 * down;
        const T* right = panels.first + column / LANES * stride;
        int64_t terms_left = p.k;
        do {
            V terms[COUNT];
#pragma GCC unroll 4
            for (int j = 0; j < COUNT; j++) {
                terms[j] = read(right + j * stride, RAGGED && j == COUNT - 1 ? mask : ALL);
            }
#pragma GCC unroll 6
            for (int row = 0; row < ROWS; row++) {
                const T* half = row < 3 ? upper : lower;
                T factor = half[row % 3 * down];
#pragma GCC unroll 4
                for (int j = 0; j < COUNT; j++) sums[row][j] += factor * terms[j];
            }
            upper += step, lower += step, right += pitch;
        } while (--terms_left);
        const Matrix<T> addend = p.addend.from(0, column);
        const int64_t out_pitch = p.pitch;
#pragma GCC unroll 6
        for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 4
            for (int j = 0; j < COUNT; j++) {
                const unsigned lanes = RAGGED && j == COUNT - 1 ? mask : ALL;
                V sum = sums[row][j];
                if (addend.data) {
                    const T* from = addend.data + row * addend.pitch;
                    sum = addend.step ? sum + V(read(from + j * LANES, lanes)) : sum + *from;
                }
                write(out + row * out_pitch + j * LANES, lanes, sum);
            }
        }
    }

    template <int ROWS>
    static void strip(const Product<T>& p, const Panels<T>& panels, int64_t quota) {
        int64_t fetched = p.left.step == 1 ? 0 : p.k;
        for (int64_t column = 0, count; column < p.n; column += count * LANES) {
            // Five vectors make two patches, because a very narrow one waits for its own additions.
            int64_t rest = p.n - column, vectors = (rest + LANES - 1) / LANES;
            count = vectors <= 4 ? vectors : vectors == 5 ? 3 : 4;
            int64_t end = fetched + count * quota;
            for (; fetched < end && fetched < p.k; fetched += LANES) {
#pragma GCC unroll 6
                for (int row = ROWS; row < 2 * ROWS; row++) {
                    __builtin_prefetch(p.left.data + row * p.left.pitch + fetched, 0, 2);
                }
            }
            unsigned mask = rest < count * LANES ? ALL >> (count * LANES - rest) : ALL;
            if (count == 4 && mask == ALL) patch<ROWS, 4, false>(p, panels, column, mask);
            else if (count == 4) patch<ROWS, 4, true>(p, panels, column, mask);
            else if (count == 3) patch<ROWS, 3, true>(p, panels, column, mask);
            else if (count == 2) patch<ROWS, 2, true>(p, panels, column, mask);
            else patch<ROWS, 1, true>(p, panels, column, mask);
        }
    }
};

}  // namespace

template <class T>
void multiply_wide_strip(const Product<T>& product, const Panels<T>& panels, int64_t quota) {
    typedef Wide<T> W;
    static constexpr decltype(&multiply_wide_strip<T>) STRIPS[] = {
        W::template strip<1>, W::template strip<2>, W::template strip<3>,
        W::template strip<4>, W::template strip<5>, W::template strip<6>,
    };
    STRIPS[product.m - 1](product, panels, quota);
}

template void multiply_wide_strip(const Product<float>&, const Panels<float>&, int64_t);
template void multiply_wide_strip(const Product<double>&, const Panels<double>&, int64_t);

}  // namespace cygrad::cpu
#endif
