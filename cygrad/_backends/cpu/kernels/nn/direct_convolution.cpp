// Convolution without columns: a tile of the source is copied once, onto the lines of grid.h, and
// every place of the kernel reads it from there.
#include "kernels/nn/grid.h"
#include "kernels/nn/shifted_lines.h"

namespace cygrad::cpu::convolution {
namespace {

constexpr int64_t TILE_BYTES = 256 << 10;  // Of all lines, if that leaves each long enough.
constexpr int64_t MOST_PHASES = 64;

// Stretches are short, so this ends with a vector that overlaps the one before it.
template <int BYTES, class T>
CYGRAD_INLINE void copy_stretch(T* to, const T* from, int64_t n) {
    typedef Vector<T, BYTES> V;
    constexpr int64_t WIDTH = BYTES / sizeof(T);
    if constexpr (WIDTH > 1) {
        if (n < WIDTH) return copy_stretch<BYTES / 2>(to, from, n);
    }
    for (int64_t i = 0; i < n - WIDTH; i += WIDTH) {
        store(to + i, load<V>(from + i));
        asm("");  // Keeps the compiler from calling memcpy.
    }
    store(to + n - WIDTH, load<V>(from + n - WIDTH));
}

// Weaves `step` lines of `n` places, `pitch` apart, into one, or with WEAVES false the reverse.
template <bool WEAVES, class T>
CYGRAD_INLINE void weave(T* woven, T* lines, int64_t pitch, int64_t step, int64_t n) {
    auto move = [](T& mixed, T& apart) CYGRAD_INLINE_LAMBDA {
        WEAVES ? mixed = apart : apart = mixed;
    };
    if (step == 2) {
        CYGRAD_INDEPENDENT
        for (int64_t i = 0; i < n; i++) {
            move(woven[2 * i], lines[i]);
            move(woven[2 * i + 1], lines[pitch + i]);
        }
        return;
    }
    for (int64_t phase = 0; phase < step; phase++) {
        for (int64_t i = 0; i < n; i++) move(woven[i * step + phase], lines[phase * pitch + i]);
    }
}

// Some places of the lines of one group.
struct Tile {
    int64_t group, first, count;
};

// Scratch holds the source's lines, by layer, channel and phase; those of one layer of the result,
// by channel and phase; a woven line; and the stretches.
template <class T>
struct Plan : Grid {
    static constexpr int64_t UNIT = LINE_UNIT_BYTES / sizeof(T), CACHE_LINE = 64 / sizeof(T);

    const std::vector<Tap> places = taps();
    int64_t source_layers = 1, source_lines, result_lines;
    int64_t workers, span, tiles, source_pitch, result_pitch;

    Plan(const Convolution& shape, bool transposed, int64_t least_span) : Grid(shape, transposed) {
        for (const Tap& tap : places) {
            if (!transposed) source_layers = std::max(source_layers, tap.layer + 1);
        }
        source_lines = source_layers * source.channels * source.stride[2];
        result_lines = result.channels * result.stride[2];
        double work = double(length()) * groups * places.size() * shape.inputs * shape.outputs;
        workers = workers_for(work / 2);
        span = TILE_BYTES / sizeof(T) / (source_lines + result_lines);
        span = std::max({std::min<int64_t>(span, 2048), least_span, halo()});
        tiles = rounded_up(parts_of(length(), span), parts_of(workers, groups));
        span = rounded_up(parts_of(length(), tiles), UNIT);
        tiles = parts_of(length(), span);
        // Odd in cache lines.
        source_pitch = rounded_up(span + halo(), CACHE_LINE) | CACHE_LINE;
        result_pitch = span | CACHE_LINE;
    }

    Tile tile(int64_t group, int64_t index) const {
        return {group, index * span, rounded_up(std::min(span, length() - index * span), UNIT)};
    }

    int64_t lines_room() const { return source_lines * source_pitch + result_lines * result_pitch; }
    int64_t woven_room() const { return source.stride[2] * result.stride[2] * source_pitch; }
    int64_t room() const {
        int64_t listed = most_stretches(source_pitch) * sizeof(Stretch) / sizeof(T);
        return lines_room() + woven_room() + listed;
    }
    T* results(T* scratch) const { return scratch + source_lines * source_pitch; }

