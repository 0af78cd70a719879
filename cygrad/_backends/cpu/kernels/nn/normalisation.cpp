// Normalisation, with all passes over one group made while it is in cache. normalisation.py
// explains the layout. A group whose squares do not fit is done again, in other units.
#include <cmath>
#include <vector>

#include "kernels/nn/stored.h"

namespace cygrad::cpu {
namespace {

using stored::Elements;

// Up to so many channels are worked side by side where each has one position in a sample. A narrow
// band would read too little of each row for the processor to fetch ahead.
constexpr int64_t BAND = 512;
constexpr int64_t PIECE = 2048;  // So many elements of float16 are widened at a time.

struct Layout {
    int64_t samples, groups, channels, positions;
    double eps;
    bool pooled, centred;

    int64_t parameters() const { return groups * channels; }
};

// A group as `origin + unit * values`, with values near 1, and the moments of those.
struct Frame {
    double origin = 0, unit = 1, mean = 0, var = 0, scale = 0;

    double value(double x) const { return (x - origin) / unit; }
    double standard(double x) const { return (value(x) - mean) * scale; }
};

template <class T>
struct Kernel : Layout {
    const Elements<T> x, grad, out;  // `out` is the output, or the input's gradient if wanted.
    const T *w = nullptr, *bias = nullptr;
    T *means = nullptr, *vars = nullptr;
    bool sums_wanted = false;  // For each channel; they are the gradients of the parameters.
    int64_t length, runs, run_pitch, count, workers;  // A group is `runs` of adjacent elements.

    Kernel(const Layout& layout, Elements<T> x, Elements<T> grad, Elements<T> out)
        : Layout(layout),
          x(x),
          grad(grad),
          out(out),
          length(channels * positions),
          runs(pooled ? samples : 1),
          run_pitch(groups * length),
          count(runs * length),
          workers(workers_for(8.0 * samples * run_pitch)) {}

    bool by_bands() const { return pooled && positions == 1; }
    int64_t band() const { return std::min(BAND, rounded_up(parts_of(groups, workers), 16)); }
    int64_t run_bytes() const {
        return (by_bands() ? groups : positions > 1 ? positions : length) * sizeof(T);
    }
    int64_t moment_count() const { return samples / runs * groups; }
    int64_t first_channel(int64_t index) const {
        return groups == 1 ? 0 : index % groups * channels;
    }
    double scale_of(int64_t index) const { return 1 / std::sqrt(vars[index] + eps); }

    // Whether no square has overflowed, and none that matters has underflowed.
    bool fits(int64_t index) const {
        constexpr double BOUND = sizeof(T) == 4 ? 0x1p60 : 0x1p500;
        return vars[index] <= BOUND && (eps > 0x1p-60 || vars[index] >= 1 / BOUND);
    }

    // The processor follows a run by itself only after it has missed the first lines.
    CYGRAD_INLINE void fetch_next_run(const Elements<T>& each, int64_t start) const {
        if (runs == 1 || each.is_half()) return;
        for (int64_t i = 0; i < std::min<int64_t>(length, 1024 / sizeof(T)); i += 64 / sizeof(T)) {
            __builtin_prefetch(each.wide() + start + run_pitch + i);
        }
    }

    // Calls `body(start, n, channel)` on adjacent elements that cover a group. They belong to that
    // channel of the group, or with one position to a channel each, from that one on.
    template <class Body>
    CYGRAD_INLINE void over_pieces(int64_t index, bool by_channel, const Body& body) const {
        const int64_t span = by_channel && positions > 1 ? positions : length;
        const int64_t most = x.is_half() ? PIECE : span;
        for (int64_t run = 0, start = index * length; run < runs; run++, start += run_pitch) {
            fetch_next_run(x, start);
            if (by_channel && grad) fetch_next_run(grad, start);
            if (by_channel && out) fetch_next_run(out, start);
            for (int64_t c = 0, from = start; from < start + length; c++, from += span) {
                for (int64_t i = 0; i < span; i += most) {
                    body(from + i, std::min(most, span - i), positions == 1 ? i : c);
                }
            }
        }
    }

#define CYGRAD_PIECE [&](int64_t start, int64_t n, int64_t channel) CYGRAD_INLINE_LAMBDA

