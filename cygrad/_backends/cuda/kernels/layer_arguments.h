// What the launchers in layers/ hand to their kernels. Both sides compile this file.
#pragma once

#include "arguments.h"

namespace cygrad::cuda {

constexpr int ARGUMENT_BYTES = 4096;  // The most that every driver passes to a kernel.

struct Faults {
    unsigned* claim;
    IndexFault* first;
};

struct CountArguments {
    int64_t count;
    int64_t integers[2];  // Start and step.
    double reals[3];  // Start, step and the last value.
    int has_last;
    char* out;
};

// Adds up (splits, count) partial sums. Those from `boundary` on go to the second output.
struct FoldArguments {
    Team team;
    int64_t count, splits, boundary, out_dtype;
    char* partials;
    char* outs[2];  // Either may be null.
};

// One strided copy among many. Dims run from the innermost, and steps count the words moved.
template <int RANK>
struct Piece {
    char *from, *to;
    unsigned first_block, sizes[RANK];
    int from_steps[RANK], to_steps[RANK];
};

constexpr int COPIED_PER_THREAD = 4;

template <int RANK, int CAPACITY>
struct CopyArguments {
    int64_t count;
    Piece<RANK> pieces[CAPACITY];
};

// A table of vectors. A row has the first block of its vectors, their length, and their addresses.
constexpr int UPDATE_NUMBERS = 24, UPDATE_TENSORS = 6;
constexpr int TABLE_WORDS = ARGUMENT_BYTES / 8 - UPDATE_NUMBERS - 4;
constexpr int VECTOR_PACK = 4, VECTOR_TURNS = 4;
constexpr int VECTOR_BLOCK = THREADS * VECTOR_PACK * VECTOR_TURNS;

struct VectorsArguments {
    int64_t rows, blocks;
    double* partials;  // One for each block.
    uint64_t numbers[UPDATE_NUMBERS];  // Doubles, or the addresses of numbers on the device.
    uint64_t table[TABLE_WORDS];
};

// Where a normalised group finds its weights: one for each element, each plane, or the whole group.
enum NormKind { ROWS, PLANES, POOLED };
// When blocks share a group, one launch leaves partial sums, and the next adds them and goes on.
enum Phase { MEASURES = 1, FINISHES = 2 };

// A standardised value is (x * unit - high - low) * scale, of which no step leaves float's range.
struct alignas(16) Frame {
    float unit, high, low, scale;
};

struct NormArguments {
    Team team;
    int phases, centred;
    int64_t count;  // Of teams.
    int64_t members, run_pitch;  // In packs, as is the size of `run`.
    Divider run, positions, groups, channels;
    double eps;
    int64_t moment_dtype, sum_dtype;
    char *x, *grad, *out, *weight, *bias, *mean, *var, *for_weight, *for_bias, *partials;
    Frame* frames;
};

struct TrackArguments {
    int64_t count, samples, moment_dtype;
    double keep, takes[2];
    char *running[2], *moments[2];
    int64_t steps[2], dtypes[2];
};

struct LossArguments {
    SoftmaxArguments rows;  // The gradient of the scores, and the scores.
    const int64_t* targets;
    int64_t ignored;
    char *weight, *losses, *grad;
    int each, averages;  // The reduction is "none", or "mean".
    int64_t partial_count;
    double* partials;  // A sum of losses and one of weights, for each block.
    Faults faults;
};

constexpr int SCORE_PACK = 4, SCORE_TURNS = 4;

// Some queries of some heads, with a row of scores for each.
struct AttentionArguments {
    Team team;
    int64_t rows, keys, pitch, first_head, first_query, all_queries, all_keys;
    Divider queries;
    int causal;
    char *scores, *slopes;
    Extent mask_extent;  // Over all heads and queries.
    Operand mask;
    int64_t mask_step;
    const int64_t* seed;  // Null without dropout.
    int64_t threshold;
    double boost;  // Of the weights that dropout keeps. The products apply it to them.
    double lift;  // Weights are stored times this, which keeps small ones in the range of float16.
};

// Three dims, of which those that a tensor lacks come first and have length 1.
struct Window {
    int lengths[3], counts[3];  // Of the image, and of the places where the window stops.
    int kernel[3], stride[3], padding[3], dilation[3];
};

struct Image {
    char* data;
    int64_t steps[5];  // Sample, channel and the three dims.
};

// Takes a flat position apart.
struct Volume {
    Divider dims[3];
};

// Columns have a row for each channel and tap, and a column for each place of each sample.
struct ColumnArguments {
    Window window;
    Volume volume;
    Divider width;
    int64_t count, first, first_column, pitch;
    Image image;
    char *columns, *bias;
};

constexpr int TAPS_PER_THREAD = 8;

struct DirectArguments {
    Team team;
    Window window;
    Volume volume;
    int64_t count, members;
    Divider channels, own_in_group;  // Of the result, or for a weight of the filters.
    int64_t others_in_group;
    Image image, output;
    char *weight, *bias, *out;
};

struct PoolArguments {
    Window window;
    Volume volume;
    int64_t count;
    int adaptive;
    char *source, *out;
    int64_t* indices;
};

// Smaller keys come first, and among equal ones smaller indices.
struct alignas(16) Ranked {
    uint64_t key, index;
};

struct SelectArguments {
    int64_t count, length, k;
    Divider inner, share;  // A row has `share` blocks, or threads.
    int index_bytes, largest;
    char* source;  // The values, or rows of `Ranked`.
    char* out;
};

constexpr int PANEL = 32;  // Columns of a factorisation, or rows of a solution, in one launch.

struct Stack {
    char* data;
    int64_t matrix_step, row_step, column_step;
};

struct PanelArguments {
    Stack matrices;
    int64_t rows, columns, first, width;
    int pivot;
    int *swaps, *statuses;
};

struct SubstituteArguments {
    Stack matrices, solutions;
    int64_t count, rows;
    Divider columns;
    int unit;
};

struct OrderArguments {
    int64_t count, steps;
    Divider rows;
    int inverse;
    const int* swaps;
    int64_t* out;
    Faults faults;
};

enum Cell { TANH_CELL, RELU_CELL, GRU_CELL, LSTM_CELL };

constexpr int gates_of(int cell) { return cell == LSTM_CELL ? 4 : cell == GRU_CELL ? 3 : 1; }

// A time's packed rows, those of the step before it, and how many the step after it has.
struct TimeStep {
    int start, rows, earlier_start, earlier_rows, later_rows;
};

constexpr int MOST_STEPS = 192;

struct Sequence {
    int64_t steps, hidden, rows;
    char *weight, *bias, *first[2], *states, *gates;
    char *driven, *recalled;  // Or their gradients.
    char *grad, *carried[2];
};

template <int CAPACITY>
struct RecurrenceArguments {
    Sequence sequence;
    TimeStep times[CAPACITY];
};

}  // namespace cygrad::cuda
