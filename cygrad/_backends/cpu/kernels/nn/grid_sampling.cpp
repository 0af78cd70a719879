// Reads images or volumes at a grid's points, a block of points at a time. A weight of zero is no
// factor. A point that is nowhere reads nothing, and its results and its slopes are NaN.
#include <math.h>

#include <memory>
#include <utility>

#include "kernels/nn/planes.h"
#include "kernels/work.h"

namespace cygrad::cpu::planes {
namespace {

using math::vectorised::select;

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
    template <bool REFLECTS, class T>
    CYGRAD_INLINE T inside(T place, int64_t length, T& gain) const {
        if (REFLECTS && length > 1) {
            T low = aligned ? 0 : -0.5, span = T(length - aligned), folded = std::abs(place - low);
            if (folded >= 2 * span) folded = std::fmod(folded, 2 * span);
            gain = select((place < low) == (folded < span), -gain, gain);
            place = select(folded < span, folded, 2 * span - folded) + low;
        }
        const T high = outside == ZEROS ? T(INFINITY) : T(length - 1),
                low = outside == ZEROS ? -high : 0;
        gain = select(place > low, select(place < high, gain, T(0)), T(0));
        return select(place < low, low, select(place > high, high, place));
    }
};

template <class T>
CYGRAD_INLINE T weighted(const T& value, const T& weight) {
    return weight != 0 ? value * weight : T{};
}

// The pixels that some points read. One that lies outside has an offset and a weight of zero.
// Loops go on to a whole number of vectors, over points that are nowhere.
template <class T>
struct Block {
    const Sampling& how;
    int count, padded;
    T places[BLOCK], lost[BLOCK];  // The second is NaN for a point that is nowhere, and else zero.
    int64_t steps[3][4][BLOCK], offsets[MOST_CORNERS][BLOCK];
    T shares[3][4][BLOCK], slopes[3][4][BLOCK], weights[MOST_CORNERS][BLOCK];

    explicit Block(const Sampling& how) : how(how) {}

    int tap_of(int corner, int dim) const {
        return corner >> dim * (how.taps / 2) & (how.taps - 1);
    }

    template <int TAPS, bool REFLECTS>
    CYGRAD_INLINE void find_neighbours(int dim) {
        const Sampling how = this->how;
        const int64_t length = how.lengths[dim];
        const double size = double(length), pitch = double(how.pitches[dim]);
        const T scale = T((length - how.aligned) / 2.0), shift = how.aligned ? 0 : 0.5;
        const T beyond = T(length + 2);
        CYGRAD_INDEPENDENT
        for (int64_t i = 0, n = padded; i < n; i++) {
            T place = (places[i] + 1) * scale - shift, gain = scale;
            const bool is_lost = REFLECTS ? !std::isfinite(place) : place != place;
            lost[i] = select(is_lost, T(NAN), lost[i]), place = select(is_lost, T(0), place);
            if (!REFLECTS) {  // Further out nothing changes, and an infinity has no fraction.
                T near = select(place < -3, T(-3), select(place > beyond, beyond, place));
                gain = select(near == place, gain, T(0)), place = near;
            }
            if (TAPS < 4) place = how.inside<REFLECTS>(place, length, gain);
            T below = TAPS == 1 ? math::vectorised::rint(place) : math::floor(place);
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
                double pixel = TAPS < 4 ? double(below) + tap
                                        : how.inside<REFLECTS>(below + (tap - 1), length, unused);
                if (REFLECTS) pixel = math::trunc(pixel);
                T exists = T(select(pixel >= 0, select(pixel < size, 1.0, 0.0), 0.0));
                // The sum holds the integer in its lowest bits.
                steps[dim][tap][i] = math::bit_cast<int64_t>(exists * pixel * pitch + 0x1p52) -
                                     math::bit_cast<int64_t>(0x1p52);
                shares[dim][tap][i] = select(exists != 0, share[tap], T(0));
                slopes[dim][tap][i] = select(exists != 0, slope[tap] * gain, T(0));
            }
        }
    }

