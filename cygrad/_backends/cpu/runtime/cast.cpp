#include "runtime/cast.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <tuple>
#include <type_traits>

#include "complex_math.h"
#include "half.h"

namespace cygrad::cpu {
namespace {

using math::BFloat16;
using math::Complex;
using math::Half;

// Not `bool`, because borrowed memory may hold any byte.
enum class Bool : uint8_t {};

#define CYGRAD_ROW(constant, name, kind, bytes, Stored, ...) Stored,
template <size_t DTYPE>
using Element = std::tuple_element_t<DTYPE, std::tuple<CYGRAD_DTYPES(CYGRAD_ROW) void*>>;
#undef CYGRAD_ROW

template <class T>
constexpr bool IS_COMPLEX = std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;

template <class To, class From>
CYGRAD_INLINE To convert(From x) {
    if constexpr (std::is_same_v<From, Bool>) {
        return convert<To>(uint8_t(uint8_t(x) != 0));
    } else if constexpr (math::IS_NARROW<From>) {
        return convert<To>(float(x));
    } else if constexpr (std::is_same_v<To, Bool>) {
        return Bool(x != From(0));
    } else if constexpr (IS_COMPLEX<From> && !IS_COMPLEX<To>) {
        return convert<To>(x.re);
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
        if (std::is_same_v<To, uint64_t> && x >= From(0x1p63) && x < From(0x1p64)) return To(x);
        return To(math::platform::fabs(x) < From(0x1p63) ? int64_t(x) : INT64_MIN);
    } else {
        return To(x);
    }
}

template <class To, class From>
struct Convert {
    template <int BYTES>
    CYGRAD_INLINE static void run(void* to, const void* from, int64_t n) {
        To* __restrict results = static_cast<To*>(to);
        const From* __restrict values = static_cast<const From*>(from);
        for (int64_t i = 0; i < n; i++) results[i] = convert<To>(values[i]);
    }
};

#if defined(__x86_64__)
// Compilers do not find these instructions by themselves.
__attribute__((target("avx2,fma,f16c"))) void narrow_floats(void* to, const void* from, int64_t n) {
    Half* halves = static_cast<Half*>(to);
    const float* floats = static_cast<const float*>(from);
    for (; n >= 8; n -= 8, halves += 8, floats += 8) {
        store(halves, _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT));
    }
    Versions<Convert<Half, float>>::baseline(halves, floats, n);
}

__attribute__((target("avx2,fma,f16c"))) void widen_halves(void* to, const void* from, int64_t n) {
    float* floats = static_cast<float*>(to);
    const Half* halves = static_cast<const Half*>(from);
    for (; n >= 8; n -= 8, halves += 8, floats += 8) {
        _mm256_storeu_ps(floats, _mm256_cvtph_ps(load<__m128i>(halves)));
    }
    Versions<Convert<float, Half>>::baseline(floats, halves, n);
}
#endif

template <class To, class From>
void convert_parts(void* to, const void* from, int64_t n) {
    Versions<Convert<To, From>>::call(to, from, 2 * n);
}

template <size_t SIZE>
void copy_items(void* to, const void* from, int64_t n) {
    memcpy(to, from, n * SIZE);
}

template <size_t TO, size_t FROM>
constexpr void enter(CastTable& table) {
    Cast* entry = table.entries[TO][FROM];
    typedef Versions<Convert<Element<TO>, Element<FROM>>> Loops;
    // Most conversions are into or out of a float lane or bool. The rest are not worth two builds.
    constexpr auto is_common = [](size_t dtype) {
        return dtype == BOOL || dtype == INT64 || dtype == FLOAT32 || dtype == FLOAT64;
    };
    if constexpr (TO == FROM) {
        entry[BASELINE] = entry[AVX2] = copy_items<sizeof(Element<TO>)>;
    } else if constexpr ((is_common(TO) || is_common(FROM)) && TO < COMPLEX64 && FROM < COMPLEX64) {
        entry[BASELINE] = Loops::baseline;
        entry[AVX2] = Loops::avx2;
    } else {
        entry[BASELINE] = entry[AVX2] = Loops::baseline;
    }
    entry[AVX512] = entry[AVX2];
}

template <size_t... PAIR>
constexpr CastTable make_table(std::index_sequence<PAIR...>) {
    CastTable table{};
    (enter<PAIR / DTYPE_COUNT, PAIR % DTYPE_COUNT>(table), ...);
    for (int set = 0; set < INSTRUCTION_SET_COUNT; set++) {
        table.entries[COMPLEX128][COMPLEX64][set] = convert_parts<double, float>;
        table.entries[COMPLEX64][COMPLEX128][set] = convert_parts<float, double>;
    }
#if defined(__x86_64__)
    for (int set = AVX2; set <= AVX512; set++) {
        table.entries[FLOAT16][FLOAT32][set] = narrow_floats;
        table.entries[FLOAT32][FLOAT16][set] = widen_halves;
    }
#endif
    return table;
}

}  // namespace

const CastTable CASTS = make_table(std::make_index_sequence<DTYPE_COUNT * DTYPE_COUNT>());

}  // namespace cygrad::cpu
