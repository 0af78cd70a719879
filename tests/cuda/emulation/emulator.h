// What the parts of the emulated driver share.
#pragma once

#include <stdint.h>

#include <functional>
#include <type_traits>

#include "machine.h"

// A device address is a host address under this tag, so host code that follows one crashes.
constexpr uint64_t TAG = 0x7ff5ull << 48;

// The host address behind a device address, or null if it is not one.
void* untag(uint64_t address);

bool has_context();
extern "C" {
extern long waits;
extern bool is_dry;  // Then kernels and products are counted, but neither loaded nor run.
int current_device();
void set_device(int index);
}

typedef std::function<int()> Work;  // It returns a status.

// Queues work on a stream of the current device. If `late`, it runs only when it has to.
int submit(void* stream, Work work, bool late = false);

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error

// Returns false if the threads of a block did not all reach the same barriers.
bool run_grid(const Entry& entry, const void* arguments, Coordinates grid, unsigned threads);

// Whether two functions take and return values of the same sizes and kinds.
template <class A, class B>
constexpr bool same_kind = sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B>;

template <class R, class... A, class S, class... B>
constexpr bool same_abi(R (*)(A...), S (*)(B...)) {
    return sizeof(R) == sizeof(S) && (same_kind<A, B> && ...);
}

#define SAME_ABI(name, ...) \
    static_assert(same_abi(decltype(&::name)(), (int (*)(__VA_ARGS__)) nullptr), #name);
