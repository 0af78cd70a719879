#include "kernels/nn/separable.h"

#include "kernels/work.h"

namespace cygrad::cpu::planes {
namespace {

constexpr double TILE_WIDTH = 1024, TILE_SIZE = 32768;

template <class S>
using Real = std::conditional_t<std::is_same_v<S, double>, double, float>;

template <class S, class T>
CYGRAD_INLINE S narrowed(T value) {
    if constexpr (std::is_same_v<S, uint8_t> && !std::is_same_v<S, T>) {
        constexpr float ROUNDER = 0x1.8p23f;  // Adding it drops the fraction, to the nearest even.
        return S(std::min(std::max(float(value), 0.0f), 255.0f) + ROUNDER - ROUNDER);
    } else {
        return S(value);
    }
}

// Three dims, of which the last is dense.
template <class S>
struct Box {
    S* data;
    int64_t strides[2];
};

// Several rows share the reading of each tap.
template <int ROWS, class Out, class In>
CYGRAD_INLINE void map_rows(const Band& band, Out* const* outs, const In* const* ins) {
    const Band::Row* rows = band.rows.data();
    const double* weights = band.weights.data();
    int64_t count = band.rows.size(), step = band.weight_step;
    if (band.copies) {
        for (int64_t x = 0; x < count; x++) {
#pragma GCC unroll 4
            for (int j = 0; j < ROWS; j++) outs[j][x] = narrowed<Out>(ins[j][rows[x].first]);
        }
        return;
    }
    for (int64_t x = 0; x < count; x++) {
        double totals[ROWS] = {};
        const double* weight = weights + rows[x].weights;
        for (int64_t i = rows[x].first, end = i + rows[x].count; i < end; i++, weight += step) {
            if (__builtin_expect(load<uint64_t>(weight) << 1 == 0, 0)) continue;
#pragma GCC unroll 4
            for (int j = 0; j < ROWS; j++) totals[j] += *weight * double(ins[j][i]);
        }
#pragma GCC unroll 4
        for (int j = 0; j < ROWS; j++) outs[j][x] = narrowed<Out>(totals[j]);
    }
}

template <class Out, class In>
CYGRAD_INLINE void map_across(const Band& band, Box<Out> out, Box<In> in, const int64_t* size) {
    Out* outs[4];
    const In* ins[4];
    int waiting = 0;
    for (int64_t z = 0; z < size[0]; z++) {
        for (int64_t y = 0; y < size[1]; y++) {
            outs[waiting] = out.data + z * out.strides[0] + y * out.strides[1];
            ins[waiting] = in.data + z * in.strides[0] + y * in.strides[1];
            if (++waiting == 4) map_rows<4>(band, outs, ins), waiting = 0;
        }
    }
    for (int j = 0; j < waiting; j++) map_rows<1>(band, outs + j, ins + j);
}

// The weighted sum of `count` lines that are `pitch` apart.
template <class T, class In>
CYGRAD_INLINE void blend(T* totals, int64_t width, const In* line, int64_t pitch, int64_t count,
                         const double* weights, int64_t step) {
    bool started = false;
    for (int64_t tap = 0; tap < count; tap++) {
        const T weight = T(weights[tap * step]);
        const In* from = line + tap * pitch;
        if (weight == 0) continue;
        if (started) {
            CYGRAD_INDEPENDENT
            for (int64_t x = 0; x < width; x++) totals[x] += weight * T(from[x]);
        } else {
            CYGRAD_INDEPENDENT
            for (int64_t x = 0; x < width; x++) totals[x] = weight * T(from[x]);
        }
        started = true;
    }
    if (!started) std::fill_n(totals, width, T(0));
}

// Along dim 0 or 1.
template <class Out, class In>
CYGRAD_INLINE void map_down(const Band& band, int dim, Box<Out> out, Box<In> in,
                            const int64_t* size) {
    constexpr int64_t CHUNK = 512;
    int64_t others = size[1 - dim], width = size[2], pitch = in.strides[dim];
    if (dim == 0 && in.strides[1] == width && out.strides[1] == width) width *= others, others = 1;
    for (int64_t other = 0; other < others; other++) {
        Out* to = out.data + other * out.strides[1 - dim];
        for (const Band::Row& row : band.rows) {
            const In* line = in.data + other * in.strides[1 - dim] + row.first * pitch;
            const double* weights = band.weights.data() + row.weights;
            if constexpr (std::is_floating_point_v<Out>) {
                blend(to, width, line, pitch, row.count, weights, band.weight_step);
            } else {
                for (int64_t x = 0; x < width; x += CHUNK) {
                    float totals[CHUNK];
                    int64_t count = std::min(CHUNK, width - x);
                    blend(totals, count, line + x, pitch, row.count, weights, band.weight_step);
                    for (int64_t i = 0; i < count; i++) to[x + i] = narrowed<Out>(totals[i]);
                }
            }
            to += out.strides[dim];
        }
    }
}

template <class Out, class In>
void map_dim(const Band& band, int dim, Box<Out> out, Box<In> in, const int64_t* size) {
    if (dim == 2) vectorised([&](auto) CYGRAD_INLINE_LAMBDA { map_across(band, out, in, size); });
    else vectorised([&](auto) CYGRAD_INLINE_LAMBDA { map_down(band, dim, out, in, size); });
}

struct Tiling {
    Axis axes[3];
    int64_t planes, lengths[3], counts[3];  // The results in a tile, and the tiles, along each dim.
    int order[3], passes = 0;
    double work = 0;  // For each plane.