    // Copies a layer of every channel onto lines, with zeros in the gaps, or with WRITES back.
    template <bool WRITES>
    void move(const Placement& of, Elements<T> tensor, int64_t layer, Tile tile, T* lines,
              int64_t pitch, T* scratch) const {
        T* woven = scratch + lines_room();
        Stretch* begin = reinterpret_cast<Stretch*>(woven + woven_room());
        const Stretch* end = stretches(begin, of, layer, tile.first, tile.count);
        const int64_t step = of.stride[2], channels = of.channels, area = of.area();
        // Every channel has the same gaps.
        if (!WRITES && step > 1) memset(woven, 0, step * tile.count * sizeof(T));
        vectorised(step > 1 ? 64 : of.size[2] * sizeof(T), [=](auto bytes) CYGRAD_INLINE_LAMBDA {
            const Elements<T> values = tensor;
            for (int64_t channel = 0; channel < channels; channel++) {
                T *own = lines + channel * step * pitch, *line = step > 1 ? woven : own;
                const int64_t plane = (tile.group * channels + channel) * area;
                if (WRITES && step > 1) weave<true>(woven, own, pitch, step, tile.count);
                if (!WRITES && step == 1) memset(line, 0, tile.count * sizeof(T));
                for (const Stretch *at = begin, *last = end; at < last; at++) {
                    T* inside = line + at->line;
                    const int64_t outside = plane + at->tensor, n = at->length;
                    if (values.is_half()) {
                        WRITES ? values.copy_from(inside, outside, n)
                               : values.copy_to(inside, outside, n);
                    } else {
                        WRITES ? copy_stretch<bytes.value>(values.wide() + outside, inside, n)
                               : copy_stretch<bytes.value>(inside, values.wide() + outside, n);
                    }
                }
                if (!WRITES && step > 1) weave<false>(woven, own, pitch, step, tile.count);
            }
        });
    }

    void read_source(Elements<T> tensor, Tile tile, T* scratch) const {
        tile.count = rounded_up(tile.count + halo(), CACHE_LINE);
        for (int64_t layer = 0; layer < source_layers; layer++) {
            T* lines = scratch + layer * (source_lines / source_layers) * source_pitch;
            move<false>(source, tensor, layer, tile, lines, source_pitch, scratch);
        }
    }

    // Of the image's lines, in the order of a filter's weights.
    std::vector<int64_t> image_offsets() const {
        std::vector<int64_t> offsets;
        offsets.reserve(source.channels * places.size());
        for (int64_t channel = 0; channel < source.channels; channel++) {
            for (const Tap& tap : places) {
                int64_t line = (tap.layer * source.channels + channel) * source.stride[2] + tap.phase;
                offsets.push_back(line * source_pitch + tap.offset);
            }
        }
        return offsets;
    }
};

template <class T>
bool are_finite(const T* values, int64_t n) {
    double zero;
    vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
        zero = sum_of<T, bytes.value>(n, CYGRAD_TERM { return at(values) * 0; });
    });
    return zero == 0;
}

}  // namespace

// Gaps waste products. Columns waste copies, which matter less the more filters share them.
bool suits_direct(const Convolution& shape, Pass pass) {
    const Windows& w = shape.windows;
    if (!multiplies_in_blocks || volume(w.kernel) == 1) return false;
    if (double(w.stride[0]) * w.stride[1] * w.stride[2] > MOST_PHASES) return false;
    // Copying the output would cost more than copying so few columns.
    if (pass == FORWARD && shape.inputs * volume(w.kernel) < shape.outputs) return false;
    const Grid grid(shape, pass == TO_INPUT);
    double length = shape.samples, halo = 0;
    for (int d = 0; d < 3; d++) length *= grid.dims[d], halo = halo * grid.dims[d] + grid.reach[d];
    double share = (length + 32) / (shape.samples * volume(w.count));
    double copies = (w.stride[2] > 1 ? 14.0 : 6.0) / shape.outputs;
    return halo <= length && share < (pass == TO_WEIGHT ? 1.03 : 1.12) + copies;
}

