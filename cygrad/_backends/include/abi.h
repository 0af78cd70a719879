// The plain data that the core, the generated kernels and the back ends exchange.
#pragma once

#include <stdint.h>

#include "dtypes.h"

namespace cygrad {

constexpr int MAX_DIMS = 64;
constexpr int MAX_INPUTS = 10;

// One bit for each, in the order of promotion.
enum Kind : uint8_t { KIND_BOOL = 1, KIND_INT = 2, KIND_FLOAT = 4, KIND_COMPLEX = 8 };

#define CYGRAD_ROW(constant, ...) constant,
enum DType : uint8_t { CYGRAD_DTYPES(CYGRAD_ROW) DTYPE_COUNT };
#undef CYGRAD_ROW

inline int64_t itemsize(int dtype) {
#define CYGRAD_ROW(constant, name, kind, bytes, ...) bytes,
    static const uint8_t sizes[DTYPE_COUNT] = {CYGRAD_DTYPES(CYGRAD_ROW)};
#undef CYGRAD_ROW
    return sizes[dtype];
}

inline int kind_of(int dtype) {
#define CYGRAD_ROW(constant, name, kind, ...) kind,
    static const uint8_t kinds[DTYPE_COUNT] = {CYGRAD_DTYPES(CYGRAD_ROW)};
#undef CYGRAD_ROW
    return kinds[dtype];
}

// A float of 16 bits, which is only stored. It is computed in float32, and rounded once.
constexpr bool is_narrow(int dtype) { return FLOAT16 <= dtype && dtype < FLOAT32; }

#if !defined(__CUDACC_RTC__)
struct DTypeInfo {
    const char *name, *stored, *word;
    int kind, digits, exponent_bits;
    bool is_signed;
};

#define CYGRAD_ROW(constant, name, kind, bytes, Stored, digits, exponent_bits, is_signed, word) \
    {name, #Stored, word, kind, digits, exponent_bits, is_signed},
inline constexpr DTypeInfo DTYPES[DTYPE_COUNT] = {CYGRAD_DTYPES(CYGRAD_ROW)};
#undef CYGRAD_ROW
#endif

// A strided window on memory. It owns nothing.
struct Array {
    char* data;  // The element at index zero, aligned to its real type.
    int64_t* shape;
    int64_t* strides;  // In elements; may be zero or negative.
    int64_t numel;
    int ndim;
    uint8_t dtype;
    bool contiguous;  // True promises row-major order with no gaps; false promises nothing.
    bool on_host;
};

// The types that loops compute in: int64_t, float, double and math::Complex<double>. Operands of any
// other dtype are converted on their way in and out. Only the CPU's pointwise loops have the last
// lane, math::Complex<float>, which `lane_of` never gives.
enum Lane : uint8_t {
    LANE_INT, LANE_FLOAT, LANE_DOUBLE, LANE_COMPLEX, LANE_COMPLEX_FLOAT, LANE_COUNT
};

inline Lane lane_of(int dtype) {
#define CYGRAD_ROW(constant, name, kind, bytes, ...) \
    kind < KIND_FLOAT ? LANE_INT                     \
    : kind > KIND_FLOAT ? LANE_COMPLEX               \
    : bytes > 4 ? LANE_DOUBLE : LANE_FLOAT,
    static const Lane lanes[DTYPE_COUNT] = {CYGRAD_DTYPES(CYGRAD_ROW)};
#undef CYGRAD_ROW
    return lanes[dtype];
}

enum InstructionSet : uint8_t { BASELINE, AVX2, AVX512, INSTRUCTION_SET_COUNT };

// Computes `n` adjacent values of the lane's type. `out` may be exactly one of the inputs.
typedef void (*Loop)(void* out, const void* const* inputs, int64_t n);

// One fused pointwise formula: a forward, or the gradient for one input.
struct Kernel {
    const char* name;  // A C identifier.
    // The body of `template <class T> T f(T x0, T x1, ...)`, for back ends that compile at run
    // time. It calls nothing but functions in `cygrad::math`.
    const char* source;
    int input_count;
    int cost;  // Work for one element, in additions.
    Loop loops[LANE_COUNT][INSTRUCTION_SET_COUNT];  // Null in lanes that the entry refuses.
    int8_t operands[MAX_INPUTS];  // For the core: where each input comes from.
    void* device_cache;  // For the CUDA back end; starts null.
};

enum Reduction : uint8_t { SUM, PRODUCT, MAXIMUM, MINIMUM };

// UNIFORM is [0, 1), NORMAL is standard, and BITS fills int64 with 63 random bits.
enum Distribution : uint8_t { UNIFORM, NORMAL, BITS };

}  // namespace cygrad
