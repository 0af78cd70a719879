// What the maths headers share: inlining macros, bit casts and the platform's own functions.
// Kernels are many, and NVRTC has no standard headers, so <cmath> is never included.
#pragma once

#if defined(__CUDACC_RTC__)
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include <stdint.h>
#endif

#if defined(__CUDACC__)
#define CYGRAD_INLINE __device__ __forceinline__
#define CYGRAD_OUTLINE __device__ inline
#define CYGRAD_PLATFORM(name) ::name
#else
#define CYGRAD_INLINE __attribute__((always_inline)) inline
#define CYGRAD_OUTLINE __attribute__((noinline)) inline
#define CYGRAD_PLATFORM(name) __builtin_##name
#endif

namespace cygrad::math {

constexpr double PI = 3.14159265358979323846;
constexpr double LN_2 = 0.69314718055994530942;
constexpr double LOG2_E = 1.44269504088896340736;
constexpr double LOG10_E = 0.43429448190325182765;

template <class To, class From>
CYGRAD_INLINE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
    To to;
    CYGRAD_PLATFORM(memcpy)(&to, &from, sizeof to);
    return to;
}

// The IEEE 754 layout of a real type.
template <class R>
struct Format;

template <>
struct Format<float> {
    typedef uint32_t Bits;
    typedef int32_t SignedBits;
    static constexpr int FRACTION_BITS = 23;
    static constexpr int BIAS = 127;
    static constexpr float EPSILON = 0x1p-23f;
    static constexpr float SMALLEST_NORMAL = 0x1p-126f;
    static constexpr float LARGEST = 0x1.fffffep127f;
};

template <>
struct Format<double> {
    typedef uint64_t Bits;
    typedef int64_t SignedBits;
    static constexpr int FRACTION_BITS = 52;
    static constexpr int BIAS = 1023;
    static constexpr double EPSILON = 0x1p-52;
    static constexpr double SMALLEST_NORMAL = 0x1p-1022;
    static constexpr double LARGEST = 0x1.fffffffffffffp1023;
};

CYGRAD_INLINE double infinity() { return bit_cast<double>(uint64_t(0x7ff0000000000000)); }
CYGRAD_INLINE double not_a_number() { return bit_cast<double>(uint64_t(0x7ff8000000000000)); }

// The C library's functions on the CPU, and CUDA's on a GPU.
namespace platform {

#define CYGRAD_UNARY(name)                                                     \
    CYGRAD_INLINE float name(float x) { return CYGRAD_PLATFORM(name##f)(x); } \
    CYGRAD_INLINE double name(double x) { return CYGRAD_PLATFORM(name)(x); }
#define CYGRAD_BINARY(name)                                                                \
    CYGRAD_INLINE float name(float x, float y) { return CYGRAD_PLATFORM(name##f)(x, y); } \
    CYGRAD_INLINE double name(double x, double y) { return CYGRAD_PLATFORM(name)(x, y); }

CYGRAD_UNARY(fabs) CYGRAD_UNARY(floor) CYGRAD_UNARY(ceil) CYGRAD_UNARY(trunc) CYGRAD_UNARY(rint)
CYGRAD_UNARY(sqrt) CYGRAD_UNARY(exp) CYGRAD_UNARY(exp2) CYGRAD_UNARY(expm1)
CYGRAD_UNARY(log) CYGRAD_UNARY(log2) CYGRAD_UNARY(log10) CYGRAD_UNARY(log1p)
CYGRAD_UNARY(sin) CYGRAD_UNARY(cos) CYGRAD_UNARY(tan)
CYGRAD_UNARY(asin) CYGRAD_UNARY(acos) CYGRAD_UNARY(atan)
CYGRAD_UNARY(sinh) CYGRAD_UNARY(cosh) CYGRAD_UNARY(tanh)
CYGRAD_UNARY(asinh) CYGRAD_UNARY(acosh) CYGRAD_UNARY(atanh)
CYGRAD_UNARY(erf) CYGRAD_UNARY(erfc)
CYGRAD_BINARY(pow) CYGRAD_BINARY(atan2) CYGRAD_BINARY(hypot) CYGRAD_BINARY(copysign)
CYGRAD_BINARY(nextafter) CYGRAD_BINARY(fmod)
#if defined(__CUDACC__)
CYGRAD_UNARY(erfinv) CYGRAD_UNARY(lgamma)
#endif

#undef CYGRAD_UNARY
#undef CYGRAD_BINARY

template <class R>
CYGRAD_INLINE bool is_infinite(R x) { return fabs(x) > Format<R>::LARGEST; }

template <class R>
CYGRAD_INLINE bool is_finite(R x) { return fabs(x) <= Format<R>::LARGEST; }

}  // namespace platform
}  // namespace cygrad::math