template <class T>
void Direct<T>::forward(const Convolution& shape, Elements<T> output, Elements<T> image,
                        const T* weight, const T* bias) {
    const Plan<T> p(shape, false, 128);
    const std::vector<int64_t> offsets = p.image_offsets();
    const int64_t depth = offsets.size(), rows = shape.outputs;
    share<T>(p.tiles * p.groups, p.workers, p.room(), [&](int64_t task, T* scratch) {
        const Tile tile = p.tile(task / p.tiles, task % p.tiles);
        T* sums = p.results(scratch);
        p.read_source(image, tile, scratch);
        ShiftedLines<T>{scratch, offsets.data(), depth, tile.count}.combine(
            sums, p.result_pitch, rows, weight + tile.group * rows * depth,
            bias ? bias + tile.group * rows : bias);
        p.template move<true>(p.result, output, 0, tile, sums, p.result_pitch, scratch);
    });
}

// Each phase of the image is a convolution of the output with some places of the kernel.
template <class T>
bool Direct<T>::to_input(const Convolution& shape, Elements<T> image, Elements<T> output,
                         const T* weight, const T* bias) {
    const int64_t taps = volume(shape.windows.kernel), phases = volume(shape.windows.stride);
    const int64_t rows = shape.inputs, filters = shape.outputs, size = filters * rows * taps;
    const int64_t step = shape.windows.stride[2];
    if (!are_finite(weight, shape.groups * size)) return false;
    const Plan<T> p(shape, true, 128);
    // The terms are sorted by phase, then by filter, and so are the weights of each group.
    std::vector<int64_t> offsets, origins, starts{0};
    for (int64_t phase = 0; phase < phases; phase++) {
        for (int64_t filter = 0; filter < filters; filter++) {
            for (int64_t tap = 0; tap < taps; tap++) {
                if (p.places[tap].layer * step + p.places[tap].phase != phase) continue;
                offsets.push_back(filter * p.source_pitch + p.places[tap].offset);
                origins.push_back(filter * rows * taps + tap);
            }
        }
        starts.push_back(offsets.size());
    }
    Scratch memory;
    T* sorted = aligned<T>(memory, shape.groups * size);
    share<T>(shape.groups * rows, workers_for(4.0 * shape.groups * size), 0, [&](int64_t task, T*) {
        const int64_t group = task / rows, row = task % rows;
        const T* from = weight + group * size + row * taps;
        for (int64_t phase = 0; phase < phases; phase++) {
            const int64_t first = starts[phase], count = starts[phase + 1] - first;
            T* to = sorted + group * size + first * rows + row * count;
            for (int64_t k = 0; k < count; k++) to[k] = from[origins[first + k]];
        }
    });
    share<T>(p.tiles * p.groups, p.workers, p.room(), [&](int64_t task, T* scratch) {
        const Tile tile = p.tile(task / p.tiles, task % p.tiles);
        T* sums = p.results(scratch);
        p.read_source(output, tile, scratch);
        for (int64_t phase = 0; phase < phases; phase++) {
            const int64_t first = starts[phase], count = starts[phase + 1] - first;
            ShiftedLines<T>{scratch, offsets.data() + first, count, tile.count}.combine(
                sums + phase % step * p.result_pitch, step * p.result_pitch, rows,
                sorted + tile.group * size + first * rows, bias ? bias + tile.group * rows : bias);
            if (phase % step < step - 1) continue;
            p.template move<true>(p.result, image, phase / step, tile, sums, p.result_pitch, scratch);
        }
    });
    return true;
}

template <class T>
bool Direct<T>::to_weight(const Convolution& shape, T* weight, Elements<T> output,
                          Elements<T> image) {
    // Long lines repay the adding up of each vector of sums.
    const Plan<T> p(shape, false, 4096 / sizeof(T));
    const std::vector<int64_t> offsets = p.image_offsets();
    const int64_t depth = offsets.size(), size = shape.outputs * depth;
    sum_tiles(weight, p.groups, size, p.tiles, p.workers, p.room(),
              [&](T* total, bool is_first, int64_t group, int64_t index, T* scratch) {
                  const Tile tile = p.tile(group, index);
                  T* grads = p.results(scratch);
                  if (is_first) memset(total, 0, size * sizeof(T));
                  p.read_source(image, tile, scratch);
                  p.template move<false>(p.result, output, 0, tile, grads, p.result_pitch, scratch);
                  ShiftedLines<T>{scratch, offsets.data(), depth, tile.count}.correlate(
                      total, grads, p.result_pitch, shape.outputs);
              });
    return are_finite(weight, p.groups * size);
}

template struct Direct<float>;
template struct Direct<double>;

}  // namespace cygrad::cpu::convolution
