// The floats of 16 bits, for storage only. Conversions round to nearest even and have no branches.
#pragma once

#include "math_base.h"

namespace cygrad::math {

// IEEE 754 binary16.
struct Half {
    uint16_t bits;

    Half() = default;

#if defined(__CUDACC__)
    CYGRAD_INLINE explicit Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
    CYGRAD_INLINE explicit Half(double x) { asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x)); }

    CYGRAD_INLINE explicit operator float() const {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
#else
    CYGRAD_INLINE explicit Half(float x) : bits(narrow(x)) {}
    CYGRAD_INLINE explicit Half(double x) : bits(narrow(x)) {}

    CYGRAD_INLINE explicit operator float() const {
        int32_t magnitude = (bits & 0x7fff) << 13;
        int32_t rebiased = magnitude + (magnitude >= 31 << 23 ? 224 << 23 : 112 << 23);
        float subnormal = bit_cast<float>(magnitude + (113 << 23)) - 0x1p-14f;
        uint32_t wide = magnitude < 1 << 23 ? bit_cast<int32_t>(subnormal) : rebiased;
        return bit_cast<float>(wide | uint32_t(bits & 0x8000) << 16);
    }

    // Adding a power of two whose last place is the half's own leaves the rounded significand
    // in the low bits of the sum. A double is rounded once, never by way of float.
    template <class R>
    CYGRAD_INLINE static uint16_t narrow(R x) {
        typedef typename Format<R>::Bits Bits;
        constexpr int FRACTION_BITS = Format<R>::FRACTION_BITS;
        R magnitude = platform::fabs(x);
        magnitude = magnitude < R(65536) ? magnitude : R(65536);
        R normal = magnitude > R(0x1p-14) ? magnitude : R(0x1p-14);
        Bits exponent = bit_cast<Bits>(normal) >> FRACTION_BITS;
        Bits shifter = (exponent + FRACTION_BITS - 10) << FRACTION_BITS;
        Bits significand = bit_cast<Bits>(magnitude + bit_cast<R>(shifter)) - shifter;
        Bits rounded = ((exponent - (Format<R>::BIAS - 14)) << 10) + significand;
        Bits sign = (bit_cast<Bits>(x) >> (8 * sizeof(R) - 16)) & 0x8000;
        return uint16_t(sign | (x != x ? Bits(0x7e00) : rounded));
    }
#endif

    // From integers. Whatever float cannot hold exactly overflows a half anyway.
    template <class Integer, class = decltype(Integer() % 2)>
    CYGRAD_INLINE explicit Half(Integer x) : Half(float(x)) {}

    CYGRAD_INLINE explicit operator double() const { return float(*this); }
};

// The upper half of a float.
struct BFloat16 {
    uint16_t bits;

    BFloat16() = default;

    CYGRAD_INLINE explicit BFloat16(float x) : bits(narrow(bit_cast<uint32_t>(x))) {}

    // Cutting towards zero and marking the loss in the last bit makes the two steps round as one.
    CYGRAD_INLINE explicit BFloat16(double x) {
        float near = float(x);
        uint32_t cut = bit_cast<uint32_t>(near) - (platform::fabs(double(near)) > platform::fabs(x));
        bits = narrow(cut | (double(near) != x));
    }

    template <class Integer, class = decltype(Integer() % 2)>
    CYGRAD_INLINE explicit BFloat16(Integer x) : BFloat16(double(x)) {}

    CYGRAD_INLINE explicit operator float() const { return bit_cast<float>(uint32_t(bits) << 16); }
    CYGRAD_INLINE explicit operator double() const { return float(*this); }

    CYGRAD_INLINE static uint16_t narrow(uint32_t wide) {
        uint32_t rounded = wide + 0x7fff + (wide >> 16 & 1);
        return uint16_t((int32_t(wide & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : rounded) >> 16);
    }
};

// `Wide` is the type in which values of a stored type are computed.
template <class Stored>
struct Computed {
    typedef Stored Type;
};
template <>
struct Computed<Half> {
    typedef float Type;
};
template <>
struct Computed<BFloat16> : Computed<Half> {};

template <class Stored>
using Wide = typename Computed<Stored>::Type;
template <class Stored>
constexpr bool IS_NARROW = sizeof(Stored) < sizeof(Wide<Stored>);

}  // namespace cygrad::math
