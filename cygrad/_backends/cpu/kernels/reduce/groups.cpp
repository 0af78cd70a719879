#include "kernels/reduce/groups.h"

#include <vector>

#include "kernels/reduce/fold.h"

namespace cygrad::cpu::reducing {
namespace {

constexpr int64_t TILE_BYTES = TILE_ELEMENTS * sizeof(double);
// With fewer blocks than this, long groups are cut into segments.
constexpr int64_t FEW_BLOCKS = 8, SEGMENT_ELEMENTS = 32768, MOST_SEGMENTS = 64;
// An axis shorter than this is not worth an inner loop.
constexpr int64_t SHORT_AXIS = 16;

// A block's groups, crossed with a span of their first axis.
class Tiles {
public:
    explicit Tiles(const Block& block)
        : block_(block), span_(TILE_ELEMENTS / block.groups() & -8),
          spans_(ceil_div(block.along[0].size, span_)) {}

    int64_t count() const { return spans_ * (block_.length() / block_.along[0].size); }

    // Calls `body(source, out, rows, cols)`.
    template <class Body>
    void visit(int64_t begin, int64_t end, const Body& body) const {
        const Axis &first = block_.along[0], &across = block_.across;
        for (int64_t tile = begin; tile < end; tile++) {
            int64_t rest = block_.depth == 1 ? 0 : tile / spans_;
            int64_t start = (tile - rest * spans_) * span_;
            int64_t at = start * first.step, out_at = start * first.out_step;
            for (const Axis* axis = block_.along + 1; rest; rest /= axis++->size) {
                at += rest % axis->size * axis->step;
                out_at += rest % axis->size * axis->out_step;
            }
            int64_t width = smaller(span_, first.size - start);
            body(place(block_.source, block_.source_dtype, at, first.step, across.step),
                 place(block_.out, block_.dtype, out_at, first.out_step, across.out_step),
                 block_.by_row ? across.size : width, block_.by_row ? width : across.size);
        }
    }

    // Calls `body(segment, begin, end)` for each of the block's segments.
    template <class Body>
    void share(const Body& body) const {
        int64_t tiles = count(), segments = block_.segments;
        parallel_for(segments, segments * WORK_PER_THREAD, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; i++) {
                body(i, tiles * i / segments, tiles * (i + 1) / segments);
            }
        });
    }

private:
    Tile place(char* data, int dtype, int64_t offset, int64_t along, int64_t across) const {
        int64_t size = itemsize(dtype);
        if (!block_.by_row) std::swap(along, across);
        return {data ? data + offset * size : nullptr, along * size, across * size, dtype};
    }

    const Block& block_;
    int64_t span_, spans_;
};

// Puts the axes in the order of memory, merges those that it can, and returns how many are left.
// The first is the one to loop over.
int arrange(Axis* axes, int count) {
    if (count == 0) axes[count++] = {1, 1, 1, 1};
    std::sort(axes, axes + count, [](const Axis& a, const Axis& b) {
        return std::pair(magnitude(a.step), a.out_step) < std::pair(magnitude(b.step), b.out_step);
    });
    int last = 0;
    for (int i = 1; i < count; i++) {
        Axis &inner = axes[last], &axis = axes[i];
        if (axis.step == inner.step * inner.size && axis.out_step == inner.out_step * inner.size &&
            axis.result_step == inner.result_step * inner.size) {
            inner.size *= axis.size;
        } else {
            axes[++last] = axis;
        }
    }
    if (axes[0].size < SHORT_AXIS) {
        auto is_shorter = [](const Axis& a, const Axis& b) { return a.size < b.size; };
        std::swap(axes[0], *std::max_element(axes, axes + last + 1, is_shorter));
    }
    return last + 1;
}

uint64_t bits_of(const Array& source, Ints dims) {
    uint64_t bits = dims.count ? 0 : ~uint64_t(0);
    for (int64_t dim : dims) bits |= uint64_t(1) << axis_of(source, dim);
    return bits;
}

// A block of one tile is converted and lined up once for all its passes.
void gather(Block& block, Axis& along, char* buffer) {
    Tiles(block).visit(0, 1, [&](const Tile& source, const Tile&, int64_t rows, int64_t cols) {
        if (readable(source, lane_dtype(block.dtype), buffer, rows, cols).data != buffer) return;
        along = block.along[0];
        along.step = block.by_row ? 1 : cols;
        block.across.step = block.by_row ? cols : 1;
        block.along = &along;
        block.source = buffer;
        block.source_dtype = lane_dtype(block.dtype);
    });
}

}  // namespace

int64_t Block::length() const {
    int64_t count = 1;
    for (int i = 0; i < depth; i++) count *= along[i].size;
    return count;
}

