// What the samplers share. Each turns words into values just as PyTorch's does on the CPU, so that
// a seed gives the same numbers; tests/cpu/test_cpu_streams.py states those rules.
#pragma once

#include "kernels/random/twister.h"
#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu::random {

constexpr int64_t CHUNK = 512;  // Values at a time, whose words stay in the first-level cache.

// A generator's stream, for one kernel alone.
class Drawing {
public:
    explicit Drawing(const Twister* address)
        : stream_(*const_cast<Twister*>(address)), held_(stream_.mutex) {}

    Twister* operator->() const { return &stream_; }

private:
    Twister& stream_;
    std::lock_guard<std::mutex> held_;
};

// A value in [0, 1) takes one word for a float, and two for a double.
template <class T>
constexpr int WORDS = sizeof(T) / 4;

template <class T>
CYGRAD_INLINE T fraction(const uint32_t* words, int64_t i) {
    if constexpr (WORDS<T> == 1) return float(int32_t(words[i] & 0xffffff)) * 0x1p-24f;
    return int32_t(words[2 * i] & 0x1fffff) * 0x1p-21 + words[2 * i + 1] * 0x1p-53;
}

template <class T>
struct NormalPair {
    T first, second;

    // By the method of Box and Muller.
    CYGRAD_INLINE NormalPair(T for_radius, T for_angle) {
        T radius = math::platform::sqrt(-2 * math::log(1 - for_radius));
        math::vectorised::Angle<T> angle(T(2 * math::PI) * for_angle);
        first = radius * angle.wave(1), second = radius * angle.wave(0);
    }
};

// The elements of a dense result, of which a complex one counts as two reals.
struct Elements {
    char* data;
    int64_t count;
    int dtype;

    explicit Elements(const Array& out) : data(out.data), count(out.numel), dtype(out.dtype) {
        if (dtype != COMPLEX64 && dtype != COMPLEX128) return;
        count *= 2, dtype = dtype == COMPLEX64 ? FLOAT32 : FLOAT64;
    }

    void put(int64_t first, void* values, int of_dtype, int64_t n) const {
        transfer(dense_tile(data + first * itemsize(dtype), dtype, n),
                 dense_tile(values, of_dtype, n), 1, n);
    }

    // Calls `make(values, n)` for one chunk after another. They are converted if need be.
    template <class T, class Make>
    void fill(int own_dtype, const Make& make) const {
        alignas(64) T buffer[CHUNK];
        for (int64_t first = 0; first < count; first += CHUNK) {
            int64_t n = smaller(CHUNK, count - first);
            make(dtype == own_dtype ? reinterpret_cast<T*>(data) + first : buffer, n);
            if (dtype != own_dtype) put(first, buffer, own_dtype, n);
        }
    }

    // The same, with `formula(words, i)` for value i, which takes `per_value` words.
    template <class T, class Formula>
    void fill_by(int own_dtype, Drawing& stream, int per_value, const Formula& formula) const {
        fill<T>(own_dtype, [&](T* values, int64_t n) {
            alignas(64) uint32_t words[2 * CHUNK];
            stream->take(words, n * per_value);
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                const Formula own = formula;  // No write can change a copy.
                T* const out = values;
                CYGRAD_INDEPENDENT
                for (int64_t i = 0, end = n; i < end; i++) out[i] = own(words, i);
            });
        });
    }
};

#define CYGRAD_OF_WORDS [=](const uint32_t* words, int64_t i) CYGRAD_INLINE_LAMBDA

}  // namespace cygrad::cpu::random