    // Each piece is measured about its own mean while it is in the L1 cache, and then merged.
    template <int BYTES>
    CYGRAD_INLINE void measure_group(int64_t index) const {
        T buffer[PIECE];
        double mean = 0, squares = 0, seen = 0;
        over_pieces(index, false, CYGRAD_PIECE {
            const T* in = x.read(start, n, buffer);
            double own = centred ? sum_of<T, BYTES>(n, CYGRAD_TERM { return at(in); }) : 0;
            const T about = T(own /= n);
            squares +=
                sum_of<T, BYTES>(n, CYGRAD_TERM { return (at(in) - about) * (at(in) - about); });
            double share = n / (seen + n);
            if (seen) squares += (own - mean) * (own - mean) * seen * share;
            mean = seen ? mean + (own - mean) * share : own;
            seen += n;
        });
        means[index] = T(mean);
        vars[index] = T(squares / count);
    }

    CYGRAD_INLINE void forward_group(int64_t index) const {
        if (!fits(index)) return forward_in_frame(index);
        T buffer[PIECE];
        const T centre = means[index], scale = T(scale_of(index));
        const int64_t first = first_channel(index);
        over_pieces(index, true, CYGRAD_PIECE {
            const T *in = x.read(start, n, buffer), *gains = w + first + channel;
            const T* shifts = bias + first + channel;
            T* y = out.room(start, buffer);
            if (positions == 1) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) {
                    y[i] = (in[i] - centre) * scale * gains[i] + shifts[i];
                }
            } else {
                const T gain = scale * *gains, shift = *shifts;
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) y[i] = (in[i] - centre) * gain + shift;
            }
            out.commit(start, n, buffer);
        });
    }

    // Adds to the sums for each of the group's channels.
    template <int BYTES>
    CYGRAD_INLINE void backward_group(int64_t index, double* for_weight, double* for_bias) const {
        if (!fits(index)) return backward_in_frame(index, for_weight, for_bias);
        T buffer[PIECE], grad_buffer[PIECE];
        const T centre = means[index], scale = T(scale_of(index));
        const T* weights = w + first_channel(index);
        double total = 0, moment = 0;
        over_pieces(index, true, CYGRAD_PIECE {
            const T *in = x.read(start, n, buffer), *g = grad.read(start, n, grad_buffer);
            const T *gains = weights + channel, about = centre;
            if (positions > 1) {
                double sum = sum_of<T, BYTES>(n, CYGRAD_TERM { return at(g); });
                double dot = sum_of<T, BYTES>(n, CYGRAD_TERM { return at(g) * (at(in) - about); });
                total += sum * *gains;
                moment += dot * *gains;
                if (sums_wanted) for_weight[channel] += dot * scale, for_bias[channel] += sum;
                return;
            }
            if (out) {
                total += sum_of<T, BYTES>(n, CYGRAD_TERM { return at(g) * at(gains); });
                moment += sum_of<T, BYTES>(
                    n, CYGRAD_TERM { return at(g) * at(gains) * (at(in) - about); });
            }
            if (!sums_wanted) return;
            double *dots = for_weight + channel, *sums = for_bias + channel;
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < n; i++) {
                dots[i] += g[i] * (in[i] - about) * scale;
                sums[i] += g[i];
            }
        });
        if (!out) return;
        const T offset = centred ? T(total / count) : 0, slope = T(moment / count * scale * scale);
        over_pieces(index, true, CYGRAD_PIECE {
            const T *in = x.read(start, n, buffer), *g = grad.read(start, n, grad_buffer);
            const T *gains = weights + channel, gain = *gains;
            T* dx = out.room(start, buffer);
            if (positions == 1) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) {
                    dx[i] = (g[i] * gains[i] - offset - (in[i] - centre) * slope) * scale;
                }
            } else {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) {
                    dx[i] = (g[i] * gain - offset - (in[i] - centre) * slope) * scale;
                }
            }
            out.commit(start, n, buffer);
        });
    }