    template <bool REFLECTS>
    void find_along(int dim) {
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            if (how.taps == 1) find_neighbours<1, REFLECTS>(dim);
            if (how.taps == 2) find_neighbours<2, REFLECTS>(dim);
            if (how.taps == 4) find_neighbours<4, REFLECTS>(dim);
        });
    }

    void find_corners() {
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            const int n = padded;
            for (int corner = 0; corner < how.corners; corner++) {
                for (int i = 0; i < n; i++)
                    offsets[corner][i] = 0, weights[corner][i] = T(lost[i] == 0);
                for (int dim = 0; dim < how.rank; dim++) {
                    int tap = tap_of(corner, dim);
                    for (int i = 0; i < n; i++) offsets[corner][i] += steps[dim][tap][i];
                    for (int i = 0; i < n; i++) weights[corner][i] *= shares[dim][tap][i];
                }
            }
        });
    }

    // The commonest case in one loop, for images whose places are exact in a float.
    template <class S>
    CYGRAD_INLINE void find_four_corners(const S* grid) {
        const Sampling how = this->how;
        const T shift = how.aligned ? 0 : 0.5, margin = how.outside == ZEROS ? 3 : 0;
        const int32_t pitch = int32_t(how.pitches[1]);
        const T lasts[] = {T(how.lengths[0] - 1), T(how.lengths[1] - 1)};
        const T scales[] = {T((how.lengths[0] - how.aligned) / 2.0),
                            T((how.lengths[1] - how.aligned) / 2.0)};
        CYGRAD_INDEPENDENT
        for (int64_t i = 0; i < BLOCK; i++) {
            T given[2], share[2][2];
            int32_t pixels[2][2];
#pragma GCC unroll 2
            for (int dim = 0; dim < 2; dim++) {
                const T last = lasts[dim], high = last + margin;
                T place = given[dim] = (T(grid[2 * i + dim]) + 1) * scales[dim] - shift;
                const T gain = select(place > -margin, select(place < high, scales[dim], T(0)), T(0));
                place = place > -margin ? place : -margin, place = place < high ? place : high;
                const T below = math::floor(place), t = place - below;
#pragma GCC unroll 2
                for (int tap = 0; tap < 2; tap++) {
                    const T pixel = below + T(tap);
                    T near = pixel > 0 ? pixel : 0;
                    near = near < last ? near : last;
                    pixels[dim][tap] = int32_t(near);
                    shares[dim][tap][i] = share[dim][tap] =
                        select(near == pixel, tap ? t : 1 - t, T(0));
                    slopes[dim][tap][i] = select(near == pixel, tap ? gain : -gain, T(0));
                }
            }
            const T mark =
                select(given[0] == given[0], select(given[1] == given[1], T(0), T(NAN)), T(NAN));
            lost[i] = mark;
#pragma GCC unroll 4
            for (int corner = 0; corner < 4; corner++) {
                offsets[corner][i] = pixels[0][corner % 2] + pixels[1][corner / 2] * pitch;
                weights[corner][i] =
                    select(mark == 0, share[0][corner % 2] * share[1][corner / 2], T(0));
            }
        }
    }

    // Moves to the points from `first` on.
    template <class S>
    void seek(const S* grid, int64_t sample, int64_t first) {
        count = int(std::min<int64_t>(BLOCK, how.points - first)), padded = int(rounded_up(count, 16));
        grid += (sample * how.points + first) * how.rank;
        const bool is_common = how.rank == 2 && how.taps == 2 && how.outside != REFLECTION;
        if constexpr (std::is_same_v<S, T>) {
            if (is_common && count == BLOCK && how.area < 1 << 23) {
                return vectorised(BLOCK * sizeof(T),
                                  [&](auto) CYGRAD_INLINE_LAMBDA { find_four_corners(grid); });
            }
        }
        std::fill_n(lost, padded, T(0)), std::fill(places + count, places + padded, T(NAN));
        for (int dim = 0; dim < how.rank; dim++) {
            const S* own = grid + dim;
            if (how.rank == 2) {
                for (int64_t i = 0, n = count; i < n; i++) places[i] = T(own[2 * i]);
            } else {
                for (int64_t i = 0, n = count; i < n; i++) places[i] = T(own[3 * i]);
            }
            how.outside == REFLECTION ? find_along<true>(dim) : find_along<false>(dim);
        }
        find_corners();
    }

    template <int BYTES, class S, size_t... LANE>
    CYGRAD_INLINE static auto gathered(const S* plane, const int64_t* at,
                                       std::index_sequence<LANE...>) {
        return Vector<T, BYTES>{T(plane[at[LANE]])...};
    }

    template <int BYTES, class S>
    CYGRAD_INLINE void read(S* out, const S* plane) const {
        typedef Vector<T, BYTES> V;
        constexpr int WIDTH = BYTES / sizeof(T);
        T totals[BLOCK];
        const int n = count, corners = how.corners;
        for (int i = 0; i < n; i += WIDTH) {
            V total = load<V>(lost + i);
            for (int corner = 0; corner < corners; corner++) {
                V values =
                    gathered<BYTES>(plane, offsets[corner] + i, std::make_index_sequence<WIDTH>());
                total += weighted(values, load<V>(weights[corner] + i));
            }
            store(totals + i, total);
        }
        for (int i = 0; i < n; i++) out[i] = S(totals[i]);
    }

    template <int BYTES, class S>
    CYGRAD_INLINE void spread(T* totals, const S* grad) const {
        typedef Vector<T, BYTES> V;
        T given[BLOCK], terms[BLOCK];
        const int n = count;
        for (int i = 0; i < n; i++) given[i] = T(grad[i]);
        std::fill(given + n, given + padded, T(0));
        for (int corner = 0; corner < how.corners; corner++) {
            for (int i = 0; i < n; i += BYTES / sizeof(T)) {
                store(terms + i, weighted(load<V>(given + i), load<V>(weights[corner] + i)));
            }
#pragma GCC unroll 4
            for (int i = 0; i < n; i++) totals[offsets[corner][i]] += terms[i];
        }
    }

    // The gradient of the points. `grad` and `planes` are those of the first channel.
    template <int BYTES, class S>
    CYGRAD_INLINE void differentiate(S* out, const S* grad, const S* planes) const {
        typedef Vector<T, BYTES> V;
        constexpr int WIDTH = BYTES / sizeof(T);
        T pulls[MOST_CORNERS][BLOCK], factors[BLOCK];
        const int n = count;
        for (int corner = 0; corner < how.corners; corner++) std::fill_n(pulls[corner], padded, T(0));
        std::fill(factors + n, factors + padded, T(0));
        for (int64_t channel = 0; channel < how.channels; channel++) {
            const S* plane = planes + channel * how.area;
            for (int i = 0; i < n; i++) factors[i] = T(grad[channel * how.points + i]);
            for (int corner = 0; corner < how.corners; corner++) {
                for (int i = 0; i < n; i += WIDTH) {
                    V values = gathered<BYTES>(plane, offsets[corner] + i,
                                               std::make_index_sequence<WIDTH>());
                    store(pulls[corner] + i,
                          load<V>(pulls[corner] + i) + weighted(values, load<V>(factors + i)));
                }
            }
        }
        T totals[3][BLOCK];
        const int rank = how.rank, corners = how.corners;
        for (int along = 0; along < rank; along++) {
            std::copy_n(lost, padded, totals[along]);
            for (int corner = 0; corner < corners; corner++) {
                auto factors_of = [&](int dim) CYGRAD_INLINE_LAMBDA {
                    return (dim == along ? slopes : shares)[dim][tap_of(corner, dim)];
                };
                const T *x = factors_of(0), *y = factors_of(1),
                        *z = rank == 3 ? factors_of(2) : nullptr;
                for (int i = 0; i < n; i += WIDTH) {
                    V factor = load<V>(x + i) * load<V>(y + i);
                    if (z) factor *= load<V>(z + i);
                    V term = weighted(load<V>(pulls[corner] + i), factor);
                    store(totals[along] + i, load<V>(totals[along] + i) + term);
                }
            }
        }
        if (rank == 2) {
            for (int64_t i = 0; i < n; i++)
                out[2 * i] = S(totals[0][i]), out[2 * i + 1] = S(totals[1][i]);
        } else {
            for (int64_t i = 0; i < 3 * n; i++) out[i] = S(totals[i % 3][i / 3]);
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
            body(*block, sample, first);
        }
    });
}

