// Convolution and its two transposes. Each is a product for every stretch of columns, so that its
// memory is bounded, or one kernel where groups have too few channels for cuBLAS.
#pragma once

#include "windows.h"

namespace cygrad::cuda {

class Convolution {
public:
    // The rest of the call holds the settings.
    Convolution(
        Call& call, const Array* image, const Array* weight, const Array* output, const Array* bias
    )
        : image(image), weight(weight), output(output), bias(bias), stride(call.ints()),
          padding(call.ints()), dilation(call.ints()), groups(call.integer()) {}

    bool fits(const Array* result) {
        const int rank = int(stride.count);
        if (!image || !weight || !output || rank > 3 || weight->ndim != rank + 2) return false;
        Word kernel[3];
        for (int i = 0; i < rank; i++) kernel[i].integer = weight->shape[2 + i];
        if (!find_window(window, image, output, {kernel, rank}, stride, padding, dilation) ||
            image->ndim != rank + 2) {
            return false;
        }
        dtype = image->dtype, wide = widened(dtype), samples = image->shape[0];
        channels = image->shape[1], filters = output->shape[1], taps = area_of(window.kernel);
        for (int dim = 0; dim < 3; dim++) {
            int room = window.lengths[dim] + 2 * window.padding[dim] - reach(dim) - 1;
            if (room < 0 || room / window.stride[dim] + 1 != window.counts[dim]) return false;
        }
        return is_float(dtype) && weight->dtype == dtype && output->dtype == dtype && groups > 0 &&
               output->shape[0] == samples && weight->shape[0] == filters &&
               filters % groups == 0 && channels % groups == 0 &&
               weight->shape[1] == channels / groups && is_dense(result) &&
               std::max({channels * taps, filters, samples, area_of(window.counts)}) <= INT32_MAX &&
               (!bias || holds(bias, dtype, result->shape[1]));
    }

    void to_output(Gpu& gpu) {
        if (has_few_channels()) return directly(gpu, false);
        const Matrices weights = weights_at(gpu.dense(weight), dtype);
        if (is_pointwise(image)) {
            return gpu.multiply(by_sample(output), repeated(weights), by_sample(image));
        }
        const int64_t width = stretch(channels * taps, filters);
        char* columns = gpu.scratch(channels * taps * width, itemsize(dtype));
        char *products = gpu.scratch(filters * width, itemsize(wide)), *shifts = gpu.dense(bias);
        for (int64_t first = 0; first < places(); first += width) {
            const int64_t count = std::min(width, places() - first);
            to_columns(gpu, window, image, columns, first, count, width);
            gpu.multiply(
                grouped(products, wide, filters, count, width), weights,
                grouped(columns, dtype, channels * taps, count, width)
            );
            from_columns(
                gpu, output_window(), output, shifts, first, count, products, first, width
            );
        }
    }

    // A stretch is some whole samples, or some slices of one along its first dim. Stretches
    // overlap by the kernel's reach, so one has at least four times that, and if its columns are
    // then too large, they are made for some channels at a time.
    void to_image(Gpu& gpu) {
        if (has_few_channels()) return directly(gpu, true);
        const Matrices weights = weights_at(gpu.dense(weight), dtype).transposed();
        if (is_pointwise(output)) {
            return gpu.multiply(by_sample(image), repeated(weights), by_sample(output));
        }
        const int dim = 3 - int(stride.count);
        const int64_t length = window.lengths[dim], count = window.counts[dim],
                      step = window.stride[dim];
        const int64_t slice = area_of(window.lengths) / length,
                      line = area_of(window.counts) / count;
        const int64_t fitting = stretch(filters, channels * taps) / line, overlap = reach(dim);
        const int64_t lines = std::max(fitting, std::min(4 * overlap / step + 1, count));
        const int64_t width = rounded_up(std::min(lines, samples * count) * line, 8);
        const int64_t slices = lines >= count ? lines / count * length : lines * step - overlap;
        char *grads = gpu.scratch(filters * width, itemsize(dtype)), *shifts = gpu.dense(bias);
        const int64_t share = lines == fitting ? channels : channels_at_once(width);
        char* columns = gpu.scratch(share * taps * width, itemsize(wide));
        for (int64_t first = 0, end; first < samples * length; first = end) {
            end =
                std::min(first + slices, (lines >= count ? samples : first / length + 1) * length);
            int64_t early = first % length + window.padding[dim] - overlap;
            int64_t late = (end - 1) % length + window.padding[dim];
            int64_t low = first / length * count + ceil_divide(std::max<int64_t>(early, 0), step);
            int64_t high = (end - 1) / length * count + std::min(late / step + 1, count);
            const int64_t taken = std::max<int64_t>(high - low, 0) * line;
            if (taken) to_columns(gpu, output_window(), output, grads, low * line, taken, width);
            over_channels(share, [&](int64_t channel, int64_t batch, int64_t each) {
                const int64_t group = channel / in_group(), within = channel % in_group();
                gpu.multiply(
                    Matrices::dense(columns, wide, batch, each * taps, width).columns(0, taken),
                    weights.batch(group, batch).rows(within * taps, each * taps),
                    grouped(grads, dtype, filters, taken, width).batch(group, batch)
                );
                View part(image->data, dtype, image);
                part.data += channel * part.strides[1] * itemsize(dtype);
                part.shape[1] = batch * each;
                from_columns(
                    gpu, window, &part, shifts ? shifts + channel * itemsize(dtype) : nullptr,
                    first * slice, (end - first) * slice, columns, low * line, width
                );
            });
        }
    }

