// Calls of SciPy's LAPACK and BLAS. The back end loads them before it offers a kernel whose name
// begins with `lapack_`.
#pragma once

#include <stdint.h>

#include <complex>
#include <type_traits>

namespace cygrad::cpu::lapack {

enum Routine { POTRF, GETRF, GEQRF, ORGQR, SYEVD, GESDD, TRSV, TRSM, STEM_COUNT };

// Each comes in float, double, and the complex numbers of those.
constexpr int ROUTINE_COUNT = 4 * STEM_COUNT;
inline void* routines[ROUTINE_COUNT];
const char* routine_name(int index);

// Sets `has_wide_integers` by how many bytes `ilaver` writes. False if it is neither 4 nor 8.
bool measure_integers(void* ilaver);
inline bool has_wide_integers = false;

// Room for one of LAPACK's integers, whichever width they have.
union Integer {
    int32_t narrow;
    int64_t wide;

    explicit Integer(int64_t value = 0) {
        if (has_wide_integers) {
            wide = value;
        } else {
            narrow = int32_t(value);
        }
    }
    int64_t value() const { return has_wide_integers ? wide : narrow; }

    // From an array that LAPACK has filled.
    static int64_t at(const void* array, int64_t index) {
        return has_wide_integers ? static_cast<const int64_t*>(array)[index]
                                 : static_cast<const int32_t*>(array)[index];
    }
};

inline bool fits(double size) { return size <= (has_wide_integers ? 0x1p62 : INT32_MAX); }

// A length or a count of elements as an integer. It fails for one that LAPACK cannot count.
int64_t counted(double size);

template <class T>
constexpr bool IS_COMPLEX = !std::is_floating_point_v<T>;

namespace passing {

template <class T>
T* held(T* pointer) {
    return pointer;
}
inline Integer held(int64_t value) { return Integer(value); }

template <class T>
const void* address(T* pointer) {
    return pointer;
}
inline const void* address(const Integer& value) { return &value; }

template <class... Held>
void call(void* routine, const Held&... held) {
    reinterpret_cast<void (*)(decltype(address(held))...)>(routine)(address(held)...);
}

}  // namespace passing

// Fortran takes every argument by address. Integers are given here by value, and have to fit.
template <class T, class... Arguments>
void call(Routine stem, Arguments... arguments) {
    int type = IS_COMPLEX<T> ? 2 + (sizeof(T) == 16) : sizeof(T) == 8;
    passing::call(routines[4 * stem + type], passing::held(arguments)...);
}

// The elements of workspace that `query(answer)` asks for. A float may have rounded them down.
template <class T, class Query>
int64_t workspace(const Query& query) {
    T answer = 0;
    query(&answer);
    return counted(std::abs(double(std::real(answer))) * (1 + 0x1p-22) + 1);
}

}  // namespace cygrad::cpu::lapack
