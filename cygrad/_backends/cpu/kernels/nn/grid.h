// A grid on which each place of a convolution's kernel is one fixed offset.
//
// The stride splits a padded tensor into phases. Each phase of each channel is one line, which runs
// through the rows of all samples. A result has the same grid, so it is a sum of shifted lines.
// Rows have gaps between them: those of a source are its padding, and a result's are thrown away.
// A layer is the phases that share rows of the tensor. Woven together, they have whole rows of it.
#pragma once

#include <vector>

#include "kernels/nn/convolution.h"

namespace cygrad::cpu::convolution {

// Index `i` of a tensor's dim lies in phase `(i + shift) % stride`, at `(i + shift) / stride`.
struct Placement {
    int64_t size[3], stride[3], shift[3];
    int64_t channels;  // Of one group.

    int64_t area() const { return volume(size); }
    int64_t end(int dim) const { return parts_of(size[dim] + shift[dim], stride[dim]); }
};

// Adjacent elements of a woven line, and the start of theirs in the first channel.
struct Stretch {
    int64_t line, tensor, length;
};

struct Tap {
    int64_t layer, phase, offset;  // The phase counts within the layer.
};

struct Grid {
    Placement source, result;
    int64_t samples, groups, dims[3], reach[3];

    // With `transposed`, the source is the convolution's output and the result its image.
    Grid(const Convolution& shape, bool transposed)
        : samples(shape.samples), groups(shape.groups), transposed_(transposed), w_(shape.windows) {
        Placement &image = transposed ? result : source, &output = transposed ? source : result;
        image.channels = shape.inputs, output.channels = shape.outputs;
        for (int d = 0; d < 3; d++) {
            const int64_t stride = w_.stride[d], padding = w_.padding[d];
            reach[d] = (w_.kernel[d] - 1) * w_.dilation[d] / stride;
            image.size[d] = w_.size[d], image.stride[d] = stride;
            output.size[d] = w_.count[d], output.stride[d] = 1;
            image.shift[d] = transposed ? padding % stride : padding;
            output.shift[d] = transposed ? reach[d] - padding / stride : 0;
            // The padding before a row also serves as that after the row before it.
            int64_t lead = std::max<int64_t>(source.shift[d], 0) / source.stride[d];
            int64_t read = result.end(d) + reach[d];
            dims[d] = std::max({result.end(d), std::min(source.end(d), read), read - lead});
        }
    }

    int64_t length() const { return samples * volume(dims); }
    // How far beyond a result's place its terms may lie.
    int64_t halo() const { return (reach[0] * dims[1] + reach[1]) * dims[2] + reach[2]; }

    // Each place of the kernel, in the image's phases.
    std::vector<Tap> taps() const {
        std::vector<Tap> found;
        found.reserve(volume(w_.kernel));
        auto step = [&](Tap tap, int d, int64_t index) {
            int64_t distance = index * w_.dilation[d], steps = distance / w_.stride[d];
            if (d == 2) tap.phase = distance % w_.stride[d];
            else tap.layer = tap.layer * w_.stride[d] + distance % w_.stride[d];
            tap.offset = tap.offset * dims[d] + (transposed_ ? reach[d] - steps : steps);
            return tap;
        };
        for (int64_t z = 0; z < w_.kernel[0]; z++) {
            for (int64_t y = 0; y < w_.kernel[1]; y++) {
                const Tap row = step(step({}, 0, z), 1, y);
                for (int64_t x = 0; x < w_.kernel[2]; x++) found.push_back(step(row, 2, x));
            }
        }
        return found;
    }

    // The most stretches that `count` places of a line may have.
    int64_t most_stretches(int64_t count) const { return count / dims[2] + 2; }

    // Lists what one layer of a tensor has in `count` places from `first` on. Returns the end.
    Stretch* stretches(Stretch* found, const Placement& of, int64_t layer, int64_t first,
                       int64_t count) const {
        const int64_t front = layer / of.stride[1] - of.shift[0];
        const int64_t top = layer % of.stride[1] - of.shift[1];
        const int64_t step = of.stride[2], width = dims[2] * step, end = count * step;
        const int64_t low = std::max<int64_t>(of.shift[2], 0);
        const int64_t high = std::min(of.size[2] + of.shift[2], width);
        const int64_t row = first / dims[2], sample_pitch = groups * of.channels * of.area();
        int64_t y = row % dims[1], z = row / dims[1] % dims[0], sample = row / dims[1] / dims[0];
        for (int64_t at = -(first % dims[2]) * step; at < end && sample < samples; at += width) {
            int64_t depth = front + z * of.stride[0], height = top + y * of.stride[1];
            int64_t from = std::max(low, -at), to = std::min(high, end - at);
            bool inside = 0 <= depth && depth < of.size[0] && 0 <= height && height < of.size[1];
            if (inside && from < to) {
                int64_t index = (depth * of.size[1] + height) * of.size[2] + from - of.shift[2];
                *found++ = {at + from, sample * sample_pitch + index, to - from};
            }
            if (++y < dims[1]) continue;
            y = 0;
            if (++z == dims[0]) z = 0, sample++;
        }
        return found;
    }

private:
    bool transposed_;
    Windows w_;
};

}  // namespace cygrad::cpu::convolution