    Tiling(Axis* given, int64_t rank, int64_t count) : planes(rank == 3 ? count : 1) {
        std::move(given, given + rank, axes + 3 - rank);
        // Small planes share a tile, as one more dim.
        if (rank < 3) axes[2 - rank].inputs = axes[2 - rank].outputs = count;
        double room = TILE_SIZE, most = 1, taps = 0;
        for (int dim = 2; dim >= 0; dim--) {
            const Axis& axis = axes[dim];
            double ratio = std::max(double(axis.inputs) / axis.outputs, 1.0);
            // Neighbours read some of the same inputs, which must stay a small part of them.
            double extent = std::max(dim == 2 ? TILE_WIDTH : room, axis.fill ? 4 * axis.reach : 1);
            lengths[dim] = int64_t(std::clamp<double>(extent / ratio + 0.5, 1, axis.outputs));
            counts[dim] = parts_of(axis.outputs, lengths[dim]);
            room /= lengths[dim] * ratio;
            most *= axis.outputs * ratio, taps += axis.reach / ratio;
        }
        work = most * std::max(2 * taps, 8.0);
        // The last dim is not vectorised, so its turn comes when the tile is smallest.
        auto shrinks = [&](int dim) { return axes[dim].outputs <= axes[dim].inputs; };
        for (int dim : {0, 1}) if (axes[dim].fill && shrinks(dim)) order[passes++] = dim;
        if (axes[2].fill) order[passes++] = 2;
        for (int dim : {1, 0}) if (axes[dim].fill && !shrinks(dim)) order[passes++] = dim;
    }

    int64_t tasks() const { return planes * volume(counts); }

    // Moves the bands to a task's tile and gives its plane. The last dim's band changes least.
    int64_t seek(int64_t task, Band* bands) const {
        int64_t rest = task / planes;
        for (int dim = 0; dim < 3; rest /= counts[dim++]) {
            Band& band = bands[dim];
            int64_t begin = rest % counts[dim] * lengths[dim];
            if (band.begin == begin) continue;
            band.low = band.begin = begin;
            band.high = band.end = std::min(begin + lengths[dim], axes[dim].outputs);
            if (axes[dim].fill) axes[dim].fill(band);
        }
        return task % planes;
    }

    template <class S>
    Box<S> box(S* data, int64_t plane, const Band* bands, int64_t Axis::*length,
               int64_t Band::*start) const {
        for (int dim = 0; dim < 3; dim++) plane = plane * (axes[dim].*length) + bands[dim].*start;
        return {data + plane, {(axes[1].*length) * (axes[2].*length), axes[2].*length}};
    }

    template <class S>
    void run(S* out, S* source, int64_t task, int64_t end) const {
        typedef Real<S> T;
        Band bands[3];
        Scratch scratch[2];
        T* rooms[2] = {};
        int64_t reserved[2] = {-1, -1};
        for (; task < end; task++) {
            int64_t plane = seek(task, bands), size[3];
            Box<S> first = box(source, plane, bands, &Axis::inputs, &Band::low);
            Box<S> last = box(out, plane, bands, &Axis::outputs, &Band::begin);
            for (int dim = 0; dim < 3; dim++) size[dim] = bands[dim].high - bands[dim].low;
            Box<T> partial{};
            for (int pass = 0; pass < passes; pass++) {
                int dim = order[pass];
                size[dim] = bands[dim].end - bands[dim].begin;
                auto map_to = [&](auto to) {
                    if (pass == 0) map_dim(bands[dim], dim, to, first, size);
                    else map_dim(bands[dim], dim, to, partial, size);
                };
                if (pass == passes - 1) {
                    map_to(last);
                    break;
                }
                if (reserved[pass] < volume(size)) {
                    rooms[pass] = aligned<T>(scratch[pass], reserved[pass] = volume(size));
                }
                Box<T> next{rooms[pass], {size[1] * size[2], size[2]}};
                map_to(next);
                partial = next;
            }
        }
    }
};

}  // namespace

void map_planes(const Operand& out, const Operand& source, Axis* axes, int64_t rank) {
    Planes from(source, rank), to = planes_like(out, source, rank);
    for (int dim = 0; dim < rank; dim++) {
        require(axes[dim].inputs == from.dims[3 - rank + dim]);
        require(axes[dim].outputs == to.dims[3 - rank + dim]);
    }
    Tiling tiling(axes, rank, from.count);
    if (tiling.passes == 0) return copy(*out, *source);
    auto run = [&](auto stored) {
        typedef decltype(stored) S;
        double work = tiling.planes * tiling.work;
        parallel_allocating(tiling.tasks(), work, [&](int64_t begin, int64_t end) {
            tiling.run(out.data<S>(), source.data<S>(), begin, end);
        });
    };
    source->dtype == UINT8 ? run(uint8_t()) : with_float(source->dtype, run);
}

}  // namespace cygrad::cpu::planes
