// Normalisation, with all passes over one group made while it is in cache.
#include <cmath>

#include "kernels/nn/layers.h"
#include "kernels/work.h"

namespace cygrad::cpu::layers {
namespace {

// Up to so many channels are worked side by side where each has one position in a sample. A narrow
// band would read too little of each row for the processor to fetch ahead.
constexpr int64_t BAND = 512;

template <class T>
struct Kernel : Normalisation {
    const T *x, *w;
    T *means, *vars;
    int64_t length, runs, run_pitch, count, workers;  // A group is `runs` of adjacent elements.

    explicit Kernel(const Normalisation& task)
        : Normalisation(task),
          x(static_cast<const T*>(input)),
          w(static_cast<const T*>(weight)),
          means(static_cast<T*>(mean)),
          vars(static_cast<T*>(var)),
          length(channels * positions),
          runs(pooled ? samples : 1),
          run_pitch(groups * length),
          count(runs * length),
          workers(workers_for(8.0 * samples * run_pitch)) {}

    bool by_bands() const { return pooled && positions == 1; }
    int64_t band() const { return std::min(BAND, rounded_up(parts_of(groups, workers), 16)); }
    double scale_of(int64_t index) const { return 1 / std::sqrt(vars[index] + eps); }

    // The processor follows a run by itself only after it has missed the first lines.
    CYGRAD_INLINE void fetch_next_run(const T* run) const {
        if (runs == 1) return;
        for (int64_t i = 0; i < std::min<int64_t>(length, 1024 / sizeof(T)); i += 64 / sizeof(T)) {
            __builtin_prefetch(run + run_pitch + i);
        }
    }

