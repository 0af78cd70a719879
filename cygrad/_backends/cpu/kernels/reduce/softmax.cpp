// Softmax, its logarithm and their gradients, in a few passes over slabs that stay in cache.
#include <type_traits>

#include "kernels/basics.h"
#include "kernels/reduce/fold.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"
#include "scalar_math.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t MAX_GROUPS = 256, SLAB_ELEMENTS = 512;
constexpr int64_t SHORT_ROW = 32, MANY_ROWS = 8;
constexpr int64_t WORK_PER_BYTE = 6;

template <class T>
constexpr int DTYPE_OF = sizeof(T) == 4 ? FLOAT32 : FLOAT64;

// Whole groups of elements to normalise: the rows of the slab, or its columns.
struct Slab {
    int64_t start, rows, cols, pitch;  // In elements.
    bool by_row;

    int64_t groups() const { return by_row ? rows : cols; }
};

template <class T>
struct Exponentiate {
    // In place. The tail is padded, which is quicker than scalar code and rounds like the rest.
    template <int BYTES>
    CYGRAD_INLINE static void run(T* values, int64_t n) {
        constexpr int64_t WIDTH = BYTES / sizeof(T);
        T tail[WIDTH] = {};
        int64_t whole = n & -WIDTH, rest = n - whole;
        for (int64_t i = 0; i < WIDTH - 1; i++) {
            if (i < rest) tail[i] = values[whole + i];
        }
        for (int64_t i = 0; i < whole; i++) values[i] = math::exp(values[i]);
        if (!rest) return;
#pragma GCC unroll 1
        for (int64_t i = 0; i < WIDTH; i++) tail[i] = math::exp(tail[i]);
        for (int64_t i = 0; i < WIDTH - 1; i++) {
            if (i < rest) values[whole + i] = tail[i];
        }
    }
};

template <class T>
void exponentiate(const Slab& slab, T* values) {
    bool dense = slab.pitch == slab.cols;
    for (int64_t row = 0; row < (dense ? 1 : slab.rows); row++) {
        int64_t n = dense ? slab.rows * slab.cols : slab.cols;
        Versions<Exponentiate<T>>::call_for(n * sizeof(T), values + row * slab.pitch, n);
    }
}

template <class T>
void fold_groups(Reduction kind, const Slab& slab, const T* values, T* results) {
    const Fold& fold = fold_of(kind, DTYPE_OF<T>);
    alignas(64) double totals[MAX_GROUPS];
    fold.start(totals, slab.groups());
    (slab.by_row ? fold.rows : fold.columns)(totals, values, slab.pitch * sizeof(T), slab.rows,
                                             slab.cols);
    cast(results, fold.dtype, totals, FLOAT64, slab.groups());
}

// Sets out[i] to `formula(i, group)` over the slab. It may read out[i], but no other of `out`.
template <class T, class Formula>
CYGRAD_INLINE void assign(const Slab slab, T* out, const Formula& formula) {
    for (int64_t row = 0; row < slab.rows; row++) {
        int64_t first = row * slab.pitch;
        if (slab.by_row) {
            CYGRAD_INDEPENDENT
            for (int64_t i = first; i < first + slab.cols; i++) out[i] = formula(i, row);
        } else {
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < slab.cols; i++) out[first + i] = formula(first + i, i);
        }
    }
}

#define CYGRAD_FORMULA [&](int64_t i, [[maybe_unused]] int64_t group) CYGRAD_INLINE_LAMBDA

template <class T>
struct Forward {
    template <int BYTES>
    CYGRAD_INLINE static void run(bool log, const Slab& slab, T* out, const T* x, const T*) {
        alignas(64) T peaks[MAX_GROUPS], sums[MAX_GROUPS];
        fold_groups(MAXIMUM, slab, x, peaks);
        assign(slab, out, CYGRAD_FORMULA { return x[i] - peaks[group]; });
        exponentiate(slab, out);
        fold_groups(SUM, slab, out, sums);
        if (log) {
            for (int64_t group = 0; group < slab.groups(); group++) {
                sums[group] = math::log(sums[group]);
            }
            assign(slab, out, CYGRAD_FORMULA { return (x[i] - peaks[group]) - sums[group]; });
        } else {
            for (int64_t group = 0; group < slab.groups(); group++) sums[group] = 1 / sums[group];
            assign(slab, out, CYGRAD_FORMULA { return out[i] * sums[group]; });
        }
    }
};

template <class T>
struct Backward {
    // Softmax's gradient in two passes, for a row short enough to sum in T and of a vector or more.
    template <int BYTES>
    CYGRAD_INLINE static void short_row(T* out, const T* grad, const T* y, int64_t n) {
        typedef Vector<T, BYTES> V;
        constexpr int64_t WIDTH = BYTES / sizeof(T);
        V products{};
        T dot = 0;
        int64_t i = 0;
        for (; i + WIDTH <= n; i += WIDTH) products += load<V>(grad + i) * load<V>(y + i);
        for (; i < n; i++) dot += grad[i] * y[i];
        dot += sum_of_lanes<T>(products);
        for (int64_t next = 0; next < n; next += WIDTH) {
            i = smaller(next, n - WIDTH);
            store(out + i, load<V>(y + i) * (load<V>(grad + i) - dot));
        }
    }