#undef CYGRAD_PIECE

    // Calls `body(at, channel)` on each element of a group. This way is rare, and not fast.
    template <class Body>
    void over_elements(int64_t index, const Body& body) const {
        for (int64_t run = 0; run < runs; run++) {
            int64_t at = index * length + run * run_pitch;
            for (int64_t c = 0; c < channels; c++) {
                for (int64_t end = at + positions; at < end; at++) body(at, c);
            }
        }
    }

    static double get(const Elements<T>& each, int64_t at) {
        double value;
        each.visit([&](const auto* from) { value = double(from[at]); });
        return value;
    }

    void put(int64_t at, double value) const {
        out.visit([=](auto* to) { to[at] = std::remove_pointer_t<decltype(to)>(value); });
    }

    Frame frame_of(int64_t index) const {
        double high = LOWEST<double>, low = -high;
        over_elements(index, [&](int64_t at, int64_t) {
            high = std::max(high, get(x, at)), low = std::min(low, get(x, at));
        });
        Frame frame;
        if (centred) frame.origin = std::max(low, std::min(high, 0.0));
        double size = std::max({high - frame.origin, frame.origin - low, std::sqrt(std::abs(eps))});
        if (size > 0 && std::isfinite(size)) frame.unit = std::ldexp(1.0, std::ilogb(size));
        double total = 0, squares = 0;
        over_elements(index, [&](int64_t at, int64_t) { total += frame.value(get(x, at)); });
        if (centred) frame.mean = total / count;
        over_elements(index, [&](int64_t at, int64_t) {
            double deviation = frame.value(get(x, at)) - frame.mean;
            squares += deviation * deviation;
        });
        frame.var = squares / count;
        frame.scale = 1 / std::sqrt(frame.var + eps / frame.unit / frame.unit);
        return frame;
    }

    __attribute__((noinline)) void forward_in_frame(int64_t index) const {
        const Frame frame = frame_of(index);
        const int64_t first = first_channel(index);
        means[index] = T(frame.mean * frame.unit + frame.origin);
        vars[index] = T(frame.var * frame.unit * frame.unit);
        over_elements(index, [&](int64_t at, int64_t c) {
            put(at, frame.standard(get(x, at)) * w[first + c] + bias[first + c]);
        });
    }

    __attribute__((noinline)) void backward_in_frame(int64_t index, double* for_weight,
                                                     double* for_bias) const {
        const Frame frame = frame_of(index);
        const T* gains = w + first_channel(index);
        double total = 0, moment = 0;
        over_elements(index, [&](int64_t at, int64_t c) {
            double g = get(grad, at), dot = g * frame.standard(get(x, at));
            total += g * gains[c], moment += dot * gains[c];
            if (sums_wanted) for_weight[c] += dot, for_bias[c] += g;
        });
        if (!out) return;
        const double offset = centred ? total / count : 0, slope = moment / count;
        over_elements(index, [&](int64_t at, int64_t c) {
            double rest = get(grad, at) * gains[c] - offset - frame.standard(get(x, at)) * slope;
            put(at, rest * frame.scale / frame.unit);
        });
    }

    // Writes `value(x, grad, column)` for a band of channels in every sample.
    template <class Value>
    CYGRAD_INLINE void write_band(int64_t first, int64_t n, const Value& value) const {
        T buffer[BAND], grad_buffer[BAND];
        for (int64_t start = first; start < samples * groups; start += groups) {
            const T* in = x.read(start, n, buffer);
            const T* g = grad ? grad.read(start, n, grad_buffer) : in;
            T* to = out.room(start, buffer);
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < n; i++) to[i] = value(in[i], g[i], i);
            out.commit(start, n, buffer);
        }
    }

    // Adds `term(x, grad, column)` of every sample to the sums, four samples at a time.
    template <class Term>
    CYGRAD_INLINE void sum_band(double* sums, int64_t first, int64_t n, const Term& term) const {
        T buffers[8][BAND];
        const T *in[4], *g[4];
        for (int64_t sample = 0; sample < samples;) {
            const int rows = samples - sample >= 4 ? 4 : 1;
            for (int row = 0; row < rows; row++, sample++) {
                const int64_t start = first + sample * groups;
                in[row] = x.read(start, n, buffers[row]);
                g[row] = grad ? grad.read(start, n, buffers[4 + row]) : in[row];
            }
            auto at = [&](int row, int64_t i) CYGRAD_INLINE_LAMBDA {
                return term(in[row][i], g[row][i], i);
            };
            if (rows == 4) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) {
                    sums[i] += (at(0, i) + at(1, i)) + (at(2, i) + at(3, i));
                }
            } else {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) sums[i] += at(0, i);
            }
        }
    }

