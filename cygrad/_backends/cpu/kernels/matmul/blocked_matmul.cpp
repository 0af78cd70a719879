// A block of the right factor is packed into panels and stays in the L2 cache. Strips of the left
// factor pass over it, each from the L1 cache, and leave patches that were summed in registers.
#include "kernels/matmul/blocked_matmul.h"

#include <stdlib.h>

#include <algorithm>
#include <memory>

#include "kernels/matmul/wide_strips.h"
#include "runtime/simd.h"

#if defined(__x86_64__)
#include <immintrin.h>

namespace cygrad::cpu {
namespace {

constexpr int64_t DEPTH = 384;  // The most terms that are summed in registers.
constexpr int64_t BAND_STRIPS = 8, BAND = BAND_STRIPS * PATCH_ROWS;
constexpr int64_t BAND_BYTES = DEPTH * BAND * sizeof(double);
// A factor that spans no more than this stays in the L1 cache as it is, and needs no packing.
constexpr int64_t DENSE_BYTES = 16 << 10;
constexpr int64_t CACHED_BYTES = 192 << 10;  // The same for the L2 cache.

// Processors with AVX-512 have larger L2 caches.
int64_t panels_bytes() { return active_set == AVX512 ? 512 << 10 : 192 << 10; }

char* packing_room() {
    thread_local std::unique_ptr<char, decltype(&free)> room(nullptr, free);
    if (!room) room.reset(static_cast<char*>(aligned_alloc(64, panels_bytes() + BAND_BYTES)));
    return room.get();
}

// Four elements from each of eight rows become four rows of eight, 16 elements apart.
CYGRAD_AVX2 CYGRAD_INLINE void turn(float* to, const float* from, int64_t pitch) {
    __m256 rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_loadu2_m128(from + (i + 4) * pitch, from + i * pitch);
    }
    __m256 a = _mm256_unpacklo_ps(rows[0], rows[1]), b = _mm256_unpackhi_ps(rows[0], rows[1]);
    __m256 c = _mm256_unpacklo_ps(rows[2], rows[3]), d = _mm256_unpackhi_ps(rows[2], rows[3]);
    store(to, _mm256_shuffle_ps(a, c, 0x44));
    store(to + 16, _mm256_shuffle_ps(a, c, 0xEE));
    store(to + 32, _mm256_shuffle_ps(b, d, 0x44));
    store(to + 48, _mm256_shuffle_ps(b, d, 0xEE));
}

// Two elements from each of four rows become two rows of four, 8 elements apart.
CYGRAD_AVX2 CYGRAD_INLINE void turn(double* to, const double* from, int64_t pitch) {
    __m256d even = _mm256_loadu2_m128d(from + 2 * pitch, from);
    __m256d odd = _mm256_loadu2_m128d(from + 3 * pitch, from + pitch);
    store(to, _mm256_unpacklo_pd(even, odd));
    store(to + 8, _mm256_unpackhi_pd(even, odd));
}

template <class T>
struct Blocked {
    typedef Vector<T, 32> V;
    static constexpr int64_t SIZE = sizeof(T), PANEL = PATCH_BYTES / SIZE, LANES = PANEL / 2;

    // Clang refuses to hand this code a vector from `load`, which is not compiled for AVX2.
    CYGRAD_AVX2 CYGRAD_INLINE static V read(const T* from) {
        V value;
        memcpy(&value, from, sizeof value);
        return value;
    }

    CYGRAD_AVX2 static void pack_panel(T* to, Matrix<T> from, int64_t k, int64_t n) {
        if (n < PANEL) memset(to, 0, k * PANEL * sizeof(T));
        int64_t turned = from.pitch == 1 ? n / LANES * LANES : 0, deep = k & -(LANES / 2);
        for (int64_t j = 0; j < turned; j += LANES) {
            for (int64_t i = 0; i < deep; i += LANES / 2) {
                turn(to + i * PANEL + j, from.data + j * from.step + i, from.step);
            }
        }
        for (int64_t i = turned == n ? deep : 0; i < k; i++) {
            for (int64_t j = i < deep ? turned : 0; j < n; j++) {
                to[i * PANEL + j] = from.data[i * from.pitch + j * from.step];
            }
        }
    }

