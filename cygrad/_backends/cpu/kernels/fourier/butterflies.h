// The fast Fourier transform of several lines at once, which lie side by side in vectors.
#pragma once

#include <cmath>
#include <complex>
#include <utility>
#include <vector>

#include "kernels/work.h"

namespace cygrad::cpu::fourier {

// A point holds one element of each line.
constexpr int64_t POINT_BYTES = 128;

// For one length and direction.
template <class T>
struct Plan {
    int64_t length;
    std::vector<int> radices;
    std::vector<std::complex<T>> roots;
    T sign;  // Of the exponent.

    Plan(int64_t n, bool inverse) : length(n), roots(n), sign(inverse ? 1 : -1) {
        for (int radix : {5, 3, 4, 2}) {
            for (; n % radix == 0; n /= radix) radices.push_back(radix);
        }
        // From the nearest right angle, so that those are exact.
        for (int64_t k = 0; 2 * k <= length; k++) {
            const int64_t quarters = (8 * k > length) + (8 * k > 3 * length);
            const double rest = math::PI / 2 * double(4 * k - quarters * length) / double(length);
            T cosine = T(math::cos(rest)), sine = T(math::sin(rest));
            for (int turn = 0; turn < quarters; turn++) cosine = -std::exchange(sine, cosine);
            if (k) roots[length - k] = {cosine, -sign * sine};
            roots[k] = {cosine, sign * sine};
        }
    }
};

inline bool has_small_factors(int64_t n) {
    for (int radix : {2, 3, 5}) {
        while (n % radix == 0) n /= radix;
    }
    return n == 1;
}

// Complex numbers in a vector, as they lie in memory.
template <class T, int BYTES>
struct Numbers {
    typedef Vector<T, BYTES> V;
    typedef std::make_index_sequence<BYTES / sizeof(T)> Lanes;

    template <size_t... LANE>
    CYGRAD_INLINE static V swapped(const V& z, std::index_sequence<LANE...>) {
        return V{z[LANE ^ 1]...};
    }
    template <size_t... LANE>
    CYGRAD_INLINE static V signs(std::index_sequence<LANE...>) {
        return V{T(LANE % 2 ? 1 : -1)...};
    }
    // z times i times a real factor.
    CYGRAD_INLINE static V turned(const V& z, T factor) {
        return swapped(z, Lanes()) * (signs(Lanes()) * factor);
    }

    // The transform of RADIX values, in place. `roots` are those of unity for that length.
    template <int RADIX>
    CYGRAD_INLINE static void butterfly(V* z, const std::complex<T>* roots, T sign) {
        if constexpr (RADIX == 2) {
            const V first = z[0];
            z[0] = first + z[1], z[1] = first - z[1];
        } else if constexpr (RADIX == 4) {
            const V a = z[0] + z[2], b = z[0] - z[2], c = z[1] + z[3], d = turned(z[1] - z[3], sign);
            z[0] = a + c, z[1] = b + d, z[2] = a - c, z[3] = b - d;
        } else if constexpr (RADIX == 3) {
            const V sum = z[1] + z[2], odd = turned(z[1] - z[2], roots[1].imag());
            const V even = z[0] - sum / 2;
            z[0] += sum, z[1] = even + odd, z[2] = even - odd;
        } else {
            const V outer = z[1] + z[4], inner = z[2] + z[3], first = z[0];
            const V far = turned(z[1] - z[4], 1), near = turned(z[2] - z[3], 1);
            const std::complex<T> one = roots[1], two = roots[2];
            V even = first + outer * one.real() + inner * two.real();
            V odd = far * one.imag() + near * two.imag();
            z[0] = first + outer + inner, z[1] = even + odd, z[4] = even - odd;
            even = first + outer * two.real() + inner * one.real();
            odd = far * two.imag() - near * one.imag();
            z[2] = even + odd, z[3] = even - odd;
        }
    }

    // Joins RADIX transforms of `count` points, which lie `apart` bytes from each other in `from`,
    // into one in `to`. Only the first `used` bytes of a point matter.
    template <int RADIX>
    CYGRAD_INLINE static void join(const Plan<T>& plan, char* to, const char* from, int64_t apart,
                                   int64_t count, int64_t stride, int64_t used) {
        const std::complex<T>* roots = plan.roots.data();
        const std::complex<T> own[] = {1, roots[stride * count],
                                       roots[RADIX > 2 ? 2 * stride * count : 0]};
        const T sign = plan.sign;
        auto combine = [&](int64_t k, auto twists) CYGRAD_INLINE_LAMBDA {
            std::complex<T> factors[RADIX];
#pragma GCC unroll 5
            for (int j = 1; j < RADIX; j++) factors[j] = roots[j * k * stride];
            for (int64_t at = k * POINT_BYTES; at < k * POINT_BYTES + used; at += BYTES) {
                V z[RADIX];
#pragma GCC unroll 5
                for (int j = 0; j < RADIX; j++) {
                    z[j] = load<V>(from + j * apart + at);
                    if (twists && j) z[j] = z[j] * factors[j].real() + turned(z[j], factors[j].imag());
                }
                butterfly<RADIX>(z, own, sign);
#pragma GCC unroll 5
                for (int j = 0; j < RADIX; j++) store(to + j * count * POINT_BYTES + at, z[j]);
            }
        };
        combine(0, std::false_type());
        for (int64_t k = 1; k < count; k++) combine(k, std::true_type());
    }
};

// From points that lie `apart` bytes from each other into adjacent ones. It goes depth first, so
// that the parts of a long transform are done in the cache.
template <class T>
void transform(const Plan<T>& plan, char* to, const char* from, int64_t apart, int64_t used,
               size_t depth = 0, int64_t stride = 1) {
    if (plan.radices.empty()) return void(memcpy(to, from, used));
    const int radix = plan.radices[depth];
    const bool is_leaf = depth + 1 == plan.radices.size();
    const int64_t count = is_leaf ? 1 : uint32_t(plan.length) / uint32_t(stride * radix);
    for (int j = 0; !is_leaf && j < radix; j++) {
        transform(plan, to + j * count * POINT_BYTES, from + j * apart, apart * radix, used,
                  depth + 1, stride * radix);
    }
    if (!is_leaf) from = to, apart = count * POINT_BYTES;
    vectorised(rounded_up(used, 32), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
        typedef Numbers<T, decltype(bytes)::value> N;
        if (radix == 4) return N::template join<4>(plan, to, from, apart, count, stride, used);
        if (radix == 2) return N::template join<2>(plan, to, from, apart, count, stride, used);
        if (radix == 3) return N::template join<3>(plan, to, from, apart, count, stride, used);
        N::template join<5>(plan, to, from, apart, count, stride, used);
    });
}

}  // namespace cygrad::cpu::fourier
