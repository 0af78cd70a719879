// Padding with copies: reflected, replicated or circular. `pad` has pairs, from the last dim back.
#include "kernels/nn/planes.h"

namespace cygrad::cpu::planes {
namespace {

// The places from `begin` to `end` of a padded dim read `source`, `source + step`, and so on.
struct Run {
    int64_t begin, end, source, step;

    int64_t source_of(int64_t place) const { return source + (place - begin) * step; }

    // Its places that read from `low` up to `high`.
    Span reading(int64_t low, int64_t high) const {
        if (step == 0) return {begin, low <= source && source < high ? end : begin};
        int64_t first = begin + (step > 0 ? low - source : source - high + 1);
        return {std::max(first, begin), std::min(first + high - low, end)};
    }
};

// The margin before, what is kept, and the margin after.
struct Runs {
    Run runs[3];

    const Run* begin() const { return runs; }
    const Run* end() const { return runs + 3; }
    int64_t source_of(int64_t place) const {
        return runs[(place >= runs[1].begin) + (place >= runs[2].begin)].source_of(place);
    }
};

Runs runs_of(int64_t length, int64_t padded, int64_t before, int64_t after, std::string_view mode) {
    constexpr int64_t MOST = int64_t(1) << 60;
    require(-MOST < std::min(before, after) && std::max(before, after) < MOST);
    require(length + before + after == padded);
    int64_t low = std::clamp<int64_t>(before, 0, padded);
    int64_t high = std::clamp<int64_t>(length + before, 0, padded);
    Run left{0, low, 0, 0}, right{high, padded, length - 1, 0};
    if (mode == "reflect") {
        left = {0, low, before, -1};
        right = {high, padded, 2 * (length - 1) - (high - before), -1};
    } else if (mode == "circular") {  // It wraps around what is left after cutting.
        left = {0, low, high - low - before, 1};
        right = {high, padded, low - before, 1};
    } else {
        require(mode == "replicate");
    }
    Runs found{{left, {low, high, low - before, 1}, right}};
    for (const Run& run : found) {
        if (run.begin == run.end) continue;
        for (int64_t place : {run.begin, run.end - 1}) {
            require(0 <= run.source_of(place) && run.source_of(place) < length);
        }
    }
    return found;
}

struct Padding {
    Planes inner, outer;
    Runs dims[3];

    Padding(Operand padded, Operand bare, Ints pad, std::string_view mode)
        : inner(bare, pad.count / 2), outer(planes_like(padded, bare, pad.count / 2)) {
        for (int dim = 0; dim < 3; dim++) {
            int64_t pair = 2 * (2 - dim);
            int64_t before = pair < pad.count ? pad[pair] : 0;
            int64_t after = pair < pad.count ? pad[pair + 1] : 0;
            dims[dim] = runs_of(inner.dims[dim], outer.dims[dim], before, after, mode);
        }
    }
};

template <int BYTES>
void copy_rows(const Padding& padding, char* out, const char* source, int64_t row, int64_t end) {
    const Planes &inner = padding.inner, &outer = padding.outer;
    for (RowCursor at(outer, row); row < end; row++, at.advance()) {
        int64_t z = padding.dims[0].source_of(at.z), y = padding.dims[1].source_of(at.y);
        int64_t start = at.plane * inner.area + (z * inner.dims[1] + y) * inner.dims[2];
        for (Run run : padding.dims[2]) {
            int64_t count = run.end - run.begin;
            if (count == 0) continue;
            char* to = out + (row * outer.dims[2] + run.begin) * BYTES;
            const char* from = source + (start + run.source) * BYTES;
            if (run.step == 1) {
                memcpy(to, from, count * BYTES);
                continue;
            }
            for (int64_t i = 0; i < count; i++) {
                memcpy(to + i * BYTES, from + i * run.step * BYTES, BYTES);
            }
        }
    }
}

void pad_with_copies(DenseOut out, DenseIn source, Ints pad, std::string_view mode) {
    Padding padding(out, source, pad, mode);
    constexpr decltype(&copy_rows<1>) BY_SIZE[] = {copy_rows<1>, copy_rows<2>, copy_rows<4>,
                                                   copy_rows<8>, copy_rows<16>};
    auto copy = BY_SIZE[__builtin_ctzll(itemsize(source->dtype))];
    parallel_for(out->numel / out.size(-1), 2 * out->numel, [&](int64_t begin, int64_t end) {
        copy(padding, out->data, source->data, begin, end);
    });
}
CYGRAD_KERNEL(pad_with_copies).cost(2);

// Adds what a padded row read from `low` up to `high`.
template <class S>
void fold_row(Wide<S>* totals, const S* row, const Runs& runs, int64_t low, int64_t high) {
    for (const Run& run : runs) {
        auto [first, end] = run.reading(low, high);
        if (first >= end) continue;
        Wide<S>* to = totals + (run.source_of(first) - low);
        if (run.step == 0) {
            double total = 0;
            for (int64_t x = first; x < end; x++) total += double(row[x]);
            *to += Wide<S>(total);
        } else if (run.step > 0) {
            CYGRAD_INDEPENDENT
            for (int64_t x = first; x < end; x++) to[x - first] += Wide<S>(row[x]);
        } else {
            for (int64_t x = first; x < end; x++) to[first - x] += Wide<S>(row[x]);
        }
    }
}

template <class S>
void fold_rows(const Padding& padding, S* out, const S* grad, int64_t row, int64_t end) {
    constexpr int64_t CHUNK = 1024;
    const Planes &inner = padding.inner, &outer = padding.outer;
    Wide<S> totals[CHUNK];
    for (RowCursor at(inner, row); row < end; row++, at.advance()) {
        for (int64_t low = 0, width = inner.dims[2]; low < width; low += CHUNK) {
            int64_t count = std::min(CHUNK, width - low);
            std::fill_n(totals, count, 0);
            for (const Run& deep : padding.dims[0]) {
                for (auto [z, z_end] = deep.reading(at.z, at.z + 1); z < z_end; z++) {
                    const S* plane = grad + at.plane * outer.area;
                    const S* sheet = plane + z * outer.dims[1] * outer.dims[2];
                    for (const Run& down : padding.dims[1]) {
                        for (auto [y, y_end] = down.reading(at.y, at.y + 1); y < y_end; y++) {
                            const S* line = sheet + y * outer.dims[2];
                            fold_row(totals, line, padding.dims[2], low, low + count);
                        }
                    }
                }
            }
            for (int64_t x = 0; x < count; x++) out[row * width + low + x] = S(totals[x]);
        }
    }
}

void pad_with_copies_backward(DenseOut out, DenseIn grad, Ints pad, std::string_view mode) {
    Padding padding(grad, out, pad, mode);
    with_float(grad->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        parallel_for(out->numel / out.size(-1), 4 * grad->numel, [&](int64_t begin, int64_t end) {
            fold_rows(padding, out.data<S>(), grad.data<S>(), begin, end);
        });
    });
}
CYGRAD_KERNEL(pad_with_copies_backward).dtypes(FLOATS).cost(4);

}  // namespace
}  // namespace cygrad::cpu::planes
