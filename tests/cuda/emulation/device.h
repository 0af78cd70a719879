// CUDA's built-ins for a host compiler. One thread runs at a time, so atomics are plain.
#pragma once

#include <stdint.h>

#include "machine.h"

static Machine* machine;

#define threadIdx (machine->thread)
#define blockIdx (machine->block)
#define blockDim (machine->block_size)
#define gridDim (machine->grid_size)
#define __global__
#define __launch_bounds__(threads)
#define __shared__ static
#define __syncthreads() machine->barrier()
#define __shfl_xor_sync(lanes, word, mask) machine->shuffle(word, mask)
#define __threadfence()
#define __threadfence_system()
#define __ffs __builtin_ffs

inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }

template <class T>
T replace(T* address, T value) {
    T old = *address;
    *address = value;
    return old;
}

template <class T>
T atomicAdd(T* address, T value) { return replace(address, T(*address + value)); }

template <class T>
T atomicMax(T* address, T value) { return replace(address, *address > value ? *address : value); }

template <class T>
T atomicCAS(T* address, T expected, T value) {
    return replace(address, *address == expected ? value : *address);
}

template <class Arguments>
Arguments arguments_of(void (*kernel)(Arguments));

#define EMULATED_ENTRY(name)                                                      \
    typedef decltype(arguments_of(cygrad::cuda::name)) name##_arguments;          \
    static void name##_run(Machine* running, const void* arguments) {             \
        machine = running;                                                        \
        cygrad::cuda::name(*static_cast<const name##_arguments*>(arguments));     \
    }                                                                             \
    extern "C" __attribute__((visibility("default"))) const Entry name##_entry =  \
        {sizeof(name##_arguments), cygrad::cuda::THREADS, name##_run};
