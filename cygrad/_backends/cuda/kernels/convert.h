// Conversion between dtypes, by the rules of the back-end interface.
#pragma once

#include "abi.h"
#include "scalar_math.h"

namespace cygrad::cuda {

using math::BFloat16;
using math::Complex;
using math::Half;

// Memory that is viewed as bool may hold any byte.
struct Bool {
    uint8_t byte;
};

template <class T>
constexpr int dtype_of = DTYPE_COUNT;
#define CYGRAD_CODE(code, name, kind, bytes, Stored, ...) \
    template <> constexpr int dtype_of<Stored> = code;
CYGRAD_DTYPES(CYGRAD_CODE)
#undef CYGRAD_CODE

template <class T>
constexpr bool is_integral = dtype_of<T> <= INT64;
template <class T>
constexpr bool is_complex = dtype_of<T> == COMPLEX64 || dtype_of<T> == COMPLEX128;

constexpr int64_t LOWEST_INTEGER = -0x7fffffffffffffff - 1;

template <class To, class From>
CYGRAD_INLINE To convert(From x) {
    if constexpr (dtype_of<From> == BOOL) {
        return convert<To>(uint8_t(x.byte != 0));
    } else if constexpr (math::IS_NARROW<From>) {
        return convert<To>(float(x));
    } else if constexpr (dtype_of<To> == BOOL) {
        return Bool{x != From(0)};
    } else if constexpr (is_complex<From> && !is_complex<To>) {
        return convert<To>(x.re);
    } else if constexpr (is_integral<To> && !is_integral<From>) {
        if (dtype_of<To> == UINT64 && x >= From(0x1p63) && x < From(0x1p64)) return To(x);
        return To(math::platform::fabs(x) < From(0x1p63) ? int64_t(x) : LOWEST_INTEGER);
    } else {
        return To(x);
    }
}

template <class T>
CYGRAD_INLINE T load_any(const char* address, int dtype) {
    if (dtype == dtype_of<T>) return *reinterpret_cast<const T*>(address);
    switch (dtype) {
#define CYGRAD_LOAD(code, name, kind, bytes, Stored, ...) \
    case code: return convert<T>(*reinterpret_cast<const Stored*>(address));
        CYGRAD_DTYPES(CYGRAD_LOAD)
#undef CYGRAD_LOAD
    }
    return T(0);
}

template <class T>
CYGRAD_INLINE void store_any(char* address, int dtype, T value) {
    switch (dtype) {
#define CYGRAD_STORE(code, name, kind, bytes, Stored, ...) \
    case code: *reinterpret_cast<Stored*>(address) = convert<Stored>(value); break;
        CYGRAD_DTYPES(CYGRAD_STORE)
#undef CYGRAD_STORE
    }
}

}  // namespace cygrad::cuda
