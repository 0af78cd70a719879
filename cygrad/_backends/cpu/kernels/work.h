// What the larger kernels share: threads with scratch memory, BLAS, and vectorised sums.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "kernels/basics.h"
#include "kernels/matmul/blocked_matmul.h"
#include "kernels/matmul/product.h"
#include "runtime/blas_threads.h"
#include "runtime/scratch.h"
#include "runtime/simd.h"
#include "runtime/thread_pool.h"
#include "scalar_math.h"

namespace cygrad::cpu {

template <class T>
constexpr int DTYPE_OF = sizeof(T) == 4 ? FLOAT32 : FLOAT64;

template <class T>
constexpr T LOWEST = -std::numeric_limits<T>::infinity();

inline int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }
inline int64_t rounded_up(int64_t count, int64_t size) { return parts_of(count, size) * size; }
inline int64_t volume(const int64_t* dims) { return dims[0] * dims[1] * dims[2]; }

// OpenBLAS has buffers for only so many callers.
inline int64_t workers_for(double work) {
    return int64_t(
        std::clamp<double>(work / WORK_PER_THREAD, 1, std::min(thread_count(), 64)));
}

// A BLAS that cannot be held shares out its products itself.
inline int64_t multipliers_for(double work) {
    return can_share_products() ? workers_for(work) : 1;
}

// Room for `count` elements that begins on a cache line.
template <class T>
T* aligned(Scratch& scratch, int64_t count) {
    auto start = reinterpret_cast<uintptr_t>(scratch.reserve(count + 16, DTYPE_OF<T>));
    return reinterpret_cast<T*>((start + 63) & ~uintptr_t(63));
}

// Calls `body(task, scratch)` once for each task. A worker has `room` elements of scratch.
template <class T, class Body>
void share(int64_t tasks, int64_t workers, int64_t room, const Body& body) {
    workers = std::max<int64_t>(std::min(workers, tasks), 1);
    room = rounded_up(room, 32);
    Scratch scratch;
    T* memory = room ? aligned<T>(scratch, workers * room) : nullptr;
    int64_t batch = parts_of(tasks, workers == 1 ? 1 : workers * 16);
    std::atomic<int64_t> next{0};
    auto work = [&](int64_t worker) {
        for (int64_t first; (first = next.fetch_add(batch)) < tasks;) {
            for (int64_t task = first; task < std::min(first + batch, tasks); task++) {
                body(task, memory + worker * room);
            }
        }
    };
    parallel_for(workers, workers * WORK_PER_THREAD, [&](int64_t worker, int64_t) { work(worker); });
}

// As in `Product`, on the caller's thread.
template <class T>
void multiply(T* out, int64_t pitch, Matrix<T> left, Matrix<T> right, int64_t m, int64_t k,
              int64_t n, Matrix<T> addend = {nullptr, 0}) {
    multiply_serially<T>({out, pitch, left, right, m, k, n, addend}, suits_blocks(m, n));
}

template <class Body>
struct Inlined {
    template <int BYTES>
    CYGRAD_INLINE static void run(const Body& body) {
        body(std::integral_constant<int, BYTES>());
    }
};

// Compiles `body(bytes)` for vectors of up to 32 bytes. It must be a CYGRAD_INLINE_LAMBDA.
template <class Body>
void vectorised(const Body& body) {
    Versions<Inlined<Body>>::call(body);
}

// The same, with AVX-512 where that suits loops over runs of so many bytes.
template <class Body>
void vectorised(int64_t run_bytes, const Body& body) {
    Versions<Inlined<Body>>::call_for(run_bytes, body);
}

// The sum of `term(at)` over [0, n), where `at(pointer)` reads one element or a vector of them.
template <class T, int BYTES, class Term>
CYGRAD_INLINE double sum_of(int64_t n, const Term& term) {
    typedef Vector<T, BYTES> V;
    constexpr int64_t WIDTH = BYTES / sizeof(T), CHUNK = 64 * WIDTH;
    auto vector_at = [&](int64_t i) CYGRAD_INLINE_LAMBDA {
        return term([i](const T* from) CYGRAD_INLINE_LAMBDA { return load<V>(from + i); });
    };
    double total = 0;
    int64_t i = 0;
    while (i + WIDTH <= n) {
        V a{}, b{}, c{}, d{};
        int64_t end = std::min(i + CHUNK, n);
        for (; i + 4 * WIDTH <= end; i += 4 * WIDTH) {
            a += vector_at(i);
            b += vector_at(i + WIDTH);
            c += vector_at(i + 2 * WIDTH);
            d += vector_at(i + 3 * WIDTH);
        }
        for (; i + WIDTH <= end; i += WIDTH) a += vector_at(i);
        total += sum_of_lanes<T>((a + b) + (c + d));
    }
    for (; i < n; i++) total += term([i](const T* from) CYGRAD_INLINE_LAMBDA { return from[i]; });
    return total;
}

#define CYGRAD_TERM [=](auto at) CYGRAD_INLINE_LAMBDA

// Rows that are exponentiated have room up to a multiple of this, which fills the widest vector.
constexpr int64_t ROW_UNIT = 16;

struct Exponentials {
    double peak, total;
};

// Replaces each value with `exp(value - peak)`. A row of nothing but -inf has a peak of 0.
template <class T, int BYTES>
CYGRAD_INLINE Exponentials exponentiate(T* row, int64_t n) {
    typedef Vector<T, BYTES> V;
    constexpr int64_t WIDTH = BYTES / sizeof(T);
    int64_t padded = (n + WIDTH - 1) & -WIDTH;
    for (int64_t i = n; i < padded; i++) row[i] = LOWEST<T>;
    V peaks = V{} + LOWEST<T>;
    for (int64_t i = 0; i < padded; i += WIDTH) {
        V values = load<V>(row + i);
        peaks = values > peaks ? values : peaks;
    }
    T peak = across_lanes<T>(
        peaks, [](auto& a, const auto& b) CYGRAD_INLINE_LAMBDA { a = b > a ? b : a; });
    if (peak == LOWEST<T>) peak = 0;
    for (int64_t i = 0; i < padded; i++) row[i] = math::exp(row[i] - peak);
    return {peak, sum_of<T, BYTES>(padded, CYGRAD_TERM { return at(row); })};
}

}  // namespace cygrad::cpu
