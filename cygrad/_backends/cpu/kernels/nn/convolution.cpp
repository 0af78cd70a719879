// Convolution as products with tiles of columns, each small enough to stay in a core's cache.
// It takes what suits neither direct_convolution.cpp nor depthwise.cpp.
#include "kernels/nn/convolution.h"

namespace cygrad::cpu::convolution {
namespace {

constexpr int64_t COLUMNS_BYTES = 160 << 10;

// The same range of output positions in some consecutive samples, for one group.
struct Tile {
    int64_t group, sample, samples, first, count;
    int64_t channel = 0, channels = 0;  // Those of the image whose columns are at hand.

    int64_t width() const { return samples * count; }
};

struct Run {
    int64_t column, source, length;
};

// Where one place of the kernel reads, for a range of output positions. A run may bridge holes,
// so that whole planes move in one piece; the holes are zeroed separately.
struct Runs {
    Run *runs, *holes;
    int64_t run_count = 0, hole_count = 0;

    Runs(const Windows& w, const Tile& tile, int64_t tap, void* memory)
        : runs(static_cast<Run*>(memory)), holes(runs + tile.count) {
        int64_t step = w.stride[2], offsets[3];
        for (int dim = 2; dim >= 0; tap /= w.kernel[dim--]) {
            offsets[dim] = tap % w.kernel[dim] * w.dilation[dim] - w.padding[dim];
        }
        int64_t low = parts_of(std::max<int64_t>(-offsets[2], 0), step);
        int64_t high = parts_of(std::max<int64_t>(w.size[2] - offsets[2], 0), step);
        int64_t x = tile.first % w.count[2], row = tile.first / w.count[2];
        int64_t y = row % w.count[1], z = row / w.count[1];
        for (int64_t column = 0; column < tile.count; x = 0) {
            int64_t end = std::min(w.count[2], x + tile.count - column);
            int64_t depth = z * w.stride[0] + offsets[0], height = y * w.stride[1] + offsets[1];
            bool inside = depth >= 0 && depth < w.size[0] && height >= 0 && height < w.size[1];
            int64_t from = inside ? std::clamp(low, x, end) : end, to = std::clamp(high, from, end);
            add_hole(column, from - x);
            if (to > from) {
                int64_t source =
                    (depth * w.size[1] + height) * w.size[2] + from * step + offsets[2];
                add_run({column + from - x, source, to - from}, step);
            }
            add_hole(column + to - x, end - to);
            column += end - x;
            if (++y == w.count[1]) y = 0, z++;
        }
    }

    void add_hole(int64_t column, int64_t length) {
        if (length) holes[hole_count++] = {column, 0, length};
    }

    void add_run(Run run, int64_t step) {
        Run* last = run_count ? &runs[run_count - 1] : nullptr;
        if (last && run.source - last->source == (run.column - last->column) * step) {
            last->length = run.column + run.length - last->column;
        } else {
            runs[run_count++] = run;
        }
    }

    template <class T>
    CYGRAD_INLINE void clear_holes(T* columns) const {
        for (const Run* hole = holes; hole < holes + hole_count; hole++) {
            columns[hole->column] = 0;
            if (hole->length > 1) memset(columns + hole->column, 0, hole->length * sizeof(T));
        }
    }
};

// Runs are short, so a call of memcpy would cost as much as the copy.
template <class T>
CYGRAD_INLINE void copy_run(T* to, const T* from, int64_t n) {
    typedef Vector<T, 32> V;
    constexpr int64_t WIDTH = 32 / sizeof(T);
    if (n < WIDTH) return void(memcpy(to, from, n * sizeof(T)));
    for (int64_t i = 0; i < n - WIDTH; i += WIDTH) {
        store(to + i, load<V>(from + i));
        asm("");  // Keeps the compiler from making it that call.
    }
    store(to + n - WIDTH, load<V>(from + n - WIDTH));
}

template <class S, class = std::enable_if_t<math::IS_NARROW<S>>>
CYGRAD_INLINE void copy_run(float* to, const S* from, int64_t n) {
    cast(to, FLOAT32, from, NARROW_DTYPE<S>, n);
}

template <class T>
struct Plan : Convolution {
    int64_t taps, depth, area, positions;  // `depth` counts the rows of the columns.
    int64_t workers, samples_per_tile, band, bands, pitch;
    int64_t channels_at_once;
    bool pointwise;  // An image is its own columns.

