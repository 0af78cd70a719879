// Two-dimensional pieces of arrays, and moving them between layouts and dtypes.
#pragma once

#include "runtime/cast.h"

namespace cygrad::cpu {

// The size of one operand's buffer: those of a typical kernel fit the first-level cache together.
constexpr int64_t BUFFER_BYTES = 4096;

inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
inline int64_t magnitude(int64_t a) { return a < 0 ? -a : a; }
inline int64_t ceil_div(int64_t a, int64_t b) { return a <= b ? a > 0 : (a - 1) / b + 1; }

struct Tile {
    char* data;
    int64_t step;   // Bytes from one column to the next.
    int64_t pitch;  // Bytes from one row to the next.
    int dtype;
};

inline Tile dense_tile(void* data, int dtype, int64_t cols) {
    return {static_cast<char*>(data), itemsize(dtype), cols * itemsize(dtype), dtype};
}

// Copies and converts. The two must not overlap.
void transfer(const Tile& to, const Tile& from, int64_t rows, int64_t cols);

// Writes `n` adjacent copies of one element of `size` bytes.
void splat(void* to, const void* element, int64_t size, int64_t n);

// `from` itself if its rows are adjacent elements of `dtype`, or else such a copy in `buffer`.
inline Tile readable(const Tile& from, int dtype, void* buffer, int64_t rows, int64_t cols) {
    if (from.dtype == dtype && from.step == itemsize(dtype)) return from;
    Tile copy = dense_tile(buffer, dtype, cols);
    transfer(copy, from, rows, cols);
    return copy;
}

// Calls `body` with a value of a type that is `size` bytes long, for code that only moves them.
template <class Body>
CYGRAD_INLINE void with_item(int64_t size, const Body& body) {
    switch (size) {
        case 1: return body(uint8_t());
        case 2: return body(uint16_t());
        case 4: return body(uint32_t());
        case 8: return body(uint64_t());
        default: return body(Vector<uint64_t, 16>());
    }
}

}  // namespace cygrad::cpu
