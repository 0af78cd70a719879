// Arithmetic on stacks of tiny matrices, with one matrix in each lane of a vector. No lane's result
// depends on another's.
#pragma once

#include <cmath>
#include <utility>

#include "kernels/linalg/tiny.h"
#include "kernels/work.h"

namespace cygrad::cpu::tiny {

// Where the matrices of an array lie. Offsets count elements of the type that is read.
struct Stack {
    const Array& array;
    char* data;
    int leading, rows = 1, columns = 1;
    int64_t count = 1, pitch = 0, step = 0, stride = 0, scale = 1;
    bool is_even = true;  // One stride leads from each matrix to the next.

    // With fewer than two `own` dims, they are columns or single numbers.
    Stack(const Array& array, int own = 2)
        : array(array), data(array.data), leading(array.ndim - own) {
        if (own > 0) rows = int(array.shape[leading]), pitch = array.strides[leading];
        if (own > 1) columns = int(array.shape[leading + 1]), step = array.strides[leading + 1];
        for (int dim = leading - 1; dim >= 0; count *= array.shape[dim--]) {
            if (count == 1) stride = array.strides[dim];
            is_even &= array.shape[dim] == 1 || array.strides[dim] == stride * count;
        }
    }

    Stack transposed(bool wanted = true) const {
        Stack other = *this;
        if (wanted) std::swap(other.rows, other.columns), std::swap(other.pitch, other.step);
        return other;
    }

    // The real parts of complex numbers, or the imaginary ones.
    Stack part(bool imaginary) const {
        Stack other = *this;
        other.data += imaginary * itemsize(array.dtype) / 2;
        other.pitch *= 2, other.step *= 2, other.stride *= 2, other.scale = 2;
        return other;
    }

    __attribute__((noinline)) int64_t uneven_offset(int64_t index) const {
        int64_t offset = 0;
        for (int dim = leading - 1; index > 0; index /= array.shape[dim--]) {
            offset += index % array.shape[dim] * array.strides[dim];
        }
        return offset * scale;
    }

    template <class T>
    CYGRAD_INLINE T* at(int64_t index) const {
        return reinterpret_cast<T*>(data) + (is_even ? index * stride : uneven_offset(index));
    }
};

template <class V>
using Square = V[MOST][MOST];

// Some matrices of a stack. Lanes beyond its end repeat the last one.
template <class T, int BYTES>
struct Lanes {
    typedef T Real;
    typedef Vector<T, BYTES> V;
    typedef decltype(V() < V()) Mask;
    static constexpr int WIDTH = BYTES / sizeof(T);
    int64_t first, last;

    template <class S = T>
    CYGRAD_INLINE void read(V (*to)[MOST], const Stack& stack) const {
        each<S>(stack, [&](S* const* starts, int64_t offset, int i, int j) CYGRAD_INLINE_LAMBDA {
            to[i][j] = gathered(starts, offset, std::make_index_sequence<WIDTH>());
        });
    }

    template <class S = T>
    CYGRAD_INLINE void write(const Stack& stack, const V (*from)[MOST]) const {
        each<S>(stack, [&](S* const* starts, int64_t offset, int i, int j) CYGRAD_INLINE_LAMBDA {
            const V value = from[i][j];
#pragma GCC unroll 16
            for (int lane = 0; lane < WIDTH; lane++) starts[lane][offset] = S(value[lane]);
        });
    }

    // One number for each matrix, into a dense array.
    template <class S, class Values>
    CYGRAD_INLINE void write_each(S* to, const Values& values) const {
        for (int lane = 0; lane <= last - first; lane++) to[first + lane] = S(values[lane]);
    }

    CYGRAD_INLINE static V all(T value) { return value - V{}; }
    CYGRAD_INLINE static V abs(const V& x) { return V(Mask(x) & ~Mask(all(-0.0))); }
    CYGRAD_INLINE static V with_sign(const V& size, const V& sign) {
        return V(Mask(size) | (Mask(sign) & Mask(all(-0.0))));
    }
    CYGRAD_INLINE static V larger(const V& a, const V& b) { return a > b ? a : b; }
    CYGRAD_INLINE static V sqrt(const V& x) {
        T values[WIDTH];
        store(values, x);
        for (T& value : values) value = math::platform::sqrt(value);
        return load<V>(values);
    }
    CYGRAD_INLINE static bool any(const Mask& mask) {
        uint64_t words[BYTES / 8], found = 0;
        store(words, mask);
        for (uint64_t word : words) found |= word;
        return found;
    }
    CYGRAD_INLINE static void swap_where(const Mask& mask, V& a, V& b) {
        V kept = a;
        a = mask ? b : a, b = mask ? kept : b;
    }
    // A power of two near a size, by which values can be divided without rounding.
    CYGRAD_INLINE static V power_near(const V& size) {
        constexpr T LEAST = std::numeric_limits<T>::min();
        return V(Mask(larger(size, all(LEAST))) & Mask(all(INFINITY)));
    }
    CYGRAD_INLINE static void set_identity(V (*matrix)[MOST], int n) {
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < n; j++) matrix[i][j] = all(i == j);
        }
    }

private:
    template <class S, size_t... LANE>
    CYGRAD_INLINE static V gathered(S* const* starts, int64_t offset, std::index_sequence<LANE...>) {
        return V{T(starts[LANE][offset])...};
    }

    template <class S, class Visit>
    CYGRAD_INLINE void each(const Stack& stack, const Visit& visit) const {
        S* starts[WIDTH];
        for (int lane = 0; lane < WIDTH; lane++)
            starts[lane] = stack.at<S>(std::min(first + lane, last));
        const int rows = stack.rows, columns = stack.columns;
        const int64_t pitch = stack.pitch, step = stack.step;
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < columns; j++) {
                visit(starts, i * pitch + j * step, i, j);
                asm("");  // Keeps the compiler from vectorising along a row.
            }
        }
    }
};

// Calls `body(lanes)` until it has had the whole stack. `work` is that for one matrix.
template <class Body>
void for_lanes(const Stack& stack, int64_t work, const Body& body) {
    constexpr int64_t GROUP = 16;  // The most lanes that a vector has.
    const int64_t count = stack.count;
    auto run = [&](auto zero) {
        parallel_for(parts_of(count, GROUP), count * work, [&](int64_t begin, int64_t end) {
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                typedef Lanes<decltype(zero), decltype(bytes)::value> L;
                const int64_t stop = std::min(end * GROUP, count);
                for (int64_t first = begin * GROUP; first < stop; first += L::WIDTH) {
                    body(L{first, std::min(first + L::WIDTH, stop) - 1});
                }
            });
        });
    };
    stack.array.dtype == FLOAT32 || stack.array.dtype == COMPLEX64 ? run(float()) : run(double());
}

}  // namespace cygrad::cpu::tiny