void grid_sample(DenseOut out, DenseIn source, DenseIn grid, std::string_view mode,
                 std::string_view padding, bool aligned) {
    Sampling how(out, source, grid, mode, padding, aligned);
    with_float(source->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        each_block(how, grid.data<S>(), [&](const auto& block, int64_t sample, int64_t first) {
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                for (int64_t i = sample * how.channels; i < (sample + 1) * how.channels; i++) {
                    block.template read<bytes.value>(out.data<S>() + i * how.points + first,
                                                     source.data<S>() + i * how.area);
                }
            });
        });
    });
}
CYGRAD_KERNEL(grid_sample).dtypes(FLOATS).cost(32);

// One thread sums each plane, so the order of its terms is fixed. Where it has all the channels of
// a sample, it calls `also` as `each_block` would, and the result is true.
template <class S, class Also>
bool spread_planes(const Sampling& how, S* out, const S* grad, const S* grid, const Also& also) {
    // Channels share the finding of corners, as far as threads and the totals of float16 allow.
    int64_t group = parts_of(how.channels, parts_of(workers_for(how.work()), how.samples));
    if (IS_NARROW<S>) group = std::clamp<int64_t>((1 << 19) / how.area, 1, group);
    int64_t groups = parts_of(how.channels, group);
    const bool is_whole = groups == 1 && how.samples >= workers_for(how.work());
    parallel_allocating(how.samples * groups, how.work(), [&](int64_t task, int64_t end) {
        auto block = std::make_unique<Block<Wide<S>>>(how);
        for (; task < end; task++) {
            int64_t sample = task / groups, channel = task % groups * group;
            int64_t plane = sample * how.channels + channel;
            int64_t count = std::min(group, how.channels - channel);
            accumulate(out + plane * how.area, count * how.area, [&](Wide<S>* totals) {
                for (int64_t first = 0; first < how.points; first += BLOCK) {
                    block->seek(grid, sample, first);
                    if (is_whole) also(*block, sample, first);
                    for (int64_t i = 0; i < count; i++) {
                        const S* given = grad + (plane + i) * how.points + first;
                        vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                            block->template spread<bytes.value>(totals + i * how.area, given);
                        });
                    }
                }
            });
        }
    });
    return is_whole;
}