    // `columns` is the width of tile that suits our own kernel, which makes light of many small
    // products. BLAS packs the filters anew for each, and so gets wider ones with all channels.
    Plan(const Convolution& shape, int64_t columns) : Convolution(shape) {
        taps = volume(windows.kernel);
        depth = inputs * taps;
        area = volume(windows.size);
        positions = volume(windows.count);
        workers = multipliers_for(double(samples * groups * positions) * depth * (outputs / 2 + 2));
        int64_t width = std::clamp<int64_t>((1 << 16) / std::max(depth, outputs), 256, 4096);
        channels_at_once = inputs;
        if (suits_blocks(outputs, 2)) {
            int64_t most = std::max<int64_t>(COLUMNS_BYTES / sizeof(T) / columns / taps, 1);
            channels_at_once = parts_of(inputs, parts_of(inputs, most));
            int64_t rows = std::max(channels_at_once * taps, std::min<int64_t>(outputs, 64));
            width = std::max<int64_t>(columns, COLUMNS_BYTES / sizeof(T) / rows / 32 * 32);
        }
        band = std::min(rounded_up(parts_of(positions, parts_of(positions, width)), 16), positions);
        bands = parts_of(positions, band);
        samples_per_tile = std::clamp<int64_t>(width / positions, 1, parts_of(samples, workers));
        pitch = rounded_up(samples_per_tile * band, 16) | 16;  // Odd in cache lines.
        pointwise =
            taps == 1 && volume(windows.stride) == 1 && area == positions && samples_per_tile == 1;
    }

    int64_t sample_tiles() const { return parts_of(samples, samples_per_tile); }

    Tile tile(int64_t group, int64_t index) const {
        int64_t sample = index / bands * samples_per_tile, first = index % bands * band;
        return {group, sample, std::min(samples_per_tile, samples - sample), first,
                std::min(band, positions - first)};
    }

    // Calls `body(tile, row, rows)` for each set of channels, and the rows of columns that it has.
    template <class Body>
    void over_channels(Tile tile, const Body& body) const {
        for (tile.channel = 0; tile.channel < inputs; tile.channel += channels_at_once) {
            tile.channels = std::min(channels_at_once, inputs - tile.channel);
            body(tile, tile.channel * taps, tile.channels * taps);
        }
    }

    // Scratch holds the columns, then the outputs of a tile, then the runs.
    int64_t room() const {
        return (channels_at_once * taps + outputs) * pitch + 2 * band * sizeof(Run) / sizeof(T);
    }
    T* staging(T* scratch) const { return scratch + channels_at_once * taps * pitch; }
    T* runs_memory(T* scratch) const { return staging(scratch) + outputs * pitch; }

    int64_t image_start(const Tile& tile, int64_t sample = 0) const {
        return (((tile.sample + sample) * groups + tile.group) * inputs + tile.channel) * area;
    }

    int64_t output_start(const Tile& tile, int64_t sample = 0) const {
        return ((tile.sample + sample) * groups + tile.group) * outputs * positions + tile.first;
    }

    // Calls `move(columns, plane, runs)` for each place of the kernel, channel and sample.
    template <class Image, class Move>
    void walk(const Tile& tile, Image* image, T* scratch, const Move& move) const {
        for (int64_t tap = 0; tap < taps; tap++) {
            const Runs runs(windows, tile, tap, runs_memory(scratch));
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t channel = 0; channel < tile.channels; channel++) {
                    for (int64_t sample = 0; sample < tile.samples; sample++) {
                        move(scratch + (channel * taps + tap) * pitch + sample * tile.count,
                             image + image_start(tile, sample) + channel * area, runs);
                    }
                }
            });
        }
    }

    template <class S>
    void copy_columns(const Tile& tile, const S* image, T* scratch) const {
        int64_t step = windows.stride[2];
        walk(tile, image, scratch,
             [=](T* row, const S* plane, const Runs& runs) CYGRAD_INLINE_LAMBDA {
                 for (const Run* run = runs.runs; run < runs.runs + runs.run_count; run++) {
                     T* to = row + run->column;
                     const S* from = plane + run->source;
                     if (step == 1) {
                         copy_run(to, from, run->length);
                     } else {
                         for (int64_t i = 0, n = run->length; i < n; i++) to[i] = T(from[i * step]);
                     }
                 }
                 runs.clear_holes(row);
             });
    }

    Matrix<T> columns_of(const Tile& tile, Elements<T> image, T* scratch) const {
        if (pointwise && !image.is_half()) {
            return {image.wide() + image_start(tile) + tile.first, area};
        }
        image.visit([&](const auto* values) { copy_columns(tile, values, scratch); });
        return {scratch, pitch};
    }

    void add_columns(const Tile& tile, T* image, T* scratch) const {
        int64_t step = windows.stride[2];
        walk(tile, image, scratch, [=](T* row, T* plane, const Runs& runs) CYGRAD_INLINE_LAMBDA {
            runs.clear_holes(row);
            for (const Run* run = runs.runs; run < runs.runs + runs.run_count; run++) {
                T* to = plane + run->source;
                const T* from = row + run->column;
                int64_t n = run->length;
                if (step == 1) {
                    CYGRAD_INDEPENDENT
                    for (int64_t i = 0; i < n; i++) to[i] += from[i];
                } else {
                    for (int64_t i = 0; i < n; i++) to[i * step] += from[i];
                }
            }
        });
    }

    static bool stages(const Tile& tile, Elements<T> output) {
        return tile.samples > 1 || output.is_half();
    }

    Matrix<T> outputs_of(const Tile& tile, Elements<T> output, T* scratch) const {
        if (!stages(tile, output)) return {output.wide() + output_start(tile), positions};
        for (int64_t sample = 0; sample < tile.samples; sample++) {
            for (int64_t row = 0; row < outputs; row++) {
                output.copy_to(staging(scratch) + row * pitch + sample * tile.count,
                               output_start(tile, sample) + row * positions, tile.count);
            }
        }
        return {staging(scratch), pitch};
    }

    Matrix<T> filters_of(const Tile& tile, const T* weight) const {
        return {weight + tile.group * outputs * depth, depth};
    }
};