    void to_weight(Gpu& gpu) {
        if (has_few_channels()) return weight_directly(gpu);
        const int64_t width = stretch(channels * taps + filters, 0);
        char* columns = gpu.scratch(channels * taps * width, itemsize(dtype));
        char* grads = gpu.scratch(filters * width, itemsize(dtype));
        const bool in_place = dtype == wide || width >= places();
        View sums(
            in_place ? weight->data : gpu.scratch(weight->numel, itemsize(wide)),
            in_place ? dtype : wide, weight
        );
        for (int64_t first = 0; first < places(); first += width) {
            const int64_t count = std::min(width, places() - first);
            to_columns(gpu, window, image, columns, first, count, width);
            to_columns(gpu, output_window(), output, grads, first, count, width);
            gpu.multiply(
                weights_at(sums.data, sums.dtype), grouped(grads, dtype, filters, count, width),
                grouped(columns, dtype, channels * taps, count, width).transposed(), {1, first > 0}
            );
        }
        if (!in_place) gpu.copy(weight, &sums);
    }

private:
    static constexpr int64_t LEAST_STRETCH = 256;
    static constexpr const char* HEADER = "convolution.h";

    const Array *image, *weight, *output, *bias;
    const Ints stride, padding, dilation;
    const int64_t groups;
    Window window;
    int dtype, wide;
    int64_t samples, channels, filters, taps;

    int reach(int dim) const { return (window.kernel[dim] - 1) * window.dilation[dim]; }
    int64_t places() const { return samples * area_of(window.counts); }
    int64_t in_group() const { return channels / groups; }
    bool has_few_channels() const { return in_group() * (filters / groups) <= 16; }

    // Whether each sample is its own columns.
    bool is_pointwise(const Array* source) const {
        return taps == 1 && area_of(window.stride) == 1 &&
               image->numel / channels == output->numel / filters && groups == 1 && !bias &&
               is_dense(source) && area_of(window.counts) >= WARP;
    }

    // How many columns to take at a time, of so many rows in the dtype and so many widened ones.
    int64_t stretch(int64_t rows, int64_t wide_rows) const {
        int64_t most = block_bytes / 4 / (rows * itemsize(dtype) + wide_rows * itemsize(wide));
        int64_t stretches = ceil_divide(places(), std::max(most, LEAST_STRETCH));
        return rounded_up(ceil_divide(places(), stretches), 8);
    }

    // Multiples of 8 keep the weights aligned for tensor cores.
    int64_t channels_at_once(int64_t width) const {
        int64_t most = block_bytes / 4 / (taps * width * itemsize(wide));
        return std::clamp<int64_t>(most < 8 ? most : most / 8 * 8, 1, channels);
    }

    // Calls `body(first channel, groups, channels of each)` on whole groups, or on parts of one.
    template <class Body>
    void over_channels(int64_t most, const Body& body) const {
        for (int64_t first = 0, batch, each; first < channels; first += batch * each) {
            each = std::min(most, in_group() - first % in_group());
            batch = std::max<int64_t>(std::min(most, channels - first) / in_group(), 1);
            body(first, batch, each);
        }
    }

    // With it, the kernels for columns move the output between its own layout and theirs.
    Window output_window() const {
        Window found = UNIT_WINDOW;
        for (int dim = 0; dim < 3; dim++) {
            found.lengths[dim] = found.counts[dim] = window.counts[dim];
        }
        return found;
    }

