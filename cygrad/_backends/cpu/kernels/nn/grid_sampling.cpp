// Reads images or volumes at a grid's points, a block of points at a time. A weight of zero is no
// factor. A point that is nowhere reads nothing, and its results and its slopes are NaN.
#include <math.h>

#include <memory>

#include "kernels/nn/planes.h"
#include "kernels/work.h"

namespace cygrad::cpu::planes {
namespace {

constexpr int BLOCK = 128, MOST_CORNERS = 16;

enum Outside { ZEROS, BORDER, REFLECTION };

struct Sampling {
    int rank, taps, corners = 1;  // A point reads `taps` pixels along each dim.
    Outside outside;
    bool aligned;
    int64_t samples, channels, area = 1, points, blocks;
    int64_t lengths[3], pitches[3];  // In the order of a point's coordinates, which has x first.

    // `sampled` is the result, or its gradient.
    Sampling(Operand sampled, Operand source, Operand grid, std::string_view mode,
             std::string_view padding, bool aligned)
        : rank(source->ndim - 2), taps(mode == "nearest" ? 1 : mode == "bicubic" ? 4 : 2),
          outside(padding == "zeros" ? ZEROS : padding == "border" ? BORDER : REFLECTION),
          aligned(aligned), samples(source.size(0)), channels(source.size(1)) {
        require(rank == 2 || (rank == 3 && taps < 4));
        require(grid->dtype == source->dtype && grid->ndim == source->ndim);
        require(grid.size(0) == samples && grid.size(-1) == rank);
        int64_t shape[5] = {samples, channels};
        for (int dim = 0; dim < rank; dim++) {
            shape[2 + dim] = grid.size(1 + dim);
            pitches[dim] = area;
            area *= lengths[dim] = source.size(-1 - dim);
            corners *= taps;
        }
        sampled.require_shape(source->dtype, rank + 2, shape);
        points = grid->numel / samples / rank, blocks = parts_of(points, BLOCK);
    }

    double work() const { return 4.0 * samples * points * corners * (channels + 4); }

    // Brings a place into the image, and multiplies `gain` by the slope of that.
    template <class T>
    CYGRAD_INLINE T inside(T place, int64_t length, T& gain) const {
        if (outside == ZEROS) return place;
        if (outside == REFLECTION && length > 1) {
            T low = aligned ? 0 : -0.5, span = T(length - aligned), folded = std::abs(place - low);
            if (folded >= 2 * span) folded = std::fmod(folded, 2 * span);
            if ((place < low) == (folded < span)) gain = -gain;
            place = (folded < span ? folded : 2 * span - folded) + low;
        }
        if (!(place > 0 && place < T(length - 1))) gain = 0;
        return std::min(std::max(place, T(0)), T(length - 1));
    }
};

template <class T>
CYGRAD_INLINE T weighted(T value, T weight) {
    return weight != 0 ? value * weight : 0;
}

// The pixels that some points read. One that lies outside has an offset and a weight of zero.
template <class T>
struct Block {
    const Sampling& how;
    int count;
    bool lost[BLOCK];
    int64_t steps[3][4][BLOCK], offsets[MOST_CORNERS][BLOCK];
    T shares[3][4][BLOCK], slopes[3][4][BLOCK], weights[MOST_CORNERS][BLOCK];

    explicit Block(const Sampling& how) : how(how) {}

    int tap_of(int corner, int dim) const {
        return corner >> dim * (how.taps / 2) & (how.taps - 1);
    }