template <class T>
void forward(const Convolution& shape, Elements<T> output, Elements<T> image, const T* weight,
             const T* bias) {
    const Plan<T> plan(shape, 128);
    int64_t tasks = plan.sample_tiles() * plan.bands * plan.groups;
    share<T>(tasks, plan.workers, plan.room(), [&](int64_t task, T* scratch) {
        Tile tile = plan.tile(task % plan.groups, task / plan.groups);
        Matrix<T> shifts{bias, 1, 0};
        bool staged = plan.stages(tile, output);
        T* product = staged ? plan.staging(scratch) : output.wide() + plan.output_start(tile);
        int64_t pitch = staged ? plan.pitch : plan.positions;
        plan.over_channels(tile, [&](const Tile& part, int64_t row, int64_t rows) {
            multiply(product, pitch, plan.filters_of(tile, weight).from(0, row),
                     plan.columns_of(part, image, scratch), plan.outputs, rows, tile.width(),
                     row ? Matrix<T>{product, pitch} : shifts.from(tile.group * plan.outputs, 0));
        });
        for (int64_t sample = 0; staged && sample < tile.samples; sample++) {
            for (int64_t row = 0; row < plan.outputs; row++) {
                output.copy_from(product + row * plan.pitch + sample * tile.count,
                                 plan.output_start(tile, sample) + row * plan.positions,
                                 tile.count);
            }
        }
    });
}

template <class T>
void to_input(const Convolution& shape, T* image, Elements<T> output, const T* weight,
              const T* bias) {
    const Plan<T> plan(shape, 256);
    // The bands of one image overlap in it, so they belong to one task.
    int64_t tasks = plan.sample_tiles() * plan.groups;
    share<T>(tasks, plan.workers, plan.room(), [&](int64_t task, T* scratch) {
        for (int64_t band = 0; band < plan.bands; band++) {
            Tile tile = plan.tile(task % plan.groups, task / plan.groups * plan.bands + band);
            for (int64_t sample = 0; band == 0 && sample < tile.samples; sample++) {
                T* planes = image + plan.image_start(tile, sample);
                if (!bias) memset(planes, 0, plan.inputs * plan.area * sizeof(T));
                for (int64_t channel = 0; bias && channel < plan.inputs; channel++) {
                    std::fill_n(planes + channel * plan.area, plan.area,
                                bias[tile.group * plan.inputs + channel]);
                }
            }
            Matrix<T> grads = plan.outputs_of(tile, output, scratch);
            plan.over_channels(tile, [&](const Tile& part, int64_t row, int64_t rows) {
                Matrix<T> filters = plan.filters_of(tile, weight).from(0, row);
                multiply(scratch, plan.pitch, filters.transposed(), grads, rows, plan.outputs,
                         tile.width());
                plan.add_columns(part, image, scratch);
            });
        }
    });
}

template <class T>
void to_weight(const Convolution& shape, T* weight, Elements<T> output, Elements<T> image) {
    const Plan<T> plan(shape, 256);
    auto add = [&](T* total, bool is_first, int64_t group, int64_t index, T* scratch) {
        Tile tile = plan.tile(group, index);
        Matrix<T> grads = plan.outputs_of(tile, output, scratch);
        plan.over_channels(tile, [&](const Tile& some, int64_t row, int64_t rows) {
            Matrix<T> columns = plan.columns_of(some, image, scratch);
            multiply(total + row, plan.depth, grads, columns.transposed(), plan.outputs,
                     tile.width(), rows, {is_first ? nullptr : total + row, plan.depth});
        });
    };
    sum_tiles(weight, plan.groups, plan.outputs * plan.depth, plan.sample_tiles() * plan.bands,
              plan.workers, plan.room(), add);
}

