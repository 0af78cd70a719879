// Kernels along one dim of contiguous arrays. Each is a task for the thread pool, over a `Job`.
#pragma once

#include <stdlib.h>

#include <algorithm>
#include <atomic>
#include <type_traits>

#include "abi.h"

namespace cygrad::cpu::lines {

// Lines that lie side by side are walked together, this many at a time.
constexpr int64_t BUNDLE = 128;
// The most that `best_positions` keeps, since it inserts each by moving the others.
constexpr int64_t MOST_KEPT = 64;

// Arrays are (outer, length, inner), in float32 or float64 unless a kernel says otherwise.
struct Job {
    int dtype;
    int64_t outer, length, inner;
    void* out;
    const void *source, *grad, *result;
    const int64_t* index;
    int64_t k;
    bool flag;
    mutable std::atomic<bool> out_of_memory{false}, bad_index{false};

    int64_t bundles() const { return (inner + BUNDLE - 1) / BUNDLE; }
    int64_t tasks() const { return outer * bundles(); }
};

template <class T>
struct Room {
    T* data;

    Room(const Job& job, int64_t count) : data(static_cast<T*>(malloc(count * sizeof(T)))) {
        if (!data) job.out_of_memory = true;
    }
    Room(const Room&) = delete;
    ~Room() { free(data); }
};

// Calls `body(element, start, width)` for each bundle: a value of the element type, the offset of
// the first line, and the number of lines. That is a constant for a lone line, whose running value
// then stays in a register.
template <class Body>
void for_bundles(const Job& job, int64_t begin, int64_t end, const Body& body) {
    auto run = [&](auto element) {
        for (int64_t task = begin; task < end; task++) {
            if (job.inner == 1) {
                body(element, task * job.length, std::integral_constant<int64_t, 1>());
                continue;
            }
            int64_t first = task % job.bundles() * BUNDLE;
            body(element, task / job.bundles() * job.length * job.inner + first,
                 std::min(BUNDLE, job.inner - first));
        }
    };
    job.dtype == FLOAT32 ? run(float()) : run(double());
}

// These compute in double. With `flag`, the sums start from the end.
void running_sums(const void* job, int64_t begin, int64_t end) noexcept;
void running_products(const void* job, int64_t begin, int64_t end) noexcept;
// Neither of these divides, so they are exact with zeros.
void running_products_backward(const void* job, int64_t begin, int64_t end) noexcept;
void products_of_others(const void* job, int64_t begin, int64_t end) noexcept;

// Writes the int64 position of the largest so far, or without `flag` the smallest. Of equal values
// the last counts, and a NaN beats every number.
void running_extremes(const void* job, int64_t begin, int64_t end) noexcept;

// The next three need `inner` to be 1, and write int64 positions. The order is stable, with NaN
// above every number. The first gives the `k` smallest in order, or with `flag` the largest.
void best_positions(const void* job, int64_t begin, int64_t end) noexcept;
void position_of_rank(const void* job, int64_t begin, int64_t end) noexcept;
// The lower median of the numbers if `flag`; otherwise a NaN wins.
void position_of_median(const void* job, int64_t begin, int64_t end) noexcept;

// `index` is (outer, k, inner), and so are the values that are gathered or scattered. An index that
// is out of range is skipped, and sets `bad_index`.
void gather_lines(const void* job, int64_t begin, int64_t end) noexcept;
// The same, but only the last use of a place gets its value. It zeroes those places in `source`.
void gather_lines_once(const void* job, int64_t begin, int64_t end) noexcept;
// Adds with `flag`, and otherwise overwrites.
void scatter_lines(const void* job, int64_t begin, int64_t end) noexcept;
// A task is one index.
void check_indices(const void* job, int64_t begin, int64_t end) noexcept;

}  // namespace cygrad::cpu::lines