    template <int TAPS, class S>
    void find_neighbours(const S* coordinates, int dim) {
        const Sampling how = this->how;
        const int64_t length = how.lengths[dim], pitch = how.pitches[dim];
        const T scale = T((length - how.aligned) / 2.0), shift = how.aligned ? 0 : 0.5;
        for (int i = 0; i < count; i++) {
            T place = (T(coordinates[i * how.rank]) + 1) * scale - shift, gain = scale;
            if (how.outside == REFLECTION ? !std::isfinite(place) : place != place) {
                lost[i] = true, place = 0;
            }
            // Further out nothing changes, and an infinity has no fraction.
            if (how.outside != REFLECTION && !(place >= -3 && place <= T(length + 2))) {
                place = place < 0 ? -3 : T(length + 2), gain = 0;
            }
            if (TAPS < 4) place = how.inside(place, length, gain);
            T below = TAPS == 1 ? std::rint(place) : std::floor(place);
            T t = place - below, u = 1 - t, share[4] = {TAPS == 1 ? 1 : u, t}, slope[4] = {-1, 1};
            if (TAPS == 4) {
                constexpr T A = -0.75;
                share[0] = A * t * u * u, slope[0] = A * u * (u - 2 * t);
                share[1] = ((A + 2) * t - (A + 3)) * t * t + 1;
                share[2] = ((A + 2) * u - (A + 3)) * u * u + 1;
                share[3] = A * u * t * t, slope[3] = A * t * (2 * u - t);
                slope[1] = (3 * (A + 2) * t - 2 * (A + 3)) * t;
                slope[2] = (2 * (A + 3) - 3 * (A + 2) * u) * u;
            }
#pragma GCC unroll 4
            for (int tap = 0; tap < TAPS; tap++) {
                T unused = 0;
                int64_t pixel = TAPS < 4 ? int64_t(below) + tap
                                         : int64_t(how.inside(below + (tap - 1), length, unused));
                bool exists = uint64_t(pixel) < uint64_t(length);
                steps[dim][tap][i] = exists ? pixel * pitch : 0;
                shares[dim][tap][i] = exists ? share[tap] : 0;
                slopes[dim][tap][i] = exists ? slope[tap] * gain : 0;
            }
        }
    }

    // Moves to the points from `first` on.
    template <class S>
    void seek(const S* grid, int64_t sample, int64_t first) {
        int n = count = int(std::min<int64_t>(BLOCK, how.points - first));
        grid += (sample * how.points + first) * how.rank;
        std::fill_n(lost, n, false);
        for (int dim = 0; dim < how.rank; dim++) {
            if (how.taps == 1) find_neighbours<1>(grid + dim, dim);
            if (how.taps == 2) find_neighbours<2>(grid + dim, dim);
            if (how.taps == 4) find_neighbours<4>(grid + dim, dim);
        }
        for (int corner = 0; corner < how.corners; corner++) {
            for (int i = 0; i < n; i++) offsets[corner][i] = 0, weights[corner][i] = !lost[i];
            for (int dim = 0; dim < how.rank; dim++) {
                int tap = tap_of(corner, dim);
                for (int i = 0; i < n; i++) offsets[corner][i] += steps[dim][tap][i];
                for (int i = 0; i < n; i++) weights[corner][i] *= shares[dim][tap][i];
            }
        }
    }

    template <class S>
    CYGRAD_INLINE void read(S* out, const S* plane) const {
        T totals[BLOCK];
        for (int i = 0; i < count; i++) totals[i] = lost[i] ? T(NAN) : 0;
        for (int corner = 0; corner < how.corners; corner++) {
            for (int i = 0; i < count; i++) {
                totals[i] += weighted(T(plane[offsets[corner][i]]), weights[corner][i]);
            }
        }
        for (int i = 0, n = count; i < n; i++) out[i] = S(totals[i]);
    }

    template <class S>
    void spread(T* totals, const S* grad) const {
        for (int corner = 0; corner < how.corners; corner++) {
            for (int i = 0; i < count; i++) {
                if (weights[corner][i] == 0) continue;
                totals[offsets[corner][i]] += T(grad[i]) * weights[corner][i];
            }
        }
    }