    template <int BYTES>
    CYGRAD_INLINE void forward_group(int64_t index, T* y, const T* bias) const {
        int64_t first = index * length, end = first + runs * run_pitch;
        // Each run is measured about its own mean while it is in the L1 cache, and then merged.
        double mean = 0, squares = 0, seen = 0;
        for (int64_t start = first; start < end; start += run_pitch, seen += length) {
            const T* in = x + start;
            fetch_next_run(in);
            double own = centred ? sum_of<T, BYTES>(length, CYGRAD_TERM { return at(in); }) : 0;
            const T about = T(own /= length);
            squares += sum_of<T, BYTES>(
                length, CYGRAD_TERM { return (at(in) - about) * (at(in) - about); });
            double share = length / (seen + length);
            if (seen) squares += (own - mean) * (own - mean) * seen * share;
            mean = seen ? mean + (own - mean) * share : own;
        }
        const T centre = means[index] = T(mean);
        vars[index] = T(squares / count);
        const T scale = T(scale_of(index));
        int64_t channel = groups == 1 ? 0 : index % groups * channels;
        const T *gains = w + channel, *shifts = bias + channel;
        for (int64_t start = first; start < end; start += run_pitch) {
            const T* in = x + start;
            T* out = y + start;
            fetch_next_run(in);
            fetch_next_run(out);
            if (positions == 1) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < length; i++) {
                    out[i] = (in[i] - centre) * scale * gains[i] + shifts[i];
                }
                continue;
            }
            for (int64_t c = 0; c < channels; c++, in += positions, out += positions) {
                const T gain = scale * gains[c], shift = shifts[c];
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < positions; i++) out[i] = (in[i] - centre) * gain + shift;
            }
        }
    }

    // Adds to the sums for each of the group's channels, which are the gradients of the parameters.
    template <int BYTES>
    CYGRAD_INLINE void backward_group(int64_t index, const T* grad, T* dx, double* for_weight,
                                      double* for_bias) const {
        int64_t first = index * length, end = first + runs * run_pitch;
        const T centre = means[index], scale = T(scale_of(index));
        const T* gains = w + (groups == 1 ? 0 : index % groups * channels);
        double total = 0, moment = 0;
        for (int64_t start = first; start < end; start += run_pitch) {
            const T *in = x + start, *g = grad + start;
            fetch_next_run(in);
            fetch_next_run(g);
            if (positions == 1) {
                total += sum_of<T, BYTES>(length, CYGRAD_TERM { return at(g) * at(gains); });
                moment += sum_of<T, BYTES>(
                    length, CYGRAD_TERM { return at(g) * at(gains) * (at(in) - centre); });
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < length; i++) {
                    for_weight[i] += g[i] * (in[i] - centre) * scale;
                    for_bias[i] += g[i];
                }
                continue;
            }
            for (int64_t c = 0; c < channels; c++, in += positions, g += positions) {
                double sum = sum_of<T, BYTES>(positions, CYGRAD_TERM { return at(g); });
                double dot =
                    sum_of<T, BYTES>(positions, CYGRAD_TERM { return at(g) * (at(in) - centre); });
                total += sum * gains[c];
                moment += dot * gains[c];
                for_weight[c] += dot * scale;
                for_bias[c] += sum;
            }
        }
        const T offset = centred ? T(total / count) : 0, slope = T(moment / count * scale * scale);
        for (int64_t start = first; start < end; start += run_pitch) {
            const T *in = x + start, *g = grad + start;
            fetch_next_run(in);
            fetch_next_run(g);
            T* out = dx + start;
            fetch_next_run(out);
            if (positions == 1) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < length; i++) {
                    out[i] = (g[i] * gains[i] - offset - (in[i] - centre) * slope) * scale;
                }
                continue;
            }
            for (int64_t c = 0; c < channels;
                 c++, in += positions, g += positions, out += positions) {
                const T gain = gains[c];
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < positions; i++) {
                    out[i] = (g[i] * gain - offset - (in[i] - centre) * slope) * scale;
                }
            }
        }
    }

    // Calls `body(element, column)` on a band of channels in every sample.
    template <class Body>
    CYGRAD_INLINE void over_band(int64_t first, int64_t n, const Body& body) const {
        for (int64_t start = first; start < samples * groups; start += groups) {
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < n; i++) body(start + i, i);
        }
    }

    // Adds `term(element, column)` of every sample to the sums, four samples at a time.
    template <class Term>
    CYGRAD_INLINE void sum_band(double* sums, int64_t first, int64_t n, const Term& term) const {
        const int64_t pitch = groups, end = samples * pitch;
        int64_t at = first;
        for (; at + 3 * pitch < end; at += 4 * pitch) {
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < n; i++) {
                sums[i] += (term(at + i, i) + term(at + pitch + i, i)) +
                           (term(at + 2 * pitch + i, i) + term(at + 3 * pitch + i, i));
            }
        }
        for (; at < end; at += pitch) {
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < n; i++) sums[i] += term(at + i, i);
        }
    }

#define CYGRAD_ELEMENT [&](int64_t at, int64_t i) CYGRAD_INLINE_LAMBDA

    CYGRAD_INLINE void forward_band(int64_t first, T* y, const T* bias) const {
        int64_t n = std::min(band(), groups - first);
        double totals[BAND], squares[BAND];
        T centres[BAND], gains[BAND];
        for (int64_t i = 0; i < n; i++) totals[i] = squares[i] = 0;
        if (centred) sum_band(totals, first, n, CYGRAD_ELEMENT { return x[at]; });
        for (int64_t i = 0; i < n; i++) centres[i] = means[first + i] = T(totals[i] / count);
        sum_band(squares, first, n,
                 CYGRAD_ELEMENT { return (x[at] - centres[i]) * (x[at] - centres[i]); });
        for (int64_t i = 0; i < n; i++) {
            vars[first + i] = T(squares[i] / count);
            gains[i] = T(scale_of(first + i)) * w[first + i];
        }
        over_band(
            first, n,
            CYGRAD_ELEMENT { y[at] = (x[at] - centres[i]) * gains[i] + bias[first + i]; });
    }

    CYGRAD_INLINE void backward_band(int64_t first, const T* grad, T* dx, double* for_weight,
                                     double* for_bias) const {
        int64_t n = std::min(band(), groups - first);
        const T* centres = means + first;
        T offsets[BAND], slopes[BAND], gains[BAND];
        sum_band(for_weight, first, n, CYGRAD_ELEMENT { return grad[at] * (x[at] - centres[i]); });
        sum_band(for_bias, first, n, CYGRAD_ELEMENT { return grad[at]; });
        for (int64_t i = 0; i < n; i++) {
            double scale = scale_of(first + i);
            for_weight[i] *= scale;
            offsets[i] = centred ? T(for_bias[i] / count) : 0;
            slopes[i] = T(for_weight[i] * scale / count);
            gains[i] = T(scale) * w[first + i];
        }
        over_band(
            first, n, CYGRAD_ELEMENT {
                dx[at] = (grad[at] - offsets[i] - (x[at] - centres[i]) * slopes[i]) * gains[i];
            });
    }

