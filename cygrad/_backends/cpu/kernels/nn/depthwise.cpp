// Convolution with one input channel in a group, whose products are too thin for BLAS. A padded
// plane is split by the stride into phases, so that each place of the kernel reads one long run.
// A run has gaps between the rows of the output. Their zeros must not meet a NaN or an infinity.
#include <cmath>
#include <vector>

#include "kernels/nn/convolution.h"

namespace cygrad::cpu::convolution {
namespace {

template <class T>
struct Plan : Convolution {
    int64_t dims[3], phase_size, phases_size, run, area, positions, taps, workers;
    std::vector<int64_t> offsets;  // Of each place of the kernel, in the phases.

    explicit Plan(const Convolution& shape) : Convolution(shape) {
        const Windows& w = windows;
        for (int d = 0; d < 3; d++)
            dims[d] = w.count[d] + (w.kernel[d] - 1) * w.dilation[d] / w.stride[d];
        phase_size = volume(dims);
        run = rounded_up(((w.count[0] - 1) * dims[1] + w.count[1] - 1) * dims[2] + w.count[2], 8);
        phases_size = rounded_up(volume(w.stride) * phase_size + 8, 8);
        area = volume(w.size);
        positions = volume(w.count);
        taps = volume(w.kernel);
        workers = workers_for(2.0 * samples * groups * outputs * run * (taps + 4));
        for (int64_t z = 0; z < w.kernel[0]; z++) {
            for (int64_t y = 0; y < w.kernel[1]; y++) {
                for (int64_t x = 0; x < w.kernel[2]; x++) {
                    offsets.push_back(
                        place(z * w.dilation[0], y * w.dilation[1], x * w.dilation[2]));
                }
            }
        }
        list_rows();
    }

    // Where a position of the padded plane lies in the phases.
    int64_t place(int64_t z, int64_t y, int64_t x) const {
        const int64_t* s = windows.stride;
        int64_t phase = (z % s[0] * s[1] + y % s[1]) * s[2] + x % s[2];
        return phase * phase_size + (z / s[0] * dims[1] + y / s[1]) * dims[2] + x / s[2];
    }

    struct Row {
        int64_t outside, inside, length;  // Where it starts in the tensor's plane and in scratch.
    };
    std::vector<Row> image_rows, output_rows;

    void list_rows() {
        const Windows& w = windows;
        int64_t ends[3];  // No window reads beyond these.
        for (int d = 0; d < 3; d++)
            ends[d] = std::min(w.size[d], dims[d] * w.stride[d] - w.padding[d]);
        for (int64_t z = 0; z < ends[0]; z++) {
            for (int64_t y = 0; y < ends[1]; y++) {
                for (int64_t x = 0; x < std::min(w.stride[2], ends[2]); x++) {
                    image_rows.push_back(
                        {(z * w.size[1] + y) * w.size[2] + x,
                         place(z + w.padding[0], y + w.padding[1], x + w.padding[2]),
                         parts_of(ends[2] - x, w.stride[2])});
                }
            }
        }
        for (int64_t row = 0; row < w.count[0] * w.count[1]; row++) {
            int64_t inside = (row / w.count[1] * dims[1] + row % w.count[1]) * dims[2];
            output_rows.push_back({row * w.count[2], inside, w.count[2]});
        }
    }

    static void read(T* scratch, int64_t size, Elements<T> from, int64_t start,
                     const std::vector<Row>& rows, int64_t step) {
        memset(scratch, 0, size * sizeof(T));
        for (const Row& row : rows) {
            T* to = scratch + row.inside;
            if (step == 1) {
                from.copy_to(to, start + row.outside, row.length);
                continue;
            }
            from.visit([&](const auto* values) {
                values += start + row.outside;
                for (int64_t i = 0; i < row.length; i++) to[i] = T(values[i * step]);
            });
        }
    }

    static void write(Elements<T> to, int64_t start, const T* scratch, const std::vector<Row>& rows,
                      int64_t step) {
        for (const Row& row : rows) {
            const T* from = scratch + row.inside;
            if (step == 1) {
                to.copy_from(from, start + row.outside, row.length);
                continue;
            }
            to.visit([&](auto* values) {
                typedef std::remove_pointer_t<decltype(values)> S;
                values += start + row.outside;
                for (int64_t i = 0; i < row.length; i++) values[i * step] = S(from[i]);
            });
        }
    }

    void read_image(T* phases, Elements<T> image, int64_t plane) const {
        read(phases, phases_size, image, plane * area, image_rows, windows.stride[2]);
    }

    void read_output(T* line, Elements<T> output, int64_t plane) const {
        read(line, run, output, plane * positions, output_rows, 1);
    }