#define CYGRAD_ELEMENT [&](T in, T g, int64_t i) CYGRAD_INLINE_LAMBDA

    CYGRAD_INLINE void measure_band(int64_t first) const {
        int64_t n = std::min(band(), groups - first);
        double totals[BAND], squares[BAND];
        T* centres = means + first;
        for (int64_t i = 0; i < n; i++) totals[i] = squares[i] = 0;
        if (centred) sum_band(totals, first, n, CYGRAD_ELEMENT { return in; });
        for (int64_t i = 0; i < n; i++) centres[i] = T(totals[i] / count);
        sum_band(squares, first, n,
                 CYGRAD_ELEMENT { return (in - centres[i]) * (in - centres[i]); });
        for (int64_t i = 0; i < n; i++) vars[first + i] = T(squares[i] / count);
    }

    CYGRAD_INLINE void forward_band(int64_t first) const {
        int64_t n = std::min(band(), groups - first);
        const T *centres = means + first, *shifts = bias + first;
        T gains[BAND];
        for (int64_t i = 0; i < n; i++) gains[i] = T(scale_of(first + i)) * w[first + i];
        write_band(first, n, CYGRAD_ELEMENT { return (in - centres[i]) * gains[i] + shifts[i]; });
        for (int64_t index = first; index < first + n; index++) {
            if (!fits(index)) forward_in_frame(index);
        }
    }

    CYGRAD_INLINE void backward_band(int64_t first, double* for_weight, double* for_bias) const {
        int64_t n = std::min(band(), groups - first);
        const T* centres = means + first;
        T offsets[BAND], slopes[BAND], gains[BAND];
        sum_band(for_weight, first, n, CYGRAD_ELEMENT { return g * (in - centres[i]); });
        sum_band(for_bias, first, n, CYGRAD_ELEMENT { return g; });
        for (int64_t i = 0; i < n; i++) {
            double scale = scale_of(first + i);
            for_weight[i] *= scale;
            offsets[i] = centred ? T(for_bias[i] / count) : 0;
            slopes[i] = T(for_weight[i] * scale / count);
            gains[i] = T(scale) * w[first + i];
        }
        if (out) {
            write_band(first, n, CYGRAD_ELEMENT {
                return (g - offsets[i] - (in - centres[i]) * slopes[i]) * gains[i];
            });
        }
        for (int64_t i = 0; i < n; i++) {
            if (fits(first + i)) continue;
            for_weight[i] = for_bias[i] = 0;
            backward_in_frame(first + i, for_weight + i, for_bias + i);
        }
    }

#undef CYGRAD_ELEMENT
};

// A parameter as `T`, or in its absence a neutral value for each channel.
template <class T>
struct Parameter {
    const stored::Whole<T> given;
    const std::vector<T> neutral;

    Parameter(Maybe<DenseIn> operand, int64_t count, T value)
        : given(operand), neutral(operand ? 0 : count, value) {
        require(!operand || operand->numel == count);
    }

    const T* data() const { return given.data() ? given.data() : neutral.data(); }
};

// Measures the groups, and writes the output if there is one.
template <class T>
void forward(const Kernel<T>& k) {
    int64_t tasks = k.by_bands() ? parts_of(k.groups, k.band()) : k.moment_count();
    share<T>(tasks, k.workers, 0, [&](int64_t index, T*) {
        vectorised(k.run_bytes(), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
            if (k.by_bands()) {
                k.measure_band(index * k.band());
                if (k.out) k.forward_band(index * k.band());
            } else {
                k.template measure_group<bytes.value>(index);
                if (k.out) k.forward_group(index);
            }
        });
    });
}

