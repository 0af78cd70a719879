#include "kernels/nn/shifted_lines.h"

#include <algorithm>

#include "runtime/simd.h"

namespace cygrad::cpu::convolution {
namespace {

// With six rows, so many vectors of sums fill three quarters of the registers.
template <int BYTES>
constexpr int COUNT = BYTES == 64 ? 4 : 2;

template <class T, int ROWS>
struct Combine {
    template <int BYTES>
    CYGRAD_INLINE static void run(const ShiftedLines<T>& terms, int64_t first, T* out,
                                  int64_t pitch, const T* weights, const T* bias) {
        typedef Vector<T, BYTES> V;
        constexpr int64_t LANES = BYTES / sizeof(T), UNIT = LINE_UNIT_BYTES / sizeof(T);
        const int64_t count = terms.count, *offsets = terms.offsets;
        for (int64_t at = first; at < first + UNIT; at += COUNT<BYTES> * LANES) {
            V sums[ROWS][COUNT<BYTES>];
#pragma GCC unroll 6
            for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 4
                for (int j = 0; j < COUNT<BYTES>; j++) sums[row][j] = (bias ? bias[row] : 0) - V{};
            }
            const T* data = terms.data + at;
            for (int64_t k = 0; k < count; k++) {
                V values[COUNT<BYTES>];
                const T* term = data + offsets[k];
                asm("" : "+r"(term));  // Keeps the compiler from finding each address by itself.
#pragma GCC unroll 4
                for (int j = 0; j < COUNT<BYTES>; j++) values[j] = load<V>(term + j * LANES);
#pragma GCC unroll 6
                for (int row = 0; row < ROWS; row++) {
                    const T factor = weights[row * count + k];
#pragma GCC unroll 4
                    for (int j = 0; j < COUNT<BYTES>; j++) sums[row][j] += factor * values[j];
                }
            }
#pragma GCC unroll 6
            for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 4
                for (int j = 0; j < COUNT<BYTES>; j++) {
                    store(out + row * pitch + at + j * LANES, V(sums[row][j]));
                }
            }
        }
    }
};

template <class T, int ROWS>
struct Correlate {
    template <int BYTES>
    CYGRAD_INLINE static void run(const ShiftedLines<T>& terms, T* totals, const T* lines,
                                  int64_t pitch) {
        typedef Vector<T, BYTES> V;
        const int64_t count = terms.count, length = terms.length;
        for (int64_t k = 0; k < count; k += COUNT<BYTES>) {
            V sums[ROWS][COUNT<BYTES>];
            const T* starts[COUNT<BYTES>];
#pragma GCC unroll 4
            for (int j = 0; j < COUNT<BYTES>; j++) {
                starts[j] = terms.data + terms.offsets[std::min(k + j, count - 1)];
#pragma GCC unroll 6
                for (int row = 0; row < ROWS; row++) sums[row][j] = V{};
            }
            int64_t at = 0;
            do {
                V values[COUNT<BYTES>];
#pragma GCC unroll 4
                for (int j = 0; j < COUNT<BYTES>; j++) values[j] = load<V>(starts[j] + at);
#pragma GCC unroll 6
                for (int row = 0; row < ROWS; row++) {
                    const V factors = load<V>(lines + row * pitch + at);
#pragma GCC unroll 4
                    for (int j = 0; j < COUNT<BYTES>; j++) sums[row][j] += factors * values[j];
                }
            } while ((at += BYTES / sizeof(T)) < length);
#pragma GCC unroll 4
            for (int j = 0; j < COUNT<BYTES>; j++) {
                if (k + j >= count) break;
#pragma GCC unroll 6
                for (int row = 0; row < ROWS; row++) {
                    totals[row * count + k + j] += sum_of_lanes<T>(V(sums[row][j]));
                }
            }
        }
    }
};

template <class Body>
auto widest() {
    return active_set == AVX512 ? Versions<Body>::avx512 : Versions<Body>::avx2;
}

// Calls `body(loop, row)` for strips that cover the rows. Eight make two strips of four.
template <template <class, int> class Loop, class T, class Body>
void in_strips(int64_t rows, const Body& body) {
    int64_t row = 0;
    for (; rows - row >= 6 && rows - row != 8; row += 6) body(widest<Loop<T, 6>>(), row);
    for (; rows - row >= 4; row += 4) body(widest<Loop<T, 4>>(), row);
    if (rows - row == 3) body(widest<Loop<T, 3>>(), row);
    if (rows - row == 2) body(widest<Loop<T, 2>>(), row);
    if (rows - row == 1) body(widest<Loop<T, 1>>(), row);
}

}  // namespace

template <class T>
void ShiftedLines<T>::combine(T* out, int64_t pitch, int64_t rows, const T* weights,
                              const T* bias) const {
    for (int64_t at = 0; at < length; at += LINE_UNIT_BYTES / sizeof(T)) {
        in_strips<Combine, T>(rows, [&](auto loop, int64_t row) {
            loop(*this, at, out + row * pitch, pitch, weights + row * count, bias ? bias + row : bias);
        });
    }
}

template <class T>
void ShiftedLines<T>::correlate(T* totals, const T* lines, int64_t pitch, int64_t rows) const {
    in_strips<Correlate, T>(rows, [&](auto loop, int64_t row) {
        loop(*this, totals + row * count, lines + row * pitch, pitch);
    });
}

template struct ShiftedLines<float>;
template struct ShiftedLines<double>;

}  // namespace cygrad::cpu::convolution
