// Reductions that take several passes. A group is the elements that give one result, and a kernel
// is written for a block of groups, as folds and assignments of formulas on one element. The order
// of operations follows from the layout alone, so a result is the same on any number of threads.
#pragma once

#include <math.h>

#include "kernels/reduce/dims.h"

namespace cygrad::cpu::reducing {

// A tile holds at least 8 elements of each group.
constexpr int64_t TILE_ELEMENTS = 2048, MOST_GROUPS = TILE_ELEMENTS / 8;
// Shorter groups fill vectors badly, so they are laid side by side as columns.
constexpr int64_t SHORT_GROUP = 32;

// A formula of an element `x` and the number `g` of its group in the block.
#define CYGRAD_OF_ELEMENT [&](auto x, [[maybe_unused]] int64_t g) CYGRAD_INLINE_LAMBDA

// Steps are in elements: of the source, of an output of its shape, and of the dense results.
struct Axis {
    int64_t size, step, out_step, result_step;
};

// Writes a formula of each element. A tile's groups are its rows or its columns.
struct TileFormula {
    void (*run)(const void* context, const Tile& to, const Tile& from, int64_t rows, int64_t cols,
                bool by_row);
    const void* context;
};

template <class T, class Formula>
struct TileLoop {
    template <int BYTES>
    CYGRAD_INLINE static void run(const void* context, const Tile& to, const Tile& from,
                                  int64_t rows, int64_t cols, bool by_row) {
        constexpr int64_t WIDTH = BYTES / sizeof(T);
        const Formula formula = *static_cast<const Formula*>(context);
        // The last vector overlaps the one before it, which is quicker than a scalar tail.
        const int64_t whole = cols < WIDTH ? cols : cols & -WIDTH;
        for (int64_t row = 0; row < rows; row++) {
            T* out = reinterpret_cast<T*>(to.data + row * to.pitch);
            const T* x = reinterpret_cast<const T*>(from.data + row * from.pitch);
            for (int64_t begin = 0, end = whole;; begin = cols - WIDTH, end = cols) {
                if (by_row) {
                    CYGRAD_INDEPENDENT
                    for (int64_t i = begin; i < end; i++) out[i] = formula(x[i], row);
                } else {
                    CYGRAD_INDEPENDENT
                    for (int64_t i = begin; i < end; i++) out[i] = formula(x[i], i);
                }
                if (end == cols) break;
            }
        }
    }

    static void call(const void* context, const Tile& to, const Tile& from, int64_t rows,
                     int64_t cols, bool by_row) {
        Versions<TileLoop>::call_for(cols * sizeof(T), context, to, from, rows, cols, by_row);
    }
};

// T is float for float16 and float32, and double for float64.
struct Block {
    char *source, *out;
    int dtype, source_dtype;  // The second differs once the source has been gathered.
    Axis across;              // From one group to the next.
    const Axis* along;        // Within a group.
    int depth;                // How many of those there are.
    bool by_row;
    int64_t first_result = 0;
    int64_t segments = 1;  // With more than one, each pass is shared among the threads.

    int64_t groups() const { return across.size; }
    int64_t length() const;

    void fold(Reduction kind, double* totals, TileFormula term = {}) const;
    void assign(TileFormula formula) const;

    template <class T, class Formula>
    void fold(Reduction kind, double* totals, const Formula& term) const {
        fold(kind, totals, {TileLoop<T, Formula>::call, &term});
    }

    // Into `out`, which must not overlap the source.
    template <class T, class Formula>
    void assign(const Formula& formula) const {
        assign({TileLoop<T, Formula>::call, &formula});
    }

    // These two move the block's part of an array that has an element for each group.
    template <class T>
    void read(T* values, const Array& results) const {
        transfer(dense_tile(values, DTYPE_OF<T>, groups()), part_of(results), 1, groups());
    }
    void write(const Array& results, double* values) const {
        transfer(part_of(results), dense_tile(values, FLOAT64, groups()), 1, groups());
    }

    Tile part_of(const Array& results) const {
        int64_t size = itemsize(results.dtype);
        return {results.data + first_result * size, across.result_step * size, 0, results.dtype};
    }
};

// The groups of a float array in any layout.
class Groups {
public:
    // `reduced` has a bit for each dim. `out` is null, or dense and like the source.
    Groups(const Array& source, uint64_t reduced, const Array* out = nullptr);
    // No dims stand for all.
    Groups(const Array& source, Ints dims, const Array* out = nullptr);

    // Requires an element for each group.
    void require_results(Operand results) const { results.require_count(model_.dtype, count_); }

    // Calls `body(block, T())`, which must not throw. `cost` is the work for each element.
    template <class Body>
    void for_blocks(int64_t cost, const Body& body) const {
        run(cost, &body, [](const void* context, const Block& block) {
            const Body& call = *static_cast<const Body*>(context);
            block.dtype == FLOAT64 ? call(block, double()) : call(block, float());
        });
    }

private:
    void run(int64_t cost, const void* context, void (*body)(const void*, const Block&)) const;

    Axis kept_[MAX_DIMS], along_[MAX_DIMS];
    int kept_depth_ = 0;
    int64_t count_ = 1;
    Block model_;
};

template <class T>
CYGRAD_INLINE T sign_of(T x) {
    return (x > 0 ? T(1) : T(0)) - (x < 0 ? T(1) : T(0));
}

// Whether a sum of squares that were computed in T has lost nothing at either end of its range.
template <class T>
CYGRAD_INLINE bool is_sound(double squares) {
    return (squares >= (sizeof(T) == 4 ? 0x1p-90 : 0x1p-900)) & (squares < INFINITY);
}

// Gives each group whose squares are not sound a power of two that brings its elements near 1, and
// leaves the other scales. Returns whether it gave any.
template <class T>
bool find_scales(const Block& block, const double* squares, T* scales) {
    constexpr int LIMIT = std::numeric_limits<T>::max_exponent - 2;
    bool sound = true, found = false;
    for (int64_t g = 0; g < block.groups(); g++) sound &= is_sound<T>(squares[g]);
    if (sound) return false;
    double peaks[MOST_GROUPS];
    block.fold<T>(MAXIMUM, peaks, CYGRAD_OF_ELEMENT { return std::abs(x); });
    for (int64_t g = 0; g < block.groups(); g++) {
        if (is_sound<T>(squares[g]) || !(peaks[g] > 0 && peaks[g] < INFINITY)) continue;
        scales[g] = T(ldexp(1, -std::clamp(ilogb(peaks[g]), -LIMIT, LIMIT)));
        found = true;
    }
    return found;
}

}  // namespace cygrad::cpu::reducing