    // The gradient of the points. `grad` and `planes` are those of the first channel.
    template <class S>
    CYGRAD_INLINE void differentiate(S* out, const S* grad, const S* planes) const {
        T pulls[MOST_CORNERS][BLOCK], totals[BLOCK], factors[BLOCK];
        const int n = count;
        for (int corner = 0; corner < how.corners; corner++) std::fill_n(pulls[corner], n, T(0));
        for (int64_t channel = 0; channel < how.channels; channel++) {
            const S* plane = planes + channel * how.area;
            for (int i = 0; i < n; i++) factors[i] = T(grad[channel * how.points + i]);
            for (int corner = 0; corner < how.corners; corner++) {
                for (int i = 0; i < n; i++) {
                    pulls[corner][i] += weighted(T(plane[offsets[corner][i]]), factors[i]);
                }
            }
        }
        for (int along = 0; along < how.rank; along++) {
            for (int i = 0; i < n; i++) totals[i] = lost[i] ? T(NAN) : 0;
            for (int corner = 0; corner < how.corners; corner++) {
                std::fill_n(factors, n, T(1));
                for (int dim = 0; dim < how.rank; dim++) {
                    const T* share = (dim == along ? slopes : shares)[dim][tap_of(corner, dim)];
                    for (int i = 0; i < n; i++) factors[i] *= share[i];
                }
                for (int i = 0; i < n; i++) totals[i] += weighted(pulls[corner][i], factors[i]);
            }
            for (int i = 0; i < n; i++) out[i * how.rank + along] = S(totals[i]);
        }
    }
};

// Calls `body(block, sample, first)` for all the points.
template <class S, class Body>
void each_block(const Sampling& how, const S* grid, const Body& body) {
    parallel_allocating(how.samples * how.blocks, how.work(), [&](int64_t task, int64_t end) {
        auto block = std::make_unique<Block<Wide<S>>>(how);
        for (; task < end; task++) {
            int64_t sample = task / how.blocks, first = task % how.blocks * BLOCK;
            block->seek(grid, sample, first);
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA { body(*block, sample, first); });
        }
    });
}

void grid_sample(DenseOut out, DenseIn source, DenseIn grid, std::string_view mode,
                 std::string_view padding, bool aligned) {
    Sampling how(out, source, grid, mode, padding, aligned);
    with_float(source->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        auto read = [&](const auto& block, int64_t sample, int64_t first) CYGRAD_INLINE_LAMBDA {
            for (int64_t i = sample * how.channels; i < (sample + 1) * how.channels; i++) {
                block.read(out.data<S>() + i * how.points + first, source.data<S>() + i * how.area);
            }
        };
        each_block(how, grid.data<S>(), read);
    });
}
CYGRAD_KERNEL(grid_sample).dtypes(FLOATS).cost(32);

// One thread sums each plane, so the order of its terms is fixed.
template <class S>
void spread_planes(const Sampling& how, S* out, const S* grad, const S* grid) {
    // Channels share the finding of corners, as far as threads and the totals of float16 allow.
    int64_t group = parts_of(how.channels, parts_of(workers_for(how.work()), how.samples));
    if (IS_NARROW<S>) group = std::clamp<int64_t>((1 << 19) / how.area, 1, group);
    int64_t groups = parts_of(how.channels, group);
    parallel_allocating(how.samples * groups, how.work(), [&](int64_t task, int64_t end) {
        auto block = std::make_unique<Block<Wide<S>>>(how);
        for (; task < end; task++) {
            int64_t sample = task / groups, channel = task % groups * group;
            int64_t plane = sample * how.channels + channel;
            int64_t count = std::min(group, how.channels - channel);
            accumulate(out + plane * how.area, count * how.area, [&](Wide<S>* totals) {
                for (int64_t first = 0; first < how.points; first += BLOCK) {
                    block->seek(grid, sample, first);
                    for (int64_t i = 0; i < count; i++) {
                        const S* given = grad + (plane + i) * how.points + first;
                        block->spread(totals + i * how.area, given);
                    }
                }
            });
        }
    });
}

void grid_sample_backward(Maybe<DenseOut> for_source, Maybe<DenseOut> for_grid, DenseIn grad,
                          In source, DenseIn grid, std::string_view mode, std::string_view padding,
                          bool aligned, bool, bool) {
    Sampling how(grad, source, grid, mode, padding, aligned);
    for_source.require_like(source);
    for_grid.require_like(grid);
    with_float(source->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        if (for_source) spread_planes(how, for_source.data<S>(), grad.data<S>(), grid.data<S>());
        if (!for_grid) return;
        if (how.taps == 1) return void(memset(for_grid->data, 0, grid->numel * sizeof(S)));
        Scratch scratch;  // Only this gradient reads the source, so only it pays for a dense copy.
        Array dense = source->contiguous ? *source : scratch.like(source, source->dtype);
        if (!source->contiguous) copy(dense, source);
        auto slopes = [&](const auto& block, int64_t sample, int64_t first) CYGRAD_INLINE_LAMBDA {
            int64_t plane = sample * how.channels;
            block.differentiate(for_grid.data<S>() + (sample * how.points + first) * how.rank,
                                grad.data<S>() + plane * how.points + first,
                                reinterpret_cast<const S*>(dense.data) + plane * how.area);
        };
        each_block(how, grid.data<S>(), slopes);
    });
}
CYGRAD_KERNEL(grid_sample_backward).dtypes(FLOATS).cost(64);

}  // namespace
}  // namespace cygrad::cpu::planes