struct Steps {
    Ints stride, padding, dilation;
    int64_t groups;
};

Convolution measure(Operand image, Operand weight, Operand output, const Steps& steps) {
    const int dims = image->ndim - 2;
    require(1 <= dims && dims <= 3 && weight->ndim == image->ndim && output->ndim == image->ndim);
    require(weight->dtype == image->dtype && output->dtype == image->dtype);
    for (Ints each : {steps.stride, steps.padding, steps.dilation}) require(each.count == dims);
    const int64_t groups = steps.groups, inputs = weight.size(1), filters = weight.size(0);
    require(groups > 0 && filters % groups == 0 && image.size(1) == inputs * groups);
    require(output.size(0) == image.size(0) && output.size(1) == filters);
    Convolution shape{{}, image.size(0), groups, inputs, filters / groups};
    Windows& w = shape.windows;
    for (int d = 0, dim = dims - 3; d < 3; d++, dim++) {
        auto of = [&](const int64_t* values, int64_t least) {
            int64_t value = dim < 0 ? least : values[dim];
            require(least <= value && value < int64_t(1) << 31);
            return value;
        };
        w.size[d] = of(image->shape + 2, 1), w.count[d] = of(output->shape + 2, 1);
        w.kernel[d] = of(weight->shape + 2, 1), w.stride[d] = of(steps.stride.values, 1);
        w.padding[d] = of(steps.padding.values, 0), w.dilation[d] = of(steps.dilation.values, 1);
        int64_t travel = w.size[d] + 2 * w.padding[d] - w.dilation[d] * (w.kernel[d] - 1) - 1;
        require(travel >= 0 && w.count[d] == travel / w.stride[d] + 1);
    }
    return shape;
}

using stored::computing_dtype;
using stored::Whole;

void convolve(DenseOut output, DenseIn image, DenseIn weight, Maybe<DenseIn> bias, Ints stride,
              Ints padding, Ints dilation, int64_t groups) {
    const Convolution shape = measure(image, weight, output, {stride, padding, dilation, groups});
    bias.require_shape(image->dtype, {output.size(1)});
    with_real(computing_dtype(image->dtype), [&](auto zero) {
        typedef decltype(zero) T;
        const Whole<T> filters(weight), shifts(bias);
        auto run = suits_depthwise(shape)         ? Depthwise<T>::forward
                   : suits_direct(shape, FORWARD) ? Direct<T>::forward
                                                  : forward<T>;
        run(shape, output, image, filters.data(), shifts.data());
    });
}
CYGRAD_KERNEL(convolve).dtypes(FLOATS).cost(64).multiplies();

// The lengths of the result come with it, here and below.
void convolve_to_input(DenseOut image, DenseIn output, DenseIn weight, Maybe<DenseIn> bias, Ints,
                       Ints stride, Ints padding, Ints dilation, int64_t groups) {
    const Convolution shape = measure(image, weight, output, {stride, padding, dilation, groups});
    bias.require_shape(image->dtype, {image.size(1)});
    with_real(computing_dtype(image->dtype), [&](auto zero) {
        typedef decltype(zero) T;
        const Whole<T> filters(weight), shifts(bias);
        if (suits_depthwise(shape)) {
            return Depthwise<T>::to_input(shape, image, output, filters.data(), shifts.data());
        }
        if (suits_direct(shape, TO_INPUT) &&
            Direct<T>::to_input(shape, image, output, filters.data(), shifts.data())) {
            return;
        }
        const Whole<T> totals(image);
        to_input<T>(shape, totals.data(), output, filters.data(), shifts.data());
        totals.commit();
    });
}
CYGRAD_KERNEL(convolve_to_input).dtypes(FLOATS).cost(64).multiplies();

void convolve_to_weight(DenseOut weight, DenseIn output, DenseIn image, Ints, Ints stride,
                        Ints padding, Ints dilation, int64_t groups) {
    const Convolution shape = measure(image, weight, output, {stride, padding, dilation, groups});
    with_real(computing_dtype(image->dtype), [&](auto zero) {
        typedef decltype(zero) T;
        const Whole<T> totals(weight);
        if (suits_depthwise(shape)) {
            Depthwise<T>::to_weight(shape, totals.data(), output, image);
        } else if (!suits_direct(shape, TO_WEIGHT) ||
                   !Direct<T>::to_weight(shape, totals.data(), output, image)) {
            to_weight<T>(shape, totals.data(), output, image);
        }
        totals.commit();
    });
}
CYGRAD_KERNEL(convolve_to_weight).dtypes(FLOATS).cost(64).multiplies();

}  // namespace
}  // namespace cygrad::cpu::convolution
