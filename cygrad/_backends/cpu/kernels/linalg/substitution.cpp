// Triangular systems with many right-hand sides, halved until nearly all the work is in products.
#include "kernels/linalg/substitution.h"

#include "kernels/work.h"

namespace cygrad::cpu::linalg {
namespace {

constexpr int64_t FEW_ROWS = 12;

// Some columns of one system. Solved rows hold minus the solution, since products can only add.
template <class T>
struct Columns {
    Matrix<T> matrix;
    T* values;
    int64_t pitch, count;
    bool upper, unit;

    // Solves the rows in [first, end) for COUNT values of V, which is T or a vector of it.
    template <class V, int COUNT>
    CYGRAD_INLINE void substitute(T* columns, int64_t first, int64_t end) const {
        constexpr int64_t WIDTH = sizeof(V) / sizeof(T);
        for (int64_t done = 0; done < end - first; done++) {
            int64_t row = upper ? end - 1 - done : first + done;
            const T* factors = matrix.data + row * matrix.pitch;
            V sums[COUNT];
#pragma GCC unroll 4
            for (int j = 0; j < COUNT; j++) sums[j] = load<V>(columns + row * pitch + j * WIDTH);
            for (int64_t i = 0; i < done; i++) {
                int64_t known = upper ? end - 1 - i : first + i;
                const T factor = factors[known * matrix.step];
#pragma GCC unroll 4
                for (int j = 0; j < COUNT; j++) {
                    sums[j] += factor * load<V>(columns + known * pitch + j * WIDTH);
                }
            }
            const T pivot = unit ? -1 : -factors[row * matrix.step];
#pragma GCC unroll 4
            for (int j = 0; j < COUNT; j++) {
                store(columns + row * pitch + j * WIDTH, sums[j] / pivot);
            }
        }
    }

    void solve(int64_t first, int64_t end) const {
        if (end - first <= FEW_ROWS) {
            return vectorised(count * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
                typedef Vector<T, bytes.value> V;
                constexpr int64_t WIDTH = sizeof(V) / sizeof(T);
                int64_t j = 0;
                for (; j + 4 * WIDTH <= count; j += 4 * WIDTH) {
                    substitute<V, 4>(values + j, first, end);
                }
                for (; j + WIDTH <= count; j += WIDTH) substitute<V, 1>(values + j, first, end);
                for (; j < count; j++) substitute<T, 1>(values + j, first, end);
            });
        }
        int64_t early = rounded_up((end - first) / 2, FEW_ROWS), late = end - first - early;
        int64_t known = upper ? end - early : first, open = upper ? first : first + early;
        solve(known, known + early);
        T* rest = values + open * pitch;
        Matrix<T> factors = matrix.from(open, known), solved{values + known * pitch, pitch};
        multiply_serially<T>({rest, pitch, factors, solved, late, early, count, {rest, pitch}},
                               true);
        solve(open, open + late);
    }
};

}  // namespace

bool suits_substitution(int64_t columns) { return columns >= 8 && suits_blocks(2, columns); }

template <class T>
void substitute_by_halves(Matrix<T> matrix, T* values, int64_t pitch, int64_t rows,
                          int64_t columns, bool upper, bool unit) {
    Columns<T>{matrix, values, pitch, columns, upper, unit}.solve(0, rows);
    vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
        for (T* row = values; row < values + rows * pitch; row += pitch) {
            for (int64_t j = 0; j < columns; j++) row[j] = 0 - row[j];
        }
    });
}

template void substitute_by_halves(Matrix<float>, float*, int64_t, int64_t, int64_t, bool, bool);
template void substitute_by_halves(Matrix<double>, double*, int64_t, int64_t, int64_t, bool, bool);

}  // namespace cygrad::cpu::linalg