    CYGRAD_AVX2 static void pack_right(T* room, Matrix<T> right, int64_t k, int64_t n) {
        int64_t copied = right.step == 1 ? n / PANEL * PANEL : 0;
        // A few rows at a time, since panels may all begin in the same set of the cache.
        for (int64_t first = 0; first < k; first += 8) {
            int64_t end = std::min(first + 8, k);
            for (int64_t j = 0; j < copied; j += PANEL) {
                for (int64_t i = first; i < end; i++) {
                    const T* from = right.data + i * right.pitch + j;
                    __builtin_prefetch(from + 8 * right.pitch, 0, 2);
                    store(room + j * k + i * PANEL, read(from));
                    store(room + j * k + i * PANEL + LANES, read(from + LANES));
                }
            }
        }
        for (int64_t j = copied; j < n; j += PANEL) {
            pack_panel(room + j * k, right.from(0, j), k, std::min(PANEL, n - j));
        }
    }

    // `depth` counts the rows of a factor that came packed.
    static Panels<T> panels_of(const Product<T>& p, int64_t depth, T* room) {
        int64_t whole = p.n / PANEL * PANEL, span = p.k * p.right.pitch * SIZE;
        if (p.packed) return {p.packed, p.packed + whole * depth, PANEL, PANEL * depth};
        // Packing costs more than it saves on a factor that fits the cache, if no load is split.
        bool lined_up = (uintptr_t(p.right.data) | p.right.pitch * SIZE) % PATCH_BYTES == 0;
        bool cheap_to_read = lined_up || p.m <= 2 * PATCH_ROWS;
        if (p.right.step == 1 && span <= (cheap_to_read ? CACHED_BYTES : DENSE_BYTES)) {
            if (whole < p.n && active_set != AVX512) {
                pack_panel(room, p.right.from(0, whole), p.k, p.n - whole);
            }
            return {p.right.data, room, p.right.pitch, PANEL};
        }
        pack_right(room, p.right, p.k, p.n);
        return {room, room + whole * p.k, PANEL, PANEL * p.k};
    }

    // Seven or eight rows make two strips, because a very low one waits for its own additions.
    static int64_t strip_height(int64_t rows) {
        return rows <= PATCH_ROWS ? rows : rows <= 8 ? 4 : PATCH_ROWS;
    }

    // Gives each strip of a transposed factor a place of its own. Returns the rows that it took.
    CYGRAD_AVX2 static int64_t pack_left(T* to, Matrix<T> left, int64_t m, int64_t k) {
        int64_t heights[BAND_STRIPS], strips = 0, full = 0, rows = 0;
        for (; strips < BAND_STRIPS && rows < m; rows += heights[strips++]) {
            heights[strips] = strip_height(m - rows);
            full += heights[strips] == PATCH_ROWS;
        }
        for (int64_t i = 0; i < k; i++) {
            const T* from = left.data + i * left.step;
            for (int64_t j = 0; j < rows; j += PANEL) __builtin_prefetch(from + 12 * left.step + j);
            int64_t s = 0;
            for (; s < full; s++, from += PATCH_ROWS) {
                memcpy(to + (s * k + i) * PATCH_ROWS, from, PATCH_ROWS * sizeof(T));
            }
            for (; s < strips; from += heights[s++]) {
#pragma GCC unroll 5
                for (int row = 0; row < PATCH_ROWS - 1; row++) {
                    if (row < heights[s]) to[(s * k + i) * PATCH_ROWS + row] = from[row];
                }
            }
        }
        return rows;
    }