void grid_sample_backward(Maybe<DenseOut> for_source, Maybe<DenseOut> for_grid, DenseIn grad,
                          In source, DenseIn grid, std::string_view mode, std::string_view padding,
                          bool aligned, bool, bool) {
    Sampling how(grad, source, grid, mode, padding, aligned);
    for_source.require_like(source);
    for_grid.require_like(grid);
    with_float(source->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        const bool has_slopes = for_grid && how.taps > 1;
        if (for_grid && !has_slopes) memset(for_grid->data, 0, grid->numel * sizeof(S));
        Scratch scratch;  // Only the grid's gradient reads the source, and pays for a dense copy.
        const bool copies = has_slopes && !source->contiguous;
        const Array dense = copies ? scratch.like(source, source->dtype) : *source;
        if (copies) copy(dense, source);
        auto slopes = [&](const auto& block, int64_t sample, int64_t first) {
            if (!has_slopes) return;
            const int64_t plane = sample * how.channels;
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                block.template differentiate<bytes.value>(
                    for_grid.data<S>() + (sample * how.points + first) * how.rank,
                    grad.data<S>() + plane * how.points + first,
                    reinterpret_cast<const S*>(dense.data) + plane * how.area);
            });
        };
        const S* points = grid.data<S>();
        if (for_source && spread_planes(how, for_source.data<S>(), grad.data<S>(), points, slopes))
            return;
        if (has_slopes) each_block(how, points, slopes);
    });
}
CYGRAD_KERNEL(grid_sample_backward).dtypes(FLOATS).cost(64);

}  // namespace
}  // namespace cygrad::cpu::planes
