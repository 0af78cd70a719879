// Finds the first extreme along one dim, and where it is.
#include "kernels/basics.h"
#include "kernels/reduce/fold.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t BLOCK = 512, GATHER_ELEMENTS = 2048;
// Along this many elements, one output's search is worth vectorising by itself.
constexpr int64_t LONG_SEARCH = 32;

template <Reduction KIND, class T>
CYGRAD_INLINE bool beats(T value, T best) {
    return !(KIND == MAXIMUM ? value <= best : value >= best) & (best == best);
}

// Lets each row of a tile challenge the best of every column.
template <Reduction KIND, class T, class Index>
struct Challenge {
    template <int BYTES>
    CYGRAD_INLINE static void run(T* __restrict best, Index* __restrict winners, const Tile& tile,
                                  int64_t rows, int64_t cols) {
        for (int64_t row = 0; row < rows; row++) {
            const T* __restrict values = reinterpret_cast<const T*>(tile.data + row * tile.pitch);
            for (int64_t col = 0; col < cols; col++) {
                bool wins = beats<KIND>(values[col], best[col]);
                winners[col] = wins ? Index(row) : winners[col];
                best[col] = wins ? values[col] : best[col];
            }
        }
    }
};

// `Index` is as wide as T, so that both fill a vector alike.
template <Reduction KIND, class T, class Index, class Wide>
struct Search {
    const Fold& fold;
    int64_t length, stride;  // Of the dim that is searched; in bytes.

    // Each output by itself: find the block that holds its extreme, then the element.
    void along(const Tile& starts, int64_t count, T* best, int64_t* positions) const {
        alignas(64) T gathered[BLOCK];
        for (int64_t i = 0; i < count; i++) {
            auto read = [&](int64_t first) {
                Tile run{starts.data + i * starts.step + first * stride, stride, 0, starts.dtype};
                run = readable(run, fold.dtype, gathered, 1, smaller(BLOCK, length - first));
                return reinterpret_cast<const T*>(run.data);
            };
            Wide extreme = load<Wide>(fold.identity);
            int64_t block = 0;
            for (int64_t first = 0; first < length; first += BLOCK) {
                Wide found = extreme;
                fold.rows(&found, read(first), 0, 1, smaller(BLOCK, length - first));
                if (beats<KIND>(found, extreme)) block = first;
                extreme = found;
            }
            // Bounded, since another thread may be writing to the source.
            int64_t at = 0, last = smaller(BLOCK, length - block) - 1;
            const T* values = read(block);
            auto is_extreme = [&](T value) { return value == T(extreme) || value != value; };
            while (at < last && !is_extreme(values[at])) at++;
            best[i] = values[at];
            positions[i] = block + at;
        }
    }

    // All outputs together, a few steps of the search at a time.
    void across(const Tile& starts, int64_t count, T* best, int64_t* positions) const {
        alignas(64) T gathered[GATHER_ELEMENTS];
        alignas(64) Index winners[BLOCK];
        bool direct = starts.dtype == fold.dtype && starts.step == sizeof(T);
        int64_t height = direct ? INT32_MAX : GATHER_ELEMENTS / count;
        transfer(dense_tile(best, fold.dtype, count), starts, 1, count);
        for (int64_t i = 0; i < count; i++) positions[i] = 0;
        for (int64_t first = 0; first < length; first += height) {
            int64_t rows = smaller(height, length - first);
            Tile tile{starts.data + first * stride, starts.step, stride, starts.dtype};
            tile = readable(tile, fold.dtype, gathered, rows, count);
            for (int64_t i = 0; i < count; i++) winners[i] = -1;
            Versions<Challenge<KIND, T, Index>>::call_for(count * sizeof(T), best, winners, tile,
                                                          rows, count);
            for (int64_t i = 0; i < count; i++) {
                positions[i] = winners[i] < 0 ? positions[i] : first + winners[i];
            }
        }
    }

    // The walk has the source, the values and the indices, over the other dims.
    void run(Walk& walk, int64_t work) const {
        const Walk::Dim& inner = walk.dims[0];
        bool singly = length >= LONG_SEARCH &&
                      (inner.size < 4 || magnitude(stride) < magnitude(inner.strides[0]));
        bool adjacent = inner.strides[0] == itemsize(walk.dtypes[0]);
        walk.tile_cols = singly ? ceil_div(16 * BLOCK, length) : adjacent ? BLOCK : 64;
        parallel_for(walk.tile_count(), work, [&](int64_t begin, int64_t end) {
            alignas(64) T best[BLOCK];
            alignas(64) int64_t positions[BLOCK];
            for_tiles(walk, begin, end, [&](const Cursor& at) {
                if (singly) {
                    along(at.tile(0), at.cols, best, positions);
                } else {
                    across(at.tile(0), at.cols, best, positions);
                }
                transfer(at.tile(1), dense_tile(best, fold.dtype, at.cols), 1, at.cols);
                transfer(at.tile(2), dense_tile(positions, INT64, at.cols), 1, at.cols);
            });
        });
    }
};

template <Reduction KIND>
void search(Walk& walk, const Array& source, int dim) {
    const Fold& fold = fold_of(KIND, source.dtype);
    int64_t length = source.ndim ? source.shape[dim] : 1;
    int64_t stride = source.ndim ? broadcast_stride(source, dim, source.ndim) : 0;
    int64_t work = source.numel * itemsize(fold.dtype);
    if (fold.dtype == FLOAT32) {
        Search<KIND, float, int32_t, double>{fold, length, stride}.run(walk, work);
    } else if (fold.dtype == FLOAT64) {
        Search<KIND, double, int64_t, double>{fold, length, stride}.run(walk, work);
    } else {
        Search<KIND, int64_t, int64_t, int64_t>{fold, length, stride}.run(walk, work);
    }
}

}  // namespace

void arg_reduce(Reduction kind, const Array& values, const Array& indices, const Array& source,
                int dim) noexcept {
    if (source.numel == 0) return;
    const Array* operands[] = {&source, &values, &indices};
    Walk walk(operands, 3, values);
    walk.sort_dims();
    kind == MAXIMUM ? search<MAXIMUM>(walk, source, dim) : search<MINIMUM>(walk, source, dim);
}

}  // namespace cygrad::cpu
