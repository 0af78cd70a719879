// The CPU's kernels, whose contracts are in interface.pxd. None of them needs the GIL. Those that
// are not `noexcept` throw std::bad_alloc if they get no scratch memory.
#pragma once

#include "abi.h"

namespace cygrad::cpu {

void copy(const Array& out, const Array& source) noexcept;

inline bool has_loop(const Kernel& kernel, int dtype) {
    return kernel.loops[lane_of(dtype)][BASELINE] != nullptr;
}

Loop loop_of(const Kernel& kernel, int dtype);

// These two need `has_loop`.
void map(const Kernel& kernel, int dtype, const Array& out, const Array* const* inputs) noexcept;
void map_sum(const Kernel& kernel, int dtype, const Array& out, const Array& extent,
             const Array* const* inputs) noexcept;

void reduce(Reduction kind, const Array& out, const Array& source, double divisor);
void arg_reduce(Reduction kind, const Array& values, const Array& indices, const Array& source,
                int dim) noexcept;

void softmax(bool log, const Array& out, const Array& source, int dim);
void softmax_backward(bool log, const Array& out, const Array& grad, const Array& result, int dim);

// The inner loop of a generalised ufunc with the signature of `numpy.matmul`.
struct MatmulLoop {
    void (*function)(char** operands, const intptr_t* sizes, const intptr_t* strides, void* data);
    void* data;
};

// Filled at import, for the four dtypes of BLAS. `matmul` needs the one for its operands' dtype,
// or for float32 if that is float16. A large one belongs inside `hold_blas_threads`.
// `bias` is null, or adjacent elements of float32 or float64 that are added to each row.
inline MatmulLoop matmul_loops[DTYPE_COUNT];
inline bool has_blas() { return matmul_loops[FLOAT32].function && matmul_loops[FLOAT64].function; }
void matmul(const Array& out, const Array& left, const Array& right, const void* bias);

// Returns false on an index that is out of range, and stores it in `culprit`.
bool locate(const Array& offsets, const Array& index, int64_t size, int64_t stride, bool wrap,
            bool add, int64_t* culprit) noexcept;
void take(const Array& out, const Array& table, const Array& offsets) noexcept;
void put(const Array& table, const Array& values, const Array& offsets, bool accumulate,
         const Array& whole) noexcept;

}  // namespace cygrad::cpu