#undef CYGRAD_ELEMENT
};

// The parameter, or in its absence `spare` filled with a neutral value.
template <class T>
const T* or_filled(const void* given, std::vector<T>& spare, int64_t count, T value) {
    if (!given) spare.assign(count, value);
    return given ? static_cast<const T*>(given) : spare.data();
}

template <class T>
void forward(const Normalisation& task, void* output, const void* given_bias) {
    Kernel<T> k(task);
    std::vector<T> ones, zeros;
    k.w = or_filled<T>(task.weight, ones, k.groups * k.channels, 1);
    const T* bias = or_filled<T>(given_bias, zeros, k.groups * k.channels, 0);
    T* y = static_cast<T*>(output);
    int64_t tasks = k.by_bands() ? parts_of(k.groups, k.band()) : k.groups * k.samples / k.runs;
    share<T>(tasks, k.workers, 0, [&](int64_t index, T*) {
        vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
            if (k.by_bands()) return k.forward_band(index * k.band(), y, bias);
            k.template forward_group<bytes.value>(index, y, bias);
        });
    });
}

template <class T>
void backward(const Normalisation& task, const void* incoming, void* for_input, void* for_weight,
              void* for_bias) {
    Kernel<T> k(task);
    int64_t parameters = k.groups * k.channels, samples = k.samples / k.runs;
    std::vector<T> ones;
    k.w = or_filled<T>(task.weight, ones, parameters, 1);
    const T* grad = static_cast<const T*>(incoming);
    T* dx = static_cast<T*>(for_input);
    // Each block of samples has sums of its own, so that threads do not change the result.
    int64_t blocks = std::clamp<int64_t>(std::min(samples / 4, samples * k.run_pitch >> 14), 1, 32);
    int64_t pitch = rounded_up(2 * parameters + 8, 8);
    std::vector<double> sums(blocks * pitch);
    int64_t tasks = k.by_bands() ? parts_of(k.groups, k.band()) : blocks * k.groups;
    share<T>(tasks, k.workers, 0, [&](int64_t index, T*) {
        vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
            if (k.by_bands()) {
                double* own = sums.data() + index * k.band();
                return k.backward_band(index * k.band(), grad, dx, own, own + parameters);
            }
            int64_t block = index / k.groups, group = index % k.groups;
            double* own = sums.data() + block * pitch + group * k.channels;
            for (int64_t i = block * samples / blocks, end = (block + 1) * samples / blocks;
                 i < end; i++) {
                k.template backward_group<bytes.value>(i * k.groups + group, grad, dx, own,
                                                       own + parameters);
            }
        });
    });
    for (int64_t block = 1; block < blocks; block++) {
        for (int64_t i = 0; i < 2 * parameters; i++) sums[i] += sums[block * pitch + i];
    }
    if (for_weight) std::copy_n(sums.data(), parameters, static_cast<T*>(for_weight));
    if (for_bias) std::copy_n(sums.data() + parameters, parameters, static_cast<T*>(for_bias));
}

}  // namespace

void normalise(int dtype, const Normalisation& task, void* output, const void* bias) {
    CYGRAD_IN_DTYPE(forward, task, output, bias);
}

void normalise_backward(int dtype, const Normalisation& task, const void* grad, void* for_input,
                        void* for_weight, void* for_bias) {
    CYGRAD_IN_DTYPE(backward, task, grad, for_input, for_weight, for_bias);
}

}  // namespace cygrad::cpu::layers