    double dot_without_gaps(const T* line, const T* terms) const {
        double sum = 0;
        for (const Row& row : output_rows) {
            for (int64_t i = row.inside; i < row.inside + row.length; i++)
                sum += line[i] * terms[i];
        }
        return sum;
    }
};

template <class T>
CYGRAD_INLINE void add_multiple(T* total, T factor, const T* terms, int64_t n) {
    CYGRAD_INDEPENDENT
    for (int64_t i = 0; i < n; i++) total[i] += factor * terms[i];
}

template <class S, class T>
void fill(S* values, int64_t n, T value) {
    if (value == 0) return void(memset(static_cast<void*>(values), 0, n * sizeof(S)));
    std::fill_n(values, n, S(value));
}

}  // namespace

template <class T>
void Depthwise<T>::forward(const Convolution& shape, Elements<T> output, Elements<T> image,
                           const T* weight, const T* bias) {
    const Plan<T> p(shape);
    share<T>(p.samples * p.groups, p.workers, p.phases_size + p.run, [&](int64_t plane, T* phases) {
        T* line = phases + p.phases_size;
        p.read_image(phases, image, plane);
        for (int64_t row = 0; row < p.outputs; row++) {
            int64_t channel = plane % p.groups * p.outputs + row;
            const T* filter = weight + channel * p.taps;
            vectorised(p.run * sizeof(T), [&](auto) CYGRAD_INLINE_LAMBDA {
                std::fill_n(line, p.run, bias ? bias[channel] : 0);
                for (int64_t tap = 0; tap < p.taps; tap++) {
                    add_multiple(line, filter[tap], phases + p.offsets[tap], p.run);
                }
            });
            p.write(output, (plane * p.outputs + row) * p.positions, line, p.output_rows, 1);
        }
    });
}

template <class T>
void Depthwise<T>::to_input(const Convolution& shape, Elements<T> image, Elements<T> output,
                            const T* weight, const T* bias) {
    const Plan<T> p(shape);
    share<T>(p.samples * p.groups, p.workers, p.phases_size + p.run, [&](int64_t plane, T* phases) {
        T *line = phases + p.phases_size, shift = bias ? bias[plane % p.groups] : 0;
        fill(phases, p.phases_size, shift);
        image.visit([&](auto* values) { fill(values + plane * p.area, p.area, shift); });
        for (int64_t row = 0; row < p.outputs; row++) {
            const T* filter = weight + (plane % p.groups * p.outputs + row) * p.taps;
            p.read_output(line, output, plane * p.outputs + row);
            vectorised(p.run * sizeof(T), [&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t tap = 0; tap < p.taps; tap++) {
                    T* total = phases + p.offsets[tap];
                    if (std::isfinite(filter[tap])) {
                        add_multiple(total, filter[tap], line, p.run);
                        continue;
                    }
                    for (const auto& part : p.output_rows) {
                        add_multiple(total + part.inside, filter[tap], line + part.inside,
                                     part.length);
                    }
                }
            });
        }
        p.write(image, plane * p.area, phases, p.image_rows, p.windows.stride[2]);
    });
}

template <class T>
void Depthwise<T>::to_weight(const Convolution& shape, T* weight, Elements<T> output,
                             Elements<T> image) {
    const Plan<T> p(shape);
    std::vector<double> totals(p.groups * p.outputs * p.taps);
    share<T>(p.groups, p.workers, p.phases_size + p.run, [&](int64_t group, T* phases) {
        T* line = phases + p.phases_size;
        for (int64_t plane = group; plane < p.samples * p.groups; plane += p.groups) {
            p.read_image(phases, image, plane);
            for (int64_t row = 0; row < p.outputs; row++) {
                double* total = totals.data() + (group * p.outputs + row) * p.taps;
                p.read_output(line, output, plane * p.outputs + row);
                vectorised(p.run * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
                    for (int64_t tap = 0; tap < p.taps; tap++) {
                        const T* terms = phases + p.offsets[tap];
                        double sum = sum_of<T, bytes.value>(
                            p.run, CYGRAD_TERM { return at(line) * at(terms); });
                        total[tap] += std::isnan(sum) ? p.dot_without_gaps(line, terms) : sum;
                    }
                });
            }
        }
    });
    std::copy(totals.begin(), totals.end(), weight);
}

template struct Depthwise<float>;
template struct Depthwise<double>;

// Long strides and wide dilations would fill the phases with values that nothing reads.
bool suits_depthwise(const Convolution& shape) {
    const Windows& w = shape.windows;
    double spread = 1;
    for (int d = 0; d < 3; d++) {
        spread *=
            (double(w.count[d]) * w.stride[d] + (w.kernel[d] - 1) * w.dilation[d]) / w.count[d];
    }
    return shape.inputs == 1 && shape.outputs <= 2 && spread <= 16;
}

}  // namespace cygrad::cpu::convolution
