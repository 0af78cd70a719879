// Sums, products and extremes over any dims. The order of operations follows from the layout
// alone, so a result is the same on any number of threads.
#include <atomic>
#include <initializer_list>

#include "kernels/basics.h"
#include "kernels/pointwise/copy.h"
#include "kernels/reduce/fold.h"
#include "kernels/reduce/variance.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t SMALL_TOTALS = 128, SMALL_SOURCE = 4096;
constexpr int64_t TOTALS_BYTES = 8192, GATHER_BYTES = 16384;
constexpr int64_t DIRECT_TILE = 16384;
// Rounding errors grow with the length of a chain of additions, so totals restart this often.
constexpr int64_t TILES_PER_CHAIN = 16;
// With fewer blocks of outputs than this, the elements of each are cut into segments as well.
constexpr int64_t WANTED_TASKS = 64;

// Turns totals into means, and notes whether one may have overflowed.
struct Divisor {
    double count;
    std::atomic<bool> met_overflow{false};

    void divide(const Fold& fold, void* totals, int64_t n) {
        if (count == 1 || fold.total_dtype == INT64) return;
        if (fold.total_dtype == COMPLEX128) n *= 2;
        uint64_t carries = 0;  // Only the exponent of infinity and NaN carries into the sign.
        for (double* total = static_cast<double*>(totals); n--; total++) {
            *total /= count;
            carries |= (load<uint64_t>(total) & ~uint64_t(0) >> 1) + (uint64_t(1) << 52);
        }
        if (carries >> 63) met_overflow = true;
    }
};

// Handles a small source whose reduced dims all come first or all come last.
bool reduce_small(const Fold& fold, const Array& out, const Array& source, Divisor& divisor) {
    if (out.numel > SMALL_TOTALS || source.numel > SMALL_SOURCE) return false;
    int64_t length = 1;
    bool kept_before = false, kept_after = false, kept_seen = false;
    for (int dim = 0; dim < source.ndim; dim++) {
        if (out.shape[dim] != 1) {
            kept_seen = true;
            kept_after |= length > 1;
        } else if (source.shape[dim] != 1) {
            kept_before |= kept_seen;
            length *= source.shape[dim];
        }
    }
    if (kept_before && kept_after) return false;
    int64_t size = itemsize(fold.dtype);
    alignas(64) char gathered[BUFFER_BYTES];
    const char* data = source.data;
    if (!source.contiguous || source.dtype != fold.dtype) {
        if (source.numel * size > BUFFER_BYTES) return false;
        flatten(gathered, fold.dtype, source, source);
        data = gathered;
    }
    alignas(64) Total totals[SMALL_TOTALS];
    fold.start(totals, out.numel);
    if (kept_after) {
        fold.columns(totals, data, out.numel * size, length, out.numel);
    } else {
        fold.rows(totals, data, length * size, out.numel, length);
    }
    divisor.divide(fold, totals, out.numel);
    cast(out.data, out.dtype, totals, fold.total_dtype, out.numel);
    return true;
}

// A tile crosses a block of the innermost kept dim with a block of the innermost reduced dim.
class Reducer {
public:
    // `arrays` are the source and the output.
    Reducer(Reduction kind, const Array* const* arrays, Divisor& divisor)
        : fold_(fold_of(kind, arrays[1]->dtype)), merge_(fold_of(kind, fold_.total_dtype).columns),
          divisor_(divisor), kept_(arrays, 2), reduced_(arrays, 1) {
        const Array &source = *arrays[0], &out = *arrays[1];
        for (int dim = source.ndim - 1; dim >= 0; dim--) {
            (out.shape[dim] == 1 ? reduced_ : kept_).add_dim(arrays, source, dim);
        }
        for (Walk* walk : {&kept_, &reduced_}) {
            walk->merge_dims();
            walk->sort_dims();
        }
        if (kept_.dims[0].size * reduced_.dims[0].size < 32) {
            (out.numel > source.numel / out.numel ? kept_ : reduced_).bring_longest(0);
        }
        choose_tiles();
        work_ = source.numel * (itemsize(fold_.dtype) / 4) * 2;
    }

