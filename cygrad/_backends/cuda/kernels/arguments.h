// What the host hands to each kernel. Both sides compile this file, so the layouts cannot differ.
#pragma once

#include "abi.h"

namespace cygrad::cuda {

constexpr int THREADS = 256;  // The most in a block.
constexpr int MAX_RANK = 6;  // Of one launch, after adjacent dims have been merged.
constexpr int INDEXED_PER_THREAD = 4;
constexpr int SOFTMAX_CHUNK = 16;  // Elements that a thread holds in registers.

// Divides any index below 2**63 by `size` with a multiplication (Granlund and Montgomery, 1994).
struct Divider {
    int64_t size;
    uint64_t multiplier;
    int64_t shift;
};

// A shape, innermost dim first. The outermost needs no divider.
struct Extent {
    int64_t count;
    int64_t rank;
    Divider dims[MAX_RANK - 1];
};

struct Operand {
    char* data;  // Null for a host scalar, which travels in `value`, already in its lane.
    int64_t dtype;
    int64_t strides[MAX_RANK];  // In bytes.
    uint64_t value[2];
};

// How the threads of a specialised pointwise kernel reach an operand along the innermost dim.
enum Access { ADJACENT, STRIDED, REPEATED, BY_VALUE };

// The driver copies as many bytes as the kernel declares, so the host always fills the longest.
template <int COUNT>
struct MapArguments {
    int64_t summed;  // One block adds up all the results into the one element of the output.
    Extent extent;
    Operand operands[COUNT];  // The output, then the inputs.
};

typedef MapArguments<MAX_INPUTS + 1> LongestMapArguments;

// The `size` threads of a block that share one group, `step` apart. Both are powers of two.
struct Team {
    int size;
    int step;
};

struct ReduceArguments {
    Team team;
    Extent kept, reduced;
    Operand groups, members;  // The source, with its strides over `kept` and over `reduced`.
    char* partials;  // If not null, gets the accumulators, (groups, gridDim.y), and `out` nothing.
    char* out;
    int64_t out_dtype;
    int64_t* indices;
    double divisor;
};

struct SoftmaxArguments {
    Team team;
    int64_t groups, length;
    Divider inner;
    char* out;
    char* source;  // The gradient, going backward.
    char* result;
};

// Lies in host memory that the device can write, so that checking it costs no transfer.
struct IndexFault {
    int64_t index, size, dim;
    int64_t raised;
};

struct LocateArguments {
    Extent extent;
    Operand operands[2];  // Offsets, index.
    int64_t size, stride;
    int dim, wrap, add;
    unsigned* fault_claim;
    IndexFault* fault;
};

struct MoveArguments {
    Extent extent;
    Operand operands[3];  // Values, table, offsets.
    // To let the last write win: for each target, one more than the highest position aimed at it.
    unsigned long long* winners;
    unsigned long long* keys;  // A hash table's, or null if `winners` has a slot for every element.
    int64_t hash_bits;
    char* origin;  // The lowest address of the tensor that is written into.
};

struct ProductArguments {
    Extent extent;  // Columns, rows, batch.
    Operand operands[2];
    int64_t depth, left_step, right_step, bias_step;
    char *out, *bias;
};

struct RandomArguments {
    uint64_t seed, counter;
    int64_t count;
    char* out;
};

}  // namespace cygrad::cuda