    static bool suits_short_row(bool log, int64_t n) { return !log && n >= 8 && n <= 256; }

    template <int BYTES>
    CYGRAD_INLINE static void run(bool log, const Slab& slab, T* out, const T* grad, const T* y) {
        alignas(64) T sums[MAX_GROUPS];
        if (log) {
            fold_groups(SUM, slab, grad, sums);
            assign(slab, out, CYGRAD_FORMULA { return y[i]; });
            exponentiate(slab, out);
            assign(slab, out, CYGRAD_FORMULA { return grad[i] - out[i] * sums[group]; });
        } else if (slab.by_row && suits_short_row(log, slab.cols)) {
            for (int64_t i = 0; i < slab.rows * slab.pitch; i += slab.pitch) {
                short_row<BYTES>(out + i, grad + i, y + i, slab.cols);
            }
        } else {
            assign(slab, out, CYGRAD_FORMULA { return grad[i] * y[i]; });
            fold_groups(SUM, slab, out, sums);
            assign(slab, out, CYGRAD_FORMULA { return y[i] * (grad[i] - sums[group]); });
        }
    }
};

#undef CYGRAD_FORMULA

// Short rows fill vectors badly, so they are turned into columns and back.
template <template <class> class Pass, class T>
void run_turned(bool log, const Slab& slab, T* out, T* first, T* second) {
    constexpr int DTYPE = DTYPE_OF<T>;
    alignas(64) T buffers[3][SLAB_ELEMENTS];
    auto columns_of = [&](T* data) {
        return Tile{reinterpret_cast<char*>(data), slab.cols * itemsize(DTYPE), sizeof(T), DTYPE};
    };
    auto turn = [&](T* buffer, T* data) {
        transfer(dense_tile(buffer, DTYPE, slab.rows), columns_of(data), slab.cols, slab.rows);
    };
    turn(buffers[1], first);
    if (second != first) turn(buffers[2], second);
    Versions<Pass<T>>::call(log, {0, slab.cols, slab.rows, slab.rows, false}, buffers[0],
                            buffers[1], buffers[second != first ? 2 : 1]);
    Tile turned{reinterpret_cast<char*>(buffers[0]), slab.rows * itemsize(DTYPE), sizeof(T), DTYPE};
    transfer(dense_tile(out, DTYPE, slab.cols), turned, slab.rows, slab.cols);
}

template <template <class> class Pass, class T>
void run_slabs(bool log, const Array& out, const Array& first, const Array& second, int dim) {
    int64_t outer = 1, length = out.shape[dim], inner = 1;
    for (int i = 0; i < dim; i++) outer *= out.shape[i];
    for (int i = dim + 1; i < out.ndim; i++) inner *= out.shape[i];
    bool by_row = inner == 1;
    bool turned = by_row && length < SHORT_ROW && length % 8 != 0 && outer >= MANY_ROWS;
    if constexpr (std::is_same_v<Pass<T>, Backward<T>>) {
        turned &= !Pass<T>::suits_short_row(log, length);
    }
    int64_t groups = by_row ? smaller(larger(SLAB_ELEMENTS / length, 1), MAX_GROUPS) : MAX_GROUPS;
    if (turned) groups &= -8;
    int64_t across = ceil_div(inner, groups);
    int64_t count = by_row ? ceil_div(outer, groups) : outer * across;
    parallel_for(count, out.numel * sizeof(T) * WORK_PER_BYTE, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i++) {
            int64_t row = i * groups;
            Slab slab{row * length, smaller(groups, outer - row), length, length, true};
            if (!by_row) {
                int64_t col = i % across * groups;
                slab = {i / across * length * inner + col, length, smaller(groups, inner - col),
                        inner, false};
            }
            auto at = [&](const Array& array) {
                return reinterpret_cast<T*>(array.data) + slab.start;
            };
            if (turned) {
                run_turned<Pass>(log, slab, at(out), at(first), at(second));
            } else {
                Versions<Pass<T>>::call_for(slab.cols * sizeof(T), log, slab, at(out), at(first),
                                            at(second));
            }
        }
    });
}

// A pass with one input gets it twice.
template <template <class> class Pass>
void run(bool log, const Array& out, const Array& first, const Array& second, int dim) {
    if (out.numel == 0) return;
    if (out.dtype == FLOAT64) return run_slabs<Pass, double>(log, out, first, second, dim);
    if (out.dtype == FLOAT32) return run_slabs<Pass, float>(log, out, first, second, dim);
    Scratch scratch[3];
    Array wide_out = scratch[0].like(out, FLOAT32), wide_first = scratch[1].like(out, FLOAT32);
    Array wide_second = &second == &first ? wide_first : scratch[2].like(out, FLOAT32);
    copy(wide_first, first);
    if (&second != &first) copy(wide_second, second);
    run_slabs<Pass, float>(log, wide_out, wide_first, wide_second, dim);
    copy(out, wide_out);
}

}  // namespace

void softmax(bool log, const Array& out, const Array& source, int dim) {
    run<Forward>(log, out, source, source, dim);
}

void softmax_backward(bool log, const Array& out, const Array& grad, const Array& result, int dim) {
    run<Backward>(log, out, grad, result, dim);
}

}  // namespace cygrad::cpu