    void run() const {
        int64_t blocks = kept_.tile_count(), tiles = reduced_.tile_count();
        int64_t segments = smaller(ceil_div(WANTED_TASKS, blocks), tiles);
        segments = smaller(segments, work_ / blocks / (WORK_PER_THREAD / 2));
        if (segments > 1) return run_in_segments(blocks, tiles, ceil_div(tiles, segments));
        parallel_for(blocks, work_, [&](int64_t begin, int64_t end) {
            alignas(64) char totals[TOTALS_BYTES];
            for_tiles(kept_, begin, end, [&](const Cursor& block) {
                accumulate(totals, block, 0, tiles);
                finish(totals, block);
            });
        });
    }

private:
    void choose_tiles() {
        const Walk::Dim &kept = kept_.dims[0], &reduced = reduced_.dims[0];
        int64_t kept_step = magnitude(kept.strides[0]), step = magnitude(reduced.strides[0]);
        by_row_ = reduced.size > 1 && (kept_step == 0 || (step != 0 && step < kept_step));
        int64_t size = itemsize(fold_.dtype);
        int64_t most_totals = TOTALS_BYTES / itemsize(fold_.total_dtype);
        bool adjacent = (by_row_ ? reduced : kept).strides[0] == size;
        bool direct = adjacent && kept_.dtypes[0] == fold_.dtype;
        int64_t capacity = direct ? DIRECT_TILE : GATHER_BYTES / size;
        if (by_row_) {
            reduced_.tile_cols = smaller(reduced.size, capacity);
            kept_.tile_cols = smaller(capacity / reduced_.tile_cols, most_totals);
        } else {
            kept_.tile_cols = smaller(kept.size, smaller(most_totals, capacity / 8));
            reduced_.tile_cols = smaller(capacity / kept_.tile_cols, 512) & -8;
        }
    }

    // Folds the tiles in [begin, end) of one block of outputs.
    void accumulate(char* totals, const Cursor& block, int64_t begin, int64_t end) const {
        alignas(64) char chain[TOTALS_BYTES], gathered[GATHER_BYTES];
        Tile outputs = block.tile(0);
        int64_t shift = outputs.data - kept_.origins[0];
        Cursor at(reduced_, begin);
        for (char* target = totals; begin < end; target = chain) {
            fold_.start(target, block.cols);
            int64_t stop = smaller(end, begin + TILES_PER_CHAIN);
            for (; begin < stop; begin++, at.advance()) {
                Tile tile = at.tile(0);
                tile.data += shift;
                tile.pitch = by_row_ ? outputs.step : tile.step;
                tile.step = by_row_ ? tile.step : outputs.step;
                int64_t rows = by_row_ ? block.cols : at.cols;
                int64_t cols = by_row_ ? at.cols : block.cols;
                tile = readable(tile, fold_.dtype, gathered, rows, cols);
                (by_row_ ? fold_.rows : fold_.columns)(target, tile.data, tile.pitch, rows, cols);
            }
            if (target == chain) merge_(totals, chain, 0, 1, block.cols);
        }
    }

    void finish(char* totals, const Cursor& block) const {
        divisor_.divide(fold_, totals, block.cols);
        transfer(block.tile(1), dense_tile(totals, fold_.total_dtype, block.cols), 1, block.cols);
    }

    void run_in_segments(int64_t blocks, int64_t tiles, int64_t length) const {
        int64_t segments = ceil_div(tiles, length);
        // A multiple of 16 totals keeps threads off each other's cache lines.
        int64_t width = ceil_div(smaller(kept_.tile_cols, kept_.dims[0].size), 16) * 16;
        int64_t pitch = width * itemsize(fold_.total_dtype);
        Scratch scratch;
        char* partial = scratch.reserve(blocks * segments * width, fold_.total_dtype);
        parallel_for(blocks * segments, work_, [&](int64_t begin, int64_t end) {
            for (int64_t task = begin; task < end; task++) {
                // Tasks are numbered in the order of the memory that they read.
                int64_t block = by_row_ ? task / segments : task % blocks;
                int64_t segment = by_row_ ? task % segments : task / blocks;
                accumulate(partial + (block * segments + segment) * pitch, Cursor(kept_, block),
                           segment * length, smaller(tiles, (segment + 1) * length));
            }
        });
        for_tiles(kept_, 0, blocks, [&](const Cursor& block) {
            merge_(partial, partial + pitch, pitch, segments - 1, block.cols);
            finish(partial, block);
            partial += segments * pitch;
        });
    }

    const Fold& fold_;
    FoldLoop merge_;
    Divisor& divisor_;
    int64_t work_;
    bool by_row_;  // Whether the elements of one output are the rows of tiles, or their columns.
    Walk kept_, reduced_;
};

void reduce_nothing(const Fold& fold, const Array& out, Divisor& divisor) {
    Total total, converted;
    fold.start(&total, 1);
    divisor.divide(fold, &total, 1);
    cast(&converted, out.dtype, &total, fold.total_dtype, 1);
    splat(out.data, &converted, itemsize(out.dtype), out.numel);
}

}  // namespace

void reduce(Reduction kind, const Array& out, const Array& source, double count) {
    const Fold& fold = fold_of(kind, out.dtype);
    Divisor divisor{count};
    if (out.numel == 0) return;
    if (source.numel == 0) return reduce_nothing(fold, out, divisor);
    const Array* arrays[] = {&source, &out};
    if (!reduce_small(fold, out, source, divisor)) Reducer(kind, arrays, divisor).run();
    if (divisor.met_overflow) reducing::mend_means(out, source, count);
}

}  // namespace cygrad::cpu