    static Image image_of(const Array* array) {
        Image found{array->data, {array->strides[0], array->strides[1]}};
        std::copy(array->strides + 2, array->strides + array->ndim, found.steps + 7 - array->ndim);
        return found;
    }

    Matrices weights_at(char* data, int stored) const {
        return Matrices::dense(data, stored, groups, filters / groups, in_group() * taps);
    }

    Matrices grouped(char* data, int stored, int64_t rows, int64_t count, int64_t width) const {
        return Matrices::dense(data, stored, groups, rows / groups, width).columns(0, count);
    }

    Matrices by_sample(const Array* array) const {
        return Matrices::dense(
            array->data, dtype, samples, array->shape[1], area_of(window.counts)
        );
    }

    Matrices repeated(Matrices one) const {
        one.shape[0] = samples, one.strides[0] = 0;
        return one;
    }

    void to_columns(
        Gpu& gpu, const Window& through, const Array* source, char* columns, int64_t first,
        int64_t count, int64_t width
    ) const {
        ColumnArguments a{through,        dividers_of(through.counts),
                          divider(count), source->shape[1] * count,
                          first,          first,
                          width,          image_of(source),
                          columns};
        gpu.spread({HEADER, "to_columns", type_of(dtype)}, &a, a.count);
    }

    void from_columns(
        Gpu& gpu, const Window& through, const Array* out, char* shifts, int64_t first,
        int64_t count, char* columns, int64_t first_column, int64_t width
    ) const {
        ColumnArguments a{through,        dividers_of(through.lengths),
                          divider(count), out->shape[1] * count,
                          first,          first_column,
                          width,          image_of(out),
                          columns,        shifts};
        gpu.spread({HEADER, "from_columns", type_of(dtype), type_of(wide)}, &a, a.count);
    }

    void directly(Gpu& gpu, bool transposed) const {
        const Array *out = transposed ? image : output, *source = transposed ? output : image;
        DirectArguments a{
            {}, window, dividers_of(transposed ? window.lengths : window.counts), out->numel
        };
        a.channels = divider(out->shape[1]), a.own_in_group = divider(out->shape[1] / groups);
        a.others_in_group = source->shape[1] / groups, a.image = image_of(source);
        a.weight = gpu.dense(weight), a.bias = gpu.dense(bias), a.out = out->data;
        gpu.spread(
            {HEADER, "convolve_directly", type_of(dtype), type_of(wide), transposed}, &a, a.count
        );
    }

    void weight_directly(Gpu& gpu) const {
        const int64_t teams =
            weight->numel / window.kernel[2] * ceil_divide(window.kernel[2], TAPS_PER_THREAD);
        const Grid grid = arrange(teams, places(), 1, 16);
        const int splits = splits_for(grid, places(), 16, 1024);
        DirectArguments a{grid.team, window, dividers_of(window.counts), teams, places()};
        a.own_in_group = divider(filters / groups), a.others_in_group = in_group();
        a.image = image_of(image), a.output = image_of(output);
        const bool in_place = splits == 1 && dtype == wide;
        a.out = in_place ? weight->data : gpu.scratch(weight->numel * splits, itemsize(wide));
        gpu.launch({HEADER, "correlate_directly", type_of(dtype), type_of(wide)}, &a, grid, splits);
        if (!in_place) {
            gpu.fold(
                {{}, weight->numel, splits, weight->numel, dtype, a.out, {weight->data}}, wide
            );
        }
    }
};

struct Convolve : Call {
    using Call::Call;
    const Array *output = array(), *image = array(), *weight = array(), *bias = array();
    Convolution convolution{*this, image, weight, output, bias};

    bool fits() { return convolution.fits(output); }
    void run(Gpu& gpu) { convolution.to_output(gpu); }
};

struct ConvolveToInput : Call {
    using Call::Call;
    const Array *image = array(), *output = array(), *weight = array(), *bias = array();
    const Ints size = ints();
    Convolution convolution{*this, image, weight, output, bias};

    bool fits() { return convolution.fits(image); }
    void run(Gpu& gpu) { convolution.to_image(gpu); }
};

struct ConvolveToWeight : Call {
    using Call::Call;
    const Array *weight = array(), *output = array(), *image = array();
    const Ints kernel = ints();
    Convolution convolution{*this, image, weight, output, nullptr};

    bool fits() { return convolution.fits(weight); }
    void run(Gpu& gpu) { convolution.to_weight(gpu); }
};

}  // namespace cygrad::cuda
