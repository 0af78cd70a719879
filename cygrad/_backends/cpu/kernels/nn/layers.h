// Host kernels for the layers of networks, in float32 and float64. Arrays are contiguous unless
// strides are given, and the caller has checked all sizes. They need no GIL, and throw
// std::bad_alloc if they get no scratch memory. Those that multiply belong inside a hold on BLAS.
#pragma once

#include <vector>

#include "abi.h"

namespace cygrad::cpu::layers {

// Sliding windows over three dims, of which the first may have length 1.
struct Windows {
    int64_t size[3], count[3], kernel[3], stride[3], padding[3], dilation[3];
};

struct Convolution {
    Windows windows;
    int64_t samples, groups, inputs, outputs;  // The last two count the channels of one group.
};

// None of the sizes is zero. `bias` may be null.
void convolve(int dtype, const Convolution& shape, void* output, const void* image,
              const void* weight, const void* bias);
void convolve_to_input(int dtype, const Convolution& shape, void* image, const void* output,
                       const void* weight);
void convolve_to_weight(int dtype, const Convolution& shape, void* weight, const void* output,
                        const void* image);

// The three above hand on what suits these.
namespace depthwise {
bool suits(const Convolution& shape);
decltype(layers::convolve) convolve;
decltype(layers::convolve_to_input) convolve_to_input;
decltype(layers::convolve_to_weight) convolve_to_weight;
}  // namespace depthwise

// Returns false if a window holds nothing but padding.
bool window_maxima(int dtype, const Windows& windows, int64_t planes, void* values,
                   int64_t* indices, const void* image);
// Sums `count` values into each zeroed plane of `size`. Returns false on an index outside it.
bool spread_maxima(int dtype, int64_t planes, int64_t size, int64_t count, void* image,
                   const void* values, const int64_t* indices);

// A sparse matrix by rows: those of output `i` lie from `starts[i]` to `starts[i + 1]`.
struct Taps {
    int64_t inputs, outputs;
    std::vector<int64_t> starts, sources;
    std::vector<double> weights;
};

void resample(int dtype, const std::vector<Taps>& maps, int64_t planes, void* output,
              const void* input);

// normalisation.py explains the layout. `pooled` needs one channel in a group.
struct Normalisation {
    int64_t samples, groups, channels, positions;
    double eps;
    bool pooled, centred;
    const void *input, *weight;
    void *mean, *var;
};

void normalise(int dtype, const Normalisation& task, void* output, const void* bias);
// The last two may be null.
void normalise_backward(int dtype, const Normalisation& task, const void* grad, void* for_input,
                        void* for_weight, void* for_bias);

enum LossReduction { EACH, TOTAL, MEAN };

// Every target is a class or is ignored. `weight` may be null.
struct Classification {
    int64_t samples, classes, ignored;
    LossReduction reduction;
    bool logits;
    const void *scores, *weight;
    const int64_t* targets;
};

void picked_loss(int dtype, const Classification& task, void* loss);
// Reads `scores` only if they are logits.
void picked_loss_backward(int dtype, const Classification& task, const void* grad, void* out);

// A matrix for each head. Elements of a row are adjacent, except in a mask.
struct Heads {
    char* data;
    int ndim;  // Of the leading dims.
    const int64_t *shape, *strides;
    int64_t pitch, step;
};

struct Attention {
    int64_t heads, queries, keys, width, value_width;
    double scale;
    bool causal;
    Heads query, key, value, mask;  // The mask's data may be null.
};

void attend(int dtype, const Attention& task, const Heads& output);
void attend_backward(int dtype, const Attention& task, const Heads& grad, const Heads& for_query,
                     const Heads& for_key, const Heads& for_value);

enum Cell { TANH, RELU, GRU, LSTM };

inline int states_of(Cell cell) { return cell == LSTM ? 2 : 1; }
inline int gates_of(Cell cell) { return cell == LSTM ? 4 : cell == GRU ? 3 : 1; }
inline int kept_gates_of(Cell cell) { return cell >= GRU ? 4 : 1; }

// recurrence.py explains the terms. The sizes are positive, and never rise.
struct Recurrence {
    Cell cell;
    bool reverse;
    int64_t hidden;
    std::vector<int64_t> sizes;
    const void *weight, *first[2];
    void *states, *gates;
};

// Only a GRU has two arrays for the two shares of the sums.
struct RecurrenceGradients {
    const void* states;
    void *driven, *recalled, *first[2];
};

// Only a GRU has a bias.
void recur(int dtype, const Recurrence& task, const void* driven, const void* bias);
void recur_backward(int dtype, const Recurrence& task, const RecurrenceGradients& gradients);

}  // namespace cygrad::cpu::layers