    template <int ROWS, int COUNT>
    CYGRAD_AVX2 CYGRAD_INLINE static void patch(T* out, int64_t out_pitch, Matrix<T> left,
                                                const T* right, int64_t pitch, int64_t k,
                                                Matrix<T> addend) {
        V sums[ROWS][COUNT];
#pragma GCC unroll 6
        for (int row = 0; row < ROWS; row++) {
            __builtin_prefetch(out + row * out_pitch, 1);
#pragma GCC unroll 2
            for (int j = 0; j < COUNT; j++) sums[row][j] = V{};
        }
        const T *upper = left.data, *lower = upper + 3 * left.pitch;
#pragma GCC unroll 4
        for (int64_t i = 0; i < k; i++, upper += left.step, lower += left.step, right += pitch) {
            V terms[COUNT];
#pragma GCC unroll 2
            for (int j = 0; j < COUNT; j++) terms[j] = read(right + j * LANES);
#pragma GCC unroll 6
            for (int row = 0; row < ROWS; row++) {
                const T* half = row < 3 ? upper : lower;
                T factor = half[row % 3 * left.pitch];
#pragma GCC unroll 2
                for (int j = 0; j < COUNT; j++) sums[row][j] += factor * terms[j];
            }
        }
#pragma GCC unroll 6
        for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 2
            for (int j = 0; j < COUNT; j++) {
                V sum = sums[row][j];
                if (addend.data) {
                    const T* from = addend.data + row * addend.pitch;
                    sum = addend.step ? sum + read(from + j * LANES) : sum + *from;
                }
                store(out + row * out_pitch + j * LANES, sum);
            }
        }
    }

    template <int ROWS>
    CYGRAD_AVX2 __attribute__((noinline)) static void strip(const Product<T>& p,
                                                            const Panels<T>& panels,
                                                            int64_t quota) {
        int64_t column = 0;
        const T* panel = panels.first;
        // Each patch fetches a share of the next strip, whose rows are too short to be foreseen.
        int64_t fetched = p.left.step == 1 ? 0 : p.k;
        for (; column + PANEL <= p.n; column += PANEL, panel += panels.stride) {
            for (int64_t end = std::min(fetched + quota, p.k); fetched < end; fetched += PANEL) {
#pragma GCC unroll 6
                for (int row = ROWS; row < 2 * ROWS; row++) {
                    __builtin_prefetch(p.left.data + row * p.left.pitch + fetched, 0, 2);
                }
            }
            // The two common layouts get loops with constant strides.
            Matrix<T> addend = p.addend.from(0, column);
            if (ROWS == PATCH_ROWS && panels.pitch == PANEL && p.left.step == 1) {
                patch<ROWS, 2>(p.out + column, p.pitch, {p.left.data, p.left.pitch, 1}, panel,
                               PANEL, p.k, addend);
            } else if (ROWS == PATCH_ROWS && panels.pitch == PANEL && p.left.pitch == 1 &&
                       p.left.step == ROWS) {
                patch<ROWS, 2>(p.out + column, p.pitch, {p.left.data, 1, ROWS}, panel, PANEL, p.k,
                               addend);
            } else {
                patch<ROWS, 2>(p.out + column, p.pitch, p.left, panel, panels.pitch, p.k, addend);
            }
        }
        int64_t rest = p.n - column;
        if (rest == 0) return;
        T sums[ROWS * PANEL];
        if (rest > LANES) {
            patch<ROWS, 2>(sums, PANEL, p.left, panels.last, PANEL, p.k, {nullptr, 0});
        } else {
            patch<ROWS, 1>(sums, PANEL, p.left, panels.last, PANEL, p.k, {nullptr, 0});
        }
        finish<ROWS, LANES>(p.part(0, ROWS, column, rest), sums, 0);
    }