template <class T>
void backward(const Kernel<T>& k, T* for_weight, T* for_bias) {
    const int64_t samples = k.samples / k.runs;
    const int64_t parameters = k.sums_wanted || k.by_bands() ? k.parameters() : 0;
    // Each block of samples has sums of its own, so that threads do not change the result.
    int64_t blocks = std::clamp<int64_t>(std::min(samples / 4, samples * k.run_pitch >> 14), 1, 32);
    int64_t pitch = rounded_up(2 * parameters + 8, 8);
    std::vector<double> sums(blocks * pitch);
    int64_t tasks = k.by_bands() ? parts_of(k.groups, k.band()) : blocks * k.groups;
    share<T>(tasks, k.workers, 0, [&](int64_t index, T*) {
        vectorised(k.run_bytes(), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
            if (k.by_bands()) {
                double* own = sums.data() + index * k.band();
                return k.backward_band(index * k.band(), own, own + parameters);
            }
            int64_t block = index / k.groups, group = index % k.groups;
            double* own = sums.data() + block * pitch + (parameters ? group * k.channels : 0);
            for (int64_t i = block * samples / blocks, end = (block + 1) * samples / blocks;
                 i < end; i++) {
                k.template backward_group<bytes.value>(i * k.groups + group, own, own + parameters);
            }
        });
    });
    for (int64_t block = 1; block < blocks; block++) {
        for (int64_t i = 0; i < 2 * parameters; i++) sums[i] += sums[block * pitch + i];
    }
    if (for_weight) std::copy_n(sums.data(), parameters, for_weight);
    if (for_bias) std::copy_n(sums.data() + parameters, parameters, for_bias);
}

Layout measure(Operand input, bool weighted, Ints sizes, double eps, bool pooled, bool centred) {
    int64_t rest = input->numel;
    for (int64_t size : sizes) {
        require(size > 0 && rest % size == 0);
        rest /= size;
    }
    require(sizes.count == 4 && rest == 1 && (sizes[2] == 1 || !pooled));
    // With no weight, nothing tells the channels of a group apart.
    int64_t channels = weighted ? sizes[2] : 1;
    return {sizes[0], sizes[1], channels, sizes[2] / channels * sizes[3], eps, pooled, centred};
}

void normalise(DenseOut output, DenseOut mean, DenseOut var, DenseIn input, Maybe<DenseIn> weight,
               Maybe<DenseIn> bias, Ints sizes, double eps, bool pooled, bool centred) {
    const Layout layout = measure(input, bool(weight), sizes, eps, pooled, centred);
    const int dtype = stored::computing_dtype(input->dtype);
    output.require_like(input);
    require(weight || !bias);
    with_real(dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const Parameter<T> gains(weight, layout.parameters(), 1);
        const Parameter<T> shifts(bias, layout.parameters(), 0);
        Kernel<T> k(layout, input, {}, output);
        for (Operand each : {mean, var}) each.require_count(dtype, k.moment_count());
        k.w = gains.data(), k.bias = shifts.data();
        k.means = mean.data<T>(), k.vars = var.data<T>();
        forward(k);
    });
}
CYGRAD_KERNEL(normalise).dtypes(FLOATS);

// The flags have decided which results there are.
void normalise_backward(Maybe<DenseOut> for_input, Maybe<DenseOut> for_weight,
                        Maybe<DenseOut> for_bias, DenseIn grad, DenseIn input,
                        Maybe<DenseIn> weight, Maybe<DenseIn> mean, Maybe<DenseIn> var, Ints sizes,
                        double eps, bool pooled, bool centred, bool, bool, bool) {
    const Layout layout = measure(input, bool(weight), sizes, eps, pooled, centred);
    const int dtype = stored::computing_dtype(input->dtype);
    grad.require_like(input);
    for_input.require_like(input);
    for (Operand each : {for_weight, for_bias}) each.require_count(dtype, layout.parameters());
    with_real(dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const Parameter<T> gains(weight, layout.parameters(), 1);
        Kernel<T> k(layout, input, grad, for_input);
        for (Operand each : {mean, var}) each.require_count(dtype, k.moment_count());
        k.w = gains.data(), k.means = mean.data<T>(), k.vars = var.data<T>();
        k.sums_wanted = for_weight || for_bias;
        std::vector<T> moments(mean && var ? 0 : 2 * k.moment_count());
        if (!moments.empty()) {
            Kernel<T> measuring(layout, input, {}, {});
            k.means = measuring.means = moments.data();
            k.vars = measuring.vars = moments.data() + k.moment_count();
            forward(measuring);
        }
        backward(k, for_weight.data<T>(), for_bias.data<T>());
    });
}
CYGRAD_KERNEL(normalise_backward).dtypes(FLOATS);

}  // namespace
}  // namespace cygrad::cpu
