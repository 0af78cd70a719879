#include "kernels/matmul/small_matmul.h"

#include <type_traits>

namespace cygrad::cpu {
namespace {

template <class T>
struct Multiply {
    // Keeps ROWS by COUNT values of the result in registers. V is T or a vector of it.
    template <class V, int ROWS, int COUNT>
    CYGRAD_INLINE static void patch(T* out, const char* left, const Tile& a, const char* right,
                                    const Tile& b, int64_t k, int64_t n) {
        V sums[ROWS][COUNT] = {};
        for (int64_t i = 0; i < k; i++) {
#pragma GCC unroll 4
            for (int row = 0; row < ROWS; row++) {
                T factor = load<T>(left + row * a.pitch + i * a.step);
#pragma GCC unroll 2
                for (int j = 0; j < COUNT; j++) {
                    sums[row][j] += factor * load<V>(right + i * b.pitch + j * sizeof(V));
                }
            }
            asm("");  // Keeps the compiler from vectorising along k.
        }
#pragma GCC unroll 4
        for (int row = 0; row < ROWS; row++) {
#pragma GCC unroll 2
            for (int j = 0; j < COUNT; j++) {
                store(out + row * n + j * (sizeof(V) / sizeof(T)), sums[row][j]);
            }
        }
    }

    // A last patch that would stick out is moved back, and computes some columns again.
    template <class V, int COUNT>
    CYGRAD_INLINE static void cover(T* out, const Tile a, const Tile b, int64_t m, int64_t k,
                                    int64_t n) {
        constexpr int64_t WIDTH = COUNT * sizeof(V) / sizeof(T);
        for (int64_t row = 0; row < m; row += m - row >= 4 ? 4 : 1) {
            const char* left = a.data + row * a.pitch;
            for (int64_t next = 0; next < n; next += WIDTH) {
                int64_t col = smaller(next, n - WIDTH);
                const char* right = b.data + col * sizeof(T);
                if (m - row >= 4) {
                    patch<V, 4, COUNT>(out + row * n + col, left, a, right, b, k, n);
                } else {
                    patch<V, 1, COUNT>(out + row * n + col, left, a, right, b, k, n);
                }
            }
        }
    }

    template <int BYTES>
    CYGRAD_INLINE static void run(void* out, const Tile& a, const Tile& b, int64_t m, int64_t k,
                                  int64_t n) {
        T* results = static_cast<T*>(out);
        int64_t row_bytes = n * sizeof(T);
        if constexpr (std::is_floating_point_v<T>) {
            if (row_bytes >= 2 * BYTES) return cover<Vector<T, BYTES>, 2>(results, a, b, m, k, n);
            if (row_bytes >= BYTES) return cover<Vector<T, BYTES>, 1>(results, a, b, m, k, n);
            if (row_bytes >= 16) return cover<Vector<T, 16>, 1>(results, a, b, m, k, n);
        }
        if (n >= 2) return cover<T, 2>(results, a, b, m, k, n);
        cover<T, 1>(results, a, b, m, k, n);
    }
};

}  // namespace

void multiply_directly(void* out, const Tile& left, const Tile& right, int64_t m, int64_t k,
                       int64_t n) {
    switch (left.dtype) {
        case FLOAT32: return Versions<Multiply<float>>::call(out, left, right, m, k, n);
        case FLOAT64: return Versions<Multiply<double>>::call(out, left, right, m, k, n);
        default: return Versions<Multiply<int64_t>>::baseline(out, left, right, m, k, n);
    }
}

}  // namespace cygrad::cpu