    // Writes the sums of a narrow panel, in a piece for each binary digit of its width.
    template <int ROWS, int WIDTH>
    CYGRAD_AVX2 CYGRAD_INLINE static void finish(const Product<T>& p, const T* sums, int64_t done) {
        if (p.n & WIDTH) {
            for (int row = 0; row < ROWS; row++) {
                Vector<T, WIDTH * SIZE> sum, term;
                Matrix<T> addend = p.addend.from(row, done);
                memcpy(&sum, sums + row * PANEL + done, sizeof sum);
                if (addend.data && addend.step) {
                    memcpy(&term, addend.data, sizeof term);
                    sum += term;
                } else if (addend.data) {
                    sum += *addend.data;
                }
                store(p.out + row * p.pitch + done, sum);
            }
        }
        if constexpr (WIDTH > 1) finish<ROWS, WIDTH / 2>(p, sums, done + (p.n & WIDTH));
    }

    static void block(const Product<T>& p, int64_t depth, char* room) {
        static constexpr decltype(&strip<1>) STRIPS[] = {strip<1>, strip<2>, strip<3>,
                                                         strip<4>, strip<5>, strip<6>};
        const Panels<T> panels = panels_of(p, depth, reinterpret_cast<T*>(room));
        T* band = reinterpret_cast<T*>(room + panels_bytes());
        bool packs = p.left.step != 1 && p.k * p.left.step * SIZE > DENSE_BYTES;
        const T* packed = band;
        int64_t quota = p.m * p.k * SIZE > DENSE_BYTES ? p.k * PANEL / p.n + 1 : 0;
        for (int64_t row = 0, ready = 0, height; row < p.m; row += height) {
            height = strip_height(p.m - row);
            Product<T> part = p.part(row, height, 0, p.n);
            if (packs && row == ready) {
                ready += pack_left(band, part.left, p.m - row, p.k);
                packed = band;
            }
            if (packs) {
                part.left = {packed, 1, PATCH_ROWS};
                packed += p.k * PATCH_ROWS;
            }
            (active_set == AVX512 ? multiply_wide_strip<T> : STRIPS[height - 1])(part, panels, quota);
        }
    }

    static void multiply(const Product<T>& p, char* room) {
        auto evenly = [](int64_t total, int64_t most, int64_t unit) {
            if (total <= most) return total;
            int64_t parts = (total + most - 1) / most;
            return (total + parts * unit - 1) / (parts * unit) * unit;
        };
        int64_t depth = evenly(p.k, DEPTH, 8), unit = active_set == AVX512 ? 4 * PANEL : PANEL;
        int64_t width = evenly(p.n, panels_bytes() / SIZE / depth / unit * unit, unit);
        for (int64_t column = 0; column < p.n; column += width) {
            Product<T> columns = p.part(0, p.m, column, std::min(width, p.n - column));
            for (int64_t term = 0; term < p.k; term += depth) {
                Product<T> part = columns;
                if (term) part.addend = {part.out, part.pitch};
                if (part.packed) part.packed += term * PANEL;
                part.left = columns.left.from(0, term);
                part.right = columns.right.from(term, 0);
                part.k = std::min(depth, p.k - term);
                block(part, p.k, room);
            }
        }
    }
};

}  // namespace

bool can_multiply_in_blocks() { return active_set >= AVX2; }

template <class T>
bool multiply_in_blocks(const Product<T>& product) {
    char* room = packing_room();
    if (room) Blocked<T>::multiply(product, room);
    return room;
}

template <class T>
void pack_for_blocks(T* room, Matrix<T> right, int64_t k, int64_t n) {
    Blocked<T>::pack_right(room, right, k, n);
}

#else

namespace cygrad::cpu {

bool can_multiply_in_blocks() { return false; }

template <class T>
bool multiply_in_blocks(const Product<T>&) {
    return false;
}

template <class T>
void pack_for_blocks(T*, Matrix<T>, int64_t, int64_t) {}

#endif

template void pack_for_blocks(float*, Matrix<float>, int64_t, int64_t);
template void pack_for_blocks(double*, Matrix<double>, int64_t, int64_t);
template bool multiply_in_blocks(const Product<float>&);
template bool multiply_in_blocks(const Product<double>&);

}  // namespace cygrad::cpu