void Block::fold(Reduction kind, double* totals, TileFormula term) const {
    const Fold& loops = fold_of(kind, dtype);
    Tiles tiles(*this);
    auto accumulate = [&](double* into, int64_t begin, int64_t end) {
        alignas(64) char gathered[TILE_BYTES], terms[TILE_BYTES];
        loops.start(into, groups());
        tiles.visit(begin, end, [&](const Tile& source, const Tile&, int64_t rows, int64_t cols) {
            Tile values = readable(source, loops.dtype, gathered, rows, cols), folded = values;
            if (term.run) {
                folded = dense_tile(terms, loops.dtype, cols);
                term.run(term.context, folded, values, rows, cols, by_row);
            }
            (by_row ? loops.rows : loops.columns)(into, folded.data, folded.pitch, rows, cols);
        });
    };
    if (segments == 1) return accumulate(totals, 0, tiles.count());
    int64_t pitch = rounded_up(groups(), 16);  // Keeps threads off each other's cache lines.
    std::vector<double> partial(segments * pitch);
    tiles.share([&](int64_t segment, int64_t begin, int64_t end) {
        accumulate(&partial[segment * pitch], begin, end);
    });
    loops.start(totals, groups());
    fold_of(kind, FLOAT64).columns(totals, &partial[0], pitch * sizeof(double), segments, groups());
}

void Block::assign(TileFormula formula) const {
    int lane = lane_dtype(dtype);
    Tiles tiles(*this);
    tiles.share([&](int64_t, int64_t begin, int64_t end) {
        alignas(64) char gathered[TILE_BYTES], found[TILE_BYTES];
        tiles.visit(begin, end, [&](const Tile& from, const Tile& to, int64_t rows, int64_t cols) {
            bool direct = to.dtype == lane && to.step == itemsize(lane);
            Tile target = direct ? to : dense_tile(found, lane, cols);
            formula.run(formula.context, target, readable(from, lane, gathered, rows, cols), rows,
                        cols, by_row);
            if (!direct) transfer(to, target, rows, cols);
        });
    });
}

Groups::Groups(const Array& source, Ints dims, const Array* out)
    : Groups(source, bits_of(source, dims), out) {}

Groups::Groups(const Array& source, uint64_t reduced, const Array* out) {
    require(FLOATS >> source.dtype & 1);
    Operand{out}.require_like(source);
    int depth = 0;
    int64_t out_step = out != nullptr;
    for (int dim = source.ndim - 1; dim >= 0; out_step *= source.shape[dim--]) {
        Axis axis{source.shape[dim], source.strides[dim], out_step, 0};
        if (axis.size == 1) continue;
        if (reduced >> dim & 1) {
            along_[depth++] = axis;
        } else {
            axis.result_step = count_;
            count_ *= axis.size;
            kept_[kept_depth_++] = axis;
        }
    }
    kept_depth_ = arrange(kept_, kept_depth_);
    depth = arrange(along_, depth);
    Axis across = kept_[0], along = along_[0];
    bool is_inner = magnitude(along.step) <= magnitude(across.step);
    bool by_row = across.size < SHORT_AXIS ? along.size > across.size
                                           : is_inner && along.size >= SHORT_GROUP;
    // Groups that are interleaved stay together, since they share cache lines.
    int64_t most = by_row && is_inner ? larger(TILE_ELEMENTS / rounded_up(along.size, 8), 1)
                   : along.size < SHORT_GROUP ? TILE_ELEMENTS / rounded_up(along.size, 8) & -8
                                              : MOST_GROUPS;
    across.size = smaller(across.size, most);
    model_ = {source.data, out ? out->data : nullptr, source.dtype, source.dtype, across, along_,
              depth, by_row};
}

void Groups::run(int64_t cost, const void* context, void (*body)(const void*, const Block&)) const {
    int64_t width = model_.groups(), per_line = ceil_div(kept_[0].size, width);
    int64_t blocks = count_ / kept_[0].size * per_line, size = itemsize(model_.dtype);
    int64_t segments = smaller(width * model_.length() / SEGMENT_ELEMENTS, MOST_SEGMENTS);
    if (blocks >= FEW_BLOCKS || segments <= blocks) segments = 1;
    auto run_blocks = [&](int64_t begin, int64_t end) {
        alignas(64) char gathered[TILE_BYTES];
        for (int64_t number = begin; number < end; number++) {
            Block block = model_;
            auto move = [&](const Axis& axis, int64_t index) {
                block.source += index * axis.step * size;
                if (block.out) block.out += index * axis.out_step * size;
                block.first_result += index * axis.result_step;
            };
            int64_t rest = number / per_line, start = number % per_line * width;
            move(kept_[0], start);
            for (const Axis* axis = kept_ + 1; rest; rest /= axis++->size) {
                move(*axis, rest % axis->size);
            }
            block.across.size = smaller(width, kept_[0].size - start);
            block.segments = segments;
            Axis along;
            if (Tiles(block).count() == 1) gather(block, along, gathered);
            body(context, block);
        }
    };
    if (segments > 1) return run_blocks(0, blocks);
    parallel_for(blocks, count_ * (model_.length() + 2) * cost, run_blocks);
}

}  // namespace cygrad::cpu::reducing
