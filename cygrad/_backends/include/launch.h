// One piece of work on tensors' data, as the core hands it to a back end. It is plain data, so it
// can be recorded, queued and run again.
#pragma once

#include "abi.h"

namespace cygrad {

constexpr int MAX_OPERANDS = 16;
// Up to this many additions' worth, a kernel is over before another thread could take the GIL.
constexpr int64_t BRIEF = 32768;

// A primitive with none of these is pure: it only computes its outputs from its inputs.
enum PrimitiveFlag : unsigned {
    DRAWS = 1,  // It advances the generator that is the launch's `object`.
    MAY_RAISE = 2,  // For some values of its operands.
    CALLS_PYTHON = 4,
};

enum DeviceKind { CPU_KIND, CUDA_KIND, DEVICE_KIND_COUNT };

struct Primitive {
    const char* name;
    // A letter for each operand: r is read, w is written, u is both, and * repeats the last any
    // number of times. Then a colon, and a letter for each parameter:
    //   i  an integer, a flag or an address       f  a double
    //   l  a count, then as many integers         s  a length, then as many bytes
    //   I, F  a flag for presence, then an integer or a double
    const char* signature;
    unsigned reads, writes;  // Bit sets of operands.
    unsigned flags;
    const void* found[DEVICE_KIND_COUNT];  // For the back ends; each starts null.
};

union Word {
    int64_t integer;
    double real;
    const void* address;
};

struct Launch {
    Primitive* primitive;
    int count, word_count;
    const Word* words;  // The parameters.
    void* object;  // A Python object that the primitive needs, or null.
    const Array* operands[MAX_OPERANDS];  // Null for an absent one.
    void* storages[MAX_OPERANDS];  // For the core; null for an operand that is a constant.
};

enum FailureKind {
    MEMORY_FAILURE, RUNTIME_FAILURE, INDEX_FAILURE, VALUE_FAILURE, UNIMPLEMENTED_FAILURE,
    CALLERS_FAILURE,  // The launch's `object` is the class and the message.
};

struct Failure {
    FailureKind kind;
    char message[240];
};

// How a back end runs one launch.
struct Routine {
    // It needs no GIL, and is false if it has filled in the failure. Null means `Backend.run`.
    bool (*run)(const Launch*, Failure*) noexcept;
    int64_t work;  // In float32 additions, where a load or a store counts as one.
    bool multiplies;  // BLAS is to be held to one thread, since the pool shares the products.
};

}  // namespace cygrad
